#include "src/config/config.h"

#include "src/config/options.h"

#include <unistd.h>

struct flag {
	const struct config_option *option;
	char *value;
};

struct config_flags {
	GArray *given; /* struct flag */
};

/* A command's own options, followed by the configuration's. */
struct merged_command {
	const struct cli_command *own;
	void *own_context;
	size_t own_count;
	const struct cli_option *options;
	struct config_flags *flags;
};

void config_flags_add(struct config_flags *flags, const char *name, const char *value)
{
	struct failure unused;
	const struct flag flag = { option_find(name, &unused), g_strdup(value) };

	g_assert(flag.option);
	g_array_append_val(flags->given, flag);
}

bool config_flags_has(const struct config_flags *flags, const char *name)
{
	for (guint i = 0; i < flags->given->len; i++)
		if (!strcmp(g_array_index(flags->given, struct flag, i).option->flag.name, name))
			return true;
	return false;
}

static bool take_flag(void *context, size_t index, const char *value, struct failure *failure)
{
	const struct merged_command *merged = context;

	if (index < merged->own_count)
		return merged->own->take(merged->own_context, index, value, failure);
	config_flags_add(merged->flags, merged->options[index].name, value);
	return true;
}

struct config_flags *config_flags_parse(const struct cli_command *command, enum config_use use,
					int argc, char **argv, void *context,
					const char *const **operands)
{
	g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(struct cli_option));
	struct merged_command merged = { .own = command, .own_context = context };
	struct cli_command whole = *command;

	for (; command->options && command->options[merged.own_count].name; merged.own_count++)
		g_array_append_vals(options, &command->options[merged.own_count], 1);
	for (const struct config_option *option = config_options; option->flag.name; option++)
		if (option->uses & use)
			g_array_append_vals(options, &option->flag, 1);
	merged.flags = g_new0(struct config_flags, 1);
	merged.flags->given = g_array_new(FALSE, FALSE, sizeof(struct flag));
	whole.options = merged.options = (const struct cli_option *) options->data;
	whole.take = take_flag;
	*operands = cli_parse(&whole, argc, argv, &merged);
	return merged.flags;
}

void config_flags_free(struct config_flags *flags)
{
	if (!flags)
		return;
	for (guint i = 0; i < flags->given->len; i++)
		g_free(g_array_index(flags->given, struct flag, i).value);
	g_array_unref(flags->given);
	g_free(flags);
}

static void *field_of(struct config *config, const struct config_option *option)
{
	return (char *) config + option->offset;
}

static struct config *config_new(void)
{
	struct config *config = g_new0(struct config, 1);
	struct failure unused;

	config->rules = g_ptr_array_new_with_free_func((GDestroyNotify) rule_free);
	config->guest_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (const struct rule_kind *const *kind = rule_kinds; *kind; kind++)
		g_ptr_array_add(config->rules, rule_new(*kind, NULL));
	for (const struct config_option *option = config_options; option->flag.name; option++) {
		if (option->type == OPTION_LIST)
			*(GPtrArray **) field_of(config, option) =
				g_ptr_array_new_with_free_func(g_free);
		if (option->preset)
			option_apply(option, config, option->preset, &unused);
	}
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (const struct config_option *option = config_options; option->flag.name; option++) {
		if (option->type == OPTION_LIST)
			g_ptr_array_unref(*(GPtrArray **) field_of(config, option));
		else if (option->type == OPTION_TEXT)
			g_free(*(char **) field_of(config, option));
	}
	g_ptr_array_unref(config->rules);
	g_hash_table_unref(config->guest_names);
	g_free(config);
}

static bool apply_file(struct config *config, const GArray *given, struct failure *failure)
{
	const char *path = NULL;

	for (guint i = 0; i < given->len; i++)
		if (!strcmp(g_array_index(given, struct flag, i).option->flag.name, "config"))
			path = g_array_index(given, struct flag, i).value;
	return !path || config_read_file(config, path, failure);
}

/* Repeatable flags replace the file's list. */
static bool apply_flags(struct config *config, const GArray *given, struct failure *failure)
{
	for (guint i = 0; i < given->len; i++) {
		const struct config_option *option = g_array_index(given, struct flag, i).option;

		if (option->type == OPTION_LIST)
			g_ptr_array_set_size(*(GPtrArray **) field_of(config, option), 0);
	}
	for (guint i = 0; i < given->len; i++) {
		const struct flag *flag = &g_array_index(given, struct flag, i);

		if (option_apply(flag->option, config, flag->value, failure))
			continue;
		if (flag->option->uses)
			failure_set(failure, "--%s: %s", flag->option->flag.name, failure->message);
		return false;
	}
	return true;
}

static bool check_whole(struct config *config, struct failure *failure)
{
	struct call_events *calls = &config->reader.calls;

	for (guint i = 0; i < config->rules->len; i++)
		if (!rule_check(config->rules->pdata[i], failure))
			return false;
	if (!*calls->entry != !*calls->exit || (*calls->field && !*calls->entry))
		return failure_set(failure,
				   "callstack.entry and callstack.exit go together; set both");
	if (*calls->entry && !*calls->field)
		g_strlcpy(calls->field, "addr", sizeof(calls->field));
	if (config->stream_to && !config->local)
		return failure_set(failure, "stream-to sends this machine's trace; add --local");
	return true;
}

struct config *config_load(const struct config_flags *flags, struct failure *failure)
{
	struct config *config = config_new();

	if (apply_file(config, flags->given, failure) &&
	    apply_flags(config, flags->given, failure) && check_whole(config, failure))
		return config;
	config_free(config);
	return NULL;
}

bool config_wants_json(const struct config *config)
{
	return config->format == FORMAT_AUTO ? !isatty(STDOUT_FILENO)
					     : config->format == FORMAT_JSON;
}

event_set config_event_kinds(const struct config *config)
{
	event_set kinds = 0;

	for (guint i = 0; i < config->rules->len; i++) {
		const struct rule *rule = config->rules->pdata[i];

		if (rule_is_on(rule))
			kinds |= rule->kind->event_kinds;
	}
	return kinds;
}
