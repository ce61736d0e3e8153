#include "src/config/config.h"

#include "src/rules/kinds.h"
#include "src/util/text.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

#define LABEL_LIMIT 24
#define FILE_LIMIT (4 << 20)
#define LINE_LIMIT 8192

/* What a section's heading stands for: a plain section, or a kind of rule and perhaps a label. */
struct heading {
	const struct option_section *section;
	void *values;
	const struct rule_kind *kind;
	char label[RULE_NAME_SIZE];
};

/* inih parses the file; this feeds it lines and tidies their values. */
struct parse {
	struct config *config;
	const char *rest; /* of the text */
	int line, section_line;
	bool failed;
	struct failure *failure;
};

static void *values_of(const struct config *config, guint group)
{
	return g_hash_table_lookup(config->settings.by_group, config->groups->pdata[group]);
}

struct config *config_new(const GPtrArray *groups)
{
	struct config *config = g_new0(struct config, 1);

	config->groups = groups;
	config->settings.by_group = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < groups->len; i++)
		g_hash_table_insert(config->settings.by_group, groups->pdata[i],
				    groups->pdata[i] == &config_options
					    ? config
					    : options_new(groups->pdata[i]));
	config->rules = g_ptr_array_new_with_free_func((GDestroyNotify) rule_free);
	for (const struct rule_kind *const *kind = rule_kinds; *kind; kind++)
		g_ptr_array_add(config->rules, rule_new(*kind, NULL));
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (guint i = 0; i < config->groups->len; i++)
		if (values_of(config, i) != config)
			options_free(config->groups->pdata[i], values_of(config, i));
	g_hash_table_unref(config->settings.by_group);
	g_ptr_array_unref(config->rules);
	options_free(&config_options, config);
}

const struct option_row *config_find(const struct config *config, const char *name, void **values,
				     struct failure *failure)
{
	struct nearest nearest = { .word = name };

	for (guint i = 0; i < config->groups->len; i++) {
		const struct option_group *group = config->groups->pdata[i];

		*values = values_of(config, i);
		for (const struct option_row *row = group->rows; row->flag.name; row++) {
			if (text_same_key(name, row->flag.name))
				return row;
			nearest_consider(&nearest, row->flag.name);
		}
	}
	if (nearest_is_close(&nearest))
		failure_set(failure, "unknown key '%s'; did you mean '%s'?", name, nearest.best);
	else
		failure_set(failure,
			    "unknown key '%s'; a rule's keys go under its own [section], and "
			    "schedwatch.conf(5) lists the rest",
			    name);
	return NULL;
}

static bool set_option(void *config, const char *key, const char *value, struct failure *failure)
{
	void *values;
	const struct option_row *row = config_find(config, key, &values, failure);

	if (!row)
		return false;
	if (text_same_key(key, "config"))
		return failure_set(failure, "one file cannot include another; use --config");
	return option_apply(row, values, value, failure) ||
	       failure_set(failure, "%s: %s", row->flag.name, failure->message);
}

static struct rule *get_rule(struct config *config, const struct heading *heading,
			     struct failure *failure)
{
	const char *label = heading->label;

	if (strlen(label) > LABEL_LIMIT ||
	    label[strspn(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")]) {
		failure_set(failure,
			    "'%s' cannot label a rule; use up to %d letters, digits, - and _",
			    label, LABEL_LIMIT);
		return NULL;
	}

	struct rule *rule = rule_new(heading->kind, *label ? label : NULL);

	for (guint i = 0; i < config->rules->len; i++) {
		if (text_same_key(((struct rule *) config->rules->pdata[i])->name, rule->name)) {
			rule_free(rule);
			return config->rules->pdata[i];
		}
	}
	g_ptr_array_add(config->rules, rule);
	if (config->rules->len <= RULE_LIMIT)
		return rule;
	failure_set(failure, "there are more than %d rules; merge some with globs", RULE_LIMIT);
	return NULL;
}

static bool parse_heading(const struct config *config, const char *text, struct heading *heading,
			  struct failure *failure)
{
	g_autofree char *copy = g_strdup(text);
	g_auto(GStrv) parts = g_strsplit_set(g_strstrip(g_strdelimit(copy, "\"", ' ')), ":. \t", 2);
	const char *name = parts[0] ? parts[0] : "schedwatch";
	struct nearest nearest = { .word = name };

	*heading = (struct heading){ 0 };
	if (parts[0] && parts[1])
		g_strlcpy(heading->label, parts[1] + strspn(parts[1], ": \t"),
			  sizeof(heading->label));
	for (guint i = 0; i < config->groups->len; i++) {
		const struct option_group *group = config->groups->pdata[i];

		for (const struct option_section *each = group->sections; each && each->name;
		     each++) {
			if (!*heading->label && text_same_key(name, each->name))
				*heading = (struct heading){ each, .values = values_of(config, i) };
			nearest_consider(&nearest, each->name);
		}
	}
	for (const struct rule_kind *const *kind = rule_kinds; *kind; kind++) {
		if (text_same_key(name, (*kind)->name))
			heading->kind = *kind;
		nearest_consider(&nearest, (*kind)->name);
	}
	return heading->section || heading->kind ||
	       failure_set(failure, "there is no rule or section '%s'; did you mean '%s'?", text,
			   nearest.best);
}

/* Sets a key of a section: a rule, a part's own, or `schedwatch` for the options. */
static bool set_key(struct config *config, const struct heading *heading, const char *key,
		    const char *value, struct failure *failure)
{
	if (heading->section)
		return heading->section->set(heading->values, key, value, failure);

	struct rule *rule = get_rule(config, heading, failure);

	return rule && rule_set(rule, key, value, failure);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know g_autofree. */
/* Returns the text, for g_free(). */
static char *read_text(const char *path, struct failure *failure)
{
	FILE *file = fopen(path, "re");
	g_autofree char *bytes = g_malloc(FILE_LIMIT + 1);
	const size_t size = file ? fread(bytes, 1, FILE_LIMIT, file) : 0;
	const int error = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	bytes[size] = 0;
	if (error)
		failure_set(failure, "cannot read %s: %s; check --config", path, strerror(error));
	else if (size == FILE_LIMIT)
		failure_set(failure, "%s is over the limit of 4 MiB; check --config", path);
	else if (strlen(bytes) != size)
		failure_set(
			failure,
			"%s is not UTF-8 text; save it as that, or if it is UTF-16 convert it with "
			"'iconv -f UTF-16 -t UTF-8'",
			path);
	else
		return g_steal_pointer(&bytes);
	return NULL;
}

/* Hands inih one line, without the indentation that it would take for a continuation. */
static char *next_line(char *line, int size, void *context)
{
	struct parse *parse = context;

	if (parse->failed || !*parse->rest)
		return NULL;

	const char *start = parse->rest + strspn(parse->rest, " \t");
	const size_t length = strcspn(start, "\r\n");

	parse->line++;
	if (length + 2 >= (size_t) size) {
		parse->failed = true;
		failure_set(parse->failure, "the line is longer than %d bytes; shorten it",
			    LINE_LIMIT);
		return NULL;
	}
	if (*start == '[')
		parse->section_line = parse->line;
	g_strlcpy(line, start, length + 1);
	parse->rest = start + length;
	parse->rest += g_str_has_prefix(parse->rest, "\r\n") ? 2 : *parse->rest != 0;
	return line;
}

/* Where a trailing comment starts, or the end. A mark between quotes is not one. */
static char *find_comment(char *value)
{
	char *at = value;

	for (; *at; at++) {
		char *closing = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;

		if (closing)
			at = closing;
		else if (strchr("#;", *at) && (at == value || g_ascii_isspace(at[-1])))
			break;
	}
	return at;
}

static char *unquote(char *value)
{
	const size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || strchr(value + 1, *value) != value + length - 1)
		return value;
	value[length - 1] = 0;
	return value + 1;
}

static int take_pair(void *context, const char *section, const char *key, const char *text)
{
	struct parse *parse = context;
	g_autofree char *copy = g_strdup(text);
	char *comment = find_comment(copy);
	const bool semicolon = *comment == ';';
	struct heading heading;

	*comment = 0;

	const char *value = unquote(g_strchomp(copy));

	if (!parse_heading(parse->config, section, &heading, parse->failure)) {
		parse->failed = true;
		parse->line = parse->section_line;
	} else if (semicolon && value == copy && text_same_key(key, "exec")) {
		parse->failed = !failure_set(
			parse->failure,
			"' ;' may start a comment or a second command; put the command in quotes, "
			"or start the comment with #");
	} else {
		parse->failed = !set_key(parse->config, &heading, key, value, parse->failure);
	}
	return !parse->failed;
}

bool config_read_file(struct config *config, const char *path, struct failure *failure)
{
	g_autofree char *text = read_text(path, failure);

	if (!text)
		return false;

	g_autoptr(GString) plain = g_string_new(text);

	/* A byte-order mark, and the no-break spaces that come with text copied from a page. */
	g_string_replace(plain, "\xef\xbb\xbf", "", 1);
	g_string_replace(plain, "\xc2\xa0", " ", 0);

	struct parse parse = { .config = config, .rest = plain->str, .failure = failure };

	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
	ini_max_line = LINE_LIMIT;
	if (ini_parse_stream(next_line, &parse, take_pair, &parse) == 0 && !parse.failed)
		return true;
	if (!parse.failed)
		failure_set(failure, "this is neither [section] nor key = value; correct it, or "
				     "start it with # to leave it out");
	return failure_set(failure, "%s:%d: %s", path, parse.line, failure->message);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

bool config_finish(struct config *config, struct failure *failure)
{
	for (guint i = 0; i < config->rules->len; i++)
		if (!rule_check(config->rules->pdata[i], failure))
			return false;
	for (guint i = 0; i < config->groups->len; i++) {
		const struct option_group *group = config->groups->pdata[i];

		if (group->finish && !group->finish(values_of(config, i), failure))
			return false;
	}
	return true;
}

static bool assign(void *config, const char *text, struct failure *failure)
{
	g_autofree char *section = g_strdup(text);
	char *value = strchr(section, '=');
	struct heading heading;

	if (value)
		*value++ = 0;

	char *key = strrchr(section, '.');

	if (!value || !key)
		return failure_set(failure,
				   "'%s' is not RULE.KEY=VALUE; write vcpu_stall.above=100ms, say",
				   text);
	*key++ = 0;
	return parse_heading(config, section, &heading, failure) &&
	       set_key(config, &heading, g_strstrip(key), g_strstrip(value), failure);
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "config", "FILE", "Read settings from this INI file; flags win", 'c' },
	  FOR_ALL, OPTION_TEXT, .offset = offsetof(struct config, path) },
	{ { "set", "RULE.KEY=VALUE", "Tune a rule; repeatable", 0 },
	  FOR_ALL, OPTION_ACTION, .act = assign },
	{ .uses = 0 },
};
/* clang-format on */

const struct option_group config_options = {
	rows,
	sizeof(struct config),
	.sections = (const struct option_section[]){ { "schedwatch", set_option }, { 0 } },
};
