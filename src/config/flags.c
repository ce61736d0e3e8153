#include "src/config/flags.h"

#include "src/config/file.h"

struct flags {
	const GPtrArray *groups;
	GPtrArray *names, *values; /* of those that were given, in order */
	enum option_use use;
};

/* A command's own options, followed by the configuration's. */
struct merged_command {
	const struct cli_command *own;
	void *own_context;
	size_t own_count;
	const struct cli_option *options;
	struct flags *flags;
};

void flags_add(struct flags *flags, const char *name, const char *value)
{
	g_ptr_array_add(flags->names, (gpointer) name);
	g_ptr_array_add(flags->values, g_strdup(value));
}

const char *flags_find(const struct flags *flags, const char *name)
{
	for (guint i = flags->names->len; i-- > 0;)
		if (!strcmp(flags->names->pdata[i], name))
			return flags->values->pdata[i];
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
	*merged.flags = (struct flags){ groups, g_ptr_array_new(),
					g_ptr_array_new_with_free_func(g_free), use };
	whole.options = merged.options = (const struct cli_option *) options->data;
	whole.take = take_flag;
	*operands = cli_parse(&whole, argc, argv, &merged);
	return merged.flags;
}

void flags_free(struct flags *flags)
{
	g_ptr_array_unref(flags->names);
	g_ptr_array_unref(flags->values);
	g_free(flags);
}

static bool apply_flags(struct config *config, const struct flags *flags, struct failure *failure)
{
	void *values;

	for (guint i = 0; i < config->rules->len; i++)
		options_inherit(&((struct rule *) config->rules->pdata[i])->kind->keys,
				config->rules->pdata[i]);
	/* Repeatable flags replace the file's list. */
	for (guint i = 0; i < flags->names->len; i++) {
		const struct option_row *row =
			config_find(config, flags->names->pdata[i], &values, failure);

		if (row->type == OPTION_LIST)
			g_ptr_array_set_size(G_STRUCT_MEMBER(GPtrArray *, values, row->offset), 0);
	}
	for (guint i = 0; i < flags->names->len; i++) {
		const char *name = flags->names->pdata[i];
		const struct option_row *row = config_find(config, name, &values, failure);

		if (!option_apply(row, values, flags->values->pdata[i], failure))
			return row->uses &&
			       failure_set(failure, "--%s: %s", name, failure->message);
	}
	return true;
}

struct config *flags_load(const struct flags *flags, struct failure *failure)
{
	struct config *config = config_new(flags->groups);
	const char *path = flags_find(flags, "config");

	config->is_watchers = flags->use & (FOR_WATCH | FOR_READING);
	if ((!path || config_read_file(config, path, failure)) &&
	    apply_flags(config, flags, failure) && config_finish(config, failure))
		return config;
	config_free(config);
	return NULL;
}
