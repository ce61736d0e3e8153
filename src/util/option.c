#include "src/util/option.h"

#include "src/util/text.h"

void *options_new(const struct option_group *group)
{
	void *values = g_malloc0(group->size);
	struct failure unused;

	for (const struct option_row *row = group->rows; row->flag.name; row++) {
		if (row->type == OPTION_LIST)
			G_STRUCT_MEMBER(GPtrArray *, values, row->offset) =
				g_ptr_array_new_with_free_func(g_free);
		else if (row->type == OPTION_QUANTITY)
			G_STRUCT_MEMBER(double, values, row->offset) = OPTION_UNSET;
		if (row->preset)
			option_apply(row, values, row->preset, &unused);
	}
	return values;
}

void options_free(const struct option_group *group, void *values)
{
	for (const struct option_row *row = group->rows; row->flag.name; row++) {
		if (row->type == OPTION_LIST)
			g_ptr_array_unref(G_STRUCT_MEMBER(GPtrArray *, values, row->offset));
		else if (row->type == OPTION_TEXT)
			g_free(G_STRUCT_MEMBER(char *, values, row->offset));
		else if (row->type == OPTION_SELECTOR)
			selector_free(G_STRUCT_MEMBER(struct selector *, values, row->offset));
	}
	if (group->clear)
		group->clear(values);
	g_free(values);
}

void options_inherit(const struct option_group *group, void *values)
{
	for (const struct option_row *row = group->rows; row->flag.name; row++) {
		struct selector **field = G_STRUCT_MEMBER_P(values, row->offset);

		if (row->type == OPTION_SELECTOR && *field)
			(*field)->inherited = true;
	}
}

static bool store_choice(const struct option_row *row, unsigned *field, const char *value,
			 struct failure *failure)
{
	g_auto(GStrv) choices = g_strsplit(row->flag.argument, "|", 0);
	struct nearest nearest = { .word = value };

	for (unsigned i = 0; choices[i]; i++) {
		if (text_same_key(value, choices[i])) {
			*field = i;
			return true;
		}
		nearest_consider(&nearest, choices[i]);
	}
	if (nearest_is_close(&nearest))
		return failure_set(failure, "'%s' is not one of %s; did you mean '%s'?", value,
				   row->flag.argument, nearest.best);
	return failure_set(failure, "'%s' is not one of %s", value, row->flag.argument);
}

static bool store_quantity(const struct option_row *row, double *field, const char *value,
			   struct failure *failure)
{
	if (!units_parse(value, row->unit, field, failure))
		return false;
	if (row->most == 0 || (*field >= row->least && *field <= row->most))
		return true;
	return failure_set(failure, "'%s' is too %s; the default is %s", value,
			   *field < row->least ? "small" : "large", row->preset);
}

static bool store_in_list(GPtrArray *list, const char *value, struct failure *failure)
{
	if (list->len == OPTION_LIST_LIMIT)
		return failure_set(failure, "it is given more than %d times, which is the limit",
				   OPTION_LIST_LIMIT);
	if (!g_ptr_array_find_with_equal_func(list, value, g_str_equal, NULL))
		g_ptr_array_add(list, g_strdup(value));
	return true;
}

bool option_apply(const struct option_row *row, void *values, const char *value,
		  struct failure *failure)
{
	void *field = G_STRUCT_MEMBER_P(values, row->offset);

	if (value && !*value && row->type != OPTION_SELECTOR)
		return failure_set(failure,
				   "the value is empty; give one, or leave the option out");
	if (row->check && !row->check(value, failure))
		return false;
	switch (row->type) {
	case OPTION_SWITCH:
		return units_parse_switch(value ? value : "yes", field, failure);
	case OPTION_TEXT:
		g_free(*(char **) field);
		*(char **) field = g_strdup(value);
		return true;
	case OPTION_SELECTOR:
		return selector_add(field, row->selection, value, failure);
	case OPTION_LIST:
		return store_in_list(*(GPtrArray **) field, value, failure);
	case OPTION_CHOICE:
		return store_choice(row, field, value, failure);
	case OPTION_QUANTITY:
		return store_quantity(row, field, value, failure);
	default:
		return row->act(values, value, failure);
	}
}
