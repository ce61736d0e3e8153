/* The sections of the file, which --set reaches too. */
#include "providers/model/thread.h"
#include "src/config/options.h"
#include "src/util/text.h"

#include <inttypes.h>

#define LABEL_LIMIT 24
#define GUEST_NAME_LIMIT 65536

static bool set_option(struct config *config, const char *key, const char *value,
		       struct failure *failure)
{
	const struct config_option *option = option_find(key, failure);

	if (!option)
		return false;
	if (text_same_key(key, "config"))
		return failure_set(failure, "one file cannot include another; use --config");
	return option_apply(option, config, value, failure) ||
	       failure_set(failure, "%s: %s", option->flag.name, failure->message);
}

static bool set_call_event(struct config *config, const char *key, const char *value,
			   struct failure *failure)
{
	struct call_events *calls = &config->reader.calls;
	const char *const keys[] = { "entry", "exit", "field" };
	char *const fields[] = { calls->entry, calls->exit, calls->field };
	struct nearest nearest = { .word = key };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (text_same_key(key, keys[i]))
			return g_strlcpy(fields[i], value, sizeof(calls->entry)) <
				       sizeof(calls->entry) ||
			       failure_set(failure, "callstack.%s is longer than LTTng allows",
					   key);
		nearest_consider(&nearest, keys[i]);
	}
	return failure_set(failure, "callstack has no key '%s'; did you mean '%s'?", key,
			   nearest.best);
}

static bool set_guest_name(struct config *config, const char *key, const char *value,
			   struct failure *failure)
{
	const char *slash = strrchr(key, '/');
	const char *number = slash ? slash + 1 : key;
	g_autofree char *host = g_ascii_strdown(key, number - key);
	int64_t pid;

	if (!units_parse_integer(number, 1, TID_LIMIT, &pid, failure) || slash == key || !*value)
		return failure_set(failure,
				   "'%s=%s' does not name a guest; write PID=NAME or HOST/PID=NAME",
				   key, value);
	if (g_hash_table_size(config->guest_names) == GUEST_NAME_LIMIT)
		return failure_set(failure, "at most %d guests can be named", GUEST_NAME_LIMIT);
	g_hash_table_insert(config->guest_names, g_strdup_printf("%s%" PRId64, host, pid),
			    g_strdup(value));
	return true;
}

const char *config_guest_name(const struct config *config, const char *host, int32_t pid)
{
	g_autofree char *typed = g_strdup_printf("%s/%" PRId32, host, pid);
	g_autofree char *key = g_ascii_strdown(typed, -1);
	const char *name = g_hash_table_lookup(config->guest_names, key);

	return name ? name : g_hash_table_lookup(config->guest_names, strrchr(key, '/') + 1);
}

static struct rule *get_rule(struct config *config, const struct rule_kind *kind, const char *label,
			     struct failure *failure)
{
	if (label && (strlen(label) > LABEL_LIMIT ||
		      label[strspn(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")])) {
		failure_set(failure,
			    "'%s' cannot label a rule; use up to %d letters, digits, - and _",
			    label, LABEL_LIMIT);
		return NULL;
	}

	struct rule *rule = rule_new(kind, label);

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

static const struct plain_section {
	const char *name;
	bool (*set)(struct config *config, const char *key, const char *value,
		    struct failure *failure);
} plain_sections[] = {
	{ "schedwatch", set_option },
	{ "callstack", set_call_event },
	{ "guests", set_guest_name },
};

/* A section's heading: one of the plain ones, or else a kind of rule and perhaps a label. */
struct heading {
	const struct plain_section *plain;
	const struct rule_kind *kind;
	char label[RULE_NAME_SIZE];
};

static bool parse_heading(const char *text, struct heading *heading, struct failure *failure)
{
	g_autofree char *copy = g_strdup(text);
	g_auto(GStrv) parts = g_strsplit_set(g_strstrip(g_strdelimit(copy, "\"", ' ')), ":. \t", 2);
	const char *name = parts[0] ? parts[0] : "schedwatch";
	struct nearest nearest = { .word = name };

	*heading = (struct heading){ 0 };
	if (parts[0] && parts[1])
		g_strlcpy(heading->label, parts[1] + strspn(parts[1], ": \t"),
			  sizeof(heading->label));
	for (size_t i = 0; i < G_N_ELEMENTS(plain_sections); i++) {
		if (!*heading->label && text_same_key(name, plain_sections[i].name))
			heading->plain = &plain_sections[i];
		nearest_consider(&nearest, plain_sections[i].name);
	}
	for (const struct rule_kind *const *kind = rule_kinds; *kind; kind++) {
		if (text_same_key(name, (*kind)->name))
			heading->kind = *kind;
		nearest_consider(&nearest, (*kind)->name);
	}
	if (!heading->plain && !heading->kind)
		failure_set(failure, "there is no rule or section '%s'; did you mean '%s'?", text,
			    nearest.best);
	return heading->plain || heading->kind;
}

bool option_check_section(const char *section, struct failure *failure)
{
	struct heading heading;

	return parse_heading(section, &heading, failure);
}

bool option_apply_in_section(struct config *config, const char *section, const char *key,
			     const char *value, struct failure *failure)
{
	struct heading heading;

	if (!parse_heading(section, &heading, failure))
		return false;
	if (heading.plain)
		return heading.plain->set(config, key, value, failure);

	struct rule *rule =
		get_rule(config, heading.kind, *heading.label ? heading.label : NULL, failure);

	return rule && rule_set(rule, key, value, failure);
}
