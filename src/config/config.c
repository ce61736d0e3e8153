#include "src/config/config.h"

#include "src/rules/kinds.h"
#include "src/util/text.h"

#define LABEL_LIMIT 24

/* What a section's heading stands for: a plain section, or a kind of rule and perhaps a label. */
struct heading {
	const struct option_section *section;
	void *values;
	const struct rule_kind *kind;
	char label[RULE_NAME_SIZE];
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

/* The commands that pass over it still find its mistakes. */
static bool set_watch_option(void *values, const char *key, const char *value,
			     struct failure *failure)
{
	struct config *config = values;
	struct config *spare = config->is_watchers ? NULL : config_new(config->groups);
	const bool is_set = set_option(spare ? spare : config, key, value, failure);

	config_free(spare);
	return is_set;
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

bool config_check_section(const struct config *config, const char *section, struct failure *failure)
{
	struct heading heading;

	return parse_heading(config, section, &heading, failure);
}

bool config_set(struct config *config, const char *section, const char *key, const char *value,
		struct failure *failure)
{
	struct heading heading;

	if (!parse_heading(config, section, &heading, failure))
		return false;
	if (heading.section)
		return heading.section->set(heading.values, key, value, failure);

	struct rule *rule = get_rule(config, &heading, failure);

	return rule && rule_set(rule, key, value, failure);
}

bool config_finish(struct config *config, struct failure *failure)
{
	for (guint i = 0; i < config->rules->len; i++)
		if (!rule_check(config->rules->pdata[i], failure))
			return false;
	rules_link(config->rules);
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

	if (value)
		*value++ = 0;

	char *key = strrchr(section, '.');

	if (!value || !key)
		return failure_set(failure,
				   "'%s' is not RULE.KEY=VALUE; write vcpu_stall.above=100ms, say",
				   text);
	*key++ = 0;
	return config_set(config, section, g_strstrip(key), g_strstrip(value), failure);
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "config", "FILE", "Read settings from this INI file; flags win", 'c' },
	  FOR_ALL | FOR_READING, OPTION_TEXT, .offset = offsetof(struct config, path) },
	{ { "set", "RULE.KEY=VALUE", "Tune a rule; repeatable", 0 },
	  FOR_ALL, OPTION_ACTION, .act = assign },
	{ .uses = 0 },
};
/* clang-format on */

const struct option_group config_options = {
	rows,
	sizeof(struct config),
	.sections = (const struct option_section[]){ { "schedwatch", set_option },
						     { "watch", set_watch_option },
						     { 0 } },
};
