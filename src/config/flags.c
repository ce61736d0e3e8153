#include "src/config/flags.h"

struct flag {
	const char *name;
	char *value;
};

struct flags {
	const GPtrArray *groups;
	GArray *given; /* struct flag */
};

/* A command's own options, followed by the configuration's. */
struct merged_command {
	const struct cli_command *own;
	void *own_context;
	size_t own_count;
	const struct cli_option *options;
	struct flags *flags;
};

static const struct flag *flag_at(const struct flags *flags, guint index)
{
	return &g_array_index(flags->given, struct flag, index);
}

void flags_add(struct flags *flags, const char *name, const char *value)
{
	const struct flag flag = { name, g_strdup(value) };

	g_array_append_val(flags->given, flag);
}

const char *flags_find(const struct flags *flags, const char *name)
{
	for (guint i = flags->given->len; i-- > 0;)
		if (!strcmp(flag_at(flags, i)->name, name))
			return flag_at(flags, i)->value;
	return NULL;
}

void flags_add_default(struct flags *flags, const char *name, const char *value)
{
	if (!flags_find(flags, name))
		flags_add(flags, name, value);
}

static bool take_flag(void *context, size_t index, const char *value, struct failure *failure)
{
	const struct merged_command *merged = context;

	if (index < merged->own_count)
		return merged->own->take(merged->own_context, index, value, failure);
	flags_add(merged->flags, merged->options[index].name, value);
	return true;
}

struct flags *flags_parse(const GPtrArray *groups, const struct cli_command *command,
			  enum option_use use, int argc, char **argv, void *context,
			  const char *const **operands)
{
	g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(struct cli_option));
	struct merged_command merged = { command, context, .flags = g_new(struct flags, 1) };
	struct cli_command whole = *command;

	for (; command->options && command->options[merged.own_count].name; merged.own_count++)
		g_array_append_vals(options, &command->options[merged.own_count], 1);
	for (guint i = 0; i < groups->len; i++) {
		const struct option_group *group = groups->pdata[i];

		for (const struct option_row *row = group->rows; row->flag.name; row++)
			if (row->uses & use)
				g_array_append_vals(options, &row->flag, 1);
	}
	*merged.flags = (struct flags){ groups, g_array_new(FALSE, FALSE, sizeof(struct flag)) };
	whole.options = merged.options = (const struct cli_option *) options->data;
	whole.take = take_flag;
	*operands = cli_parse(&whole, argc, argv, &merged);
	return merged.flags;
}

void flags_free(struct flags *flags)
{
	for (guint i = 0; i < flags->given->len; i++)
		g_free(flag_at(flags, i)->value);
	g_array_unref(flags->given);
	g_free(flags);
}

static bool apply_flags(struct config *config, const struct flags *flags, struct failure *failure)
{
	void *values;

	/* Repeatable flags replace the file's list. */
	for (guint i = 0; i < flags->given->len; i++) {
		const struct option_row *row =
			config_find(config, flag_at(flags, i)->name, &values, failure);

		if (row->type == OPTION_LIST)
			g_ptr_array_set_size(G_STRUCT_MEMBER(GPtrArray *, values, row->offset), 0);
	}
	for (guint i = 0; i < flags->given->len; i++) {
		const struct flag *flag = flag_at(flags, i);
		const struct option_row *row = config_find(config, flag->name, &values, failure);

		if (!option_apply(row, values, flag->value, failure))
			return row->uses &&
			       failure_set(failure, "--%s: %s", flag->name, failure->message);
	}
	return true;
}

struct config *flags_load(const struct flags *flags, struct failure *failure)
{
	struct config *config = config_new(flags->groups);
	const char *path = flags_find(flags, "config");

	if ((!path || config_read_file(config, path, failure)) &&
	    apply_flags(config, flags, failure) && config_finish(config, failure))
		return config;
	config_free(config);
	return NULL;
}
