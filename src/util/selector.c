#include "src/util/selector.h"

#include "providers/comm.h"

#include <fnmatch.h>

#define WILDCARDS "*?["
/* What regular expressions, braces and SQL have, and no name does. */
#define FOREIGN_SYNTAX \
	"^([~=^%]|not\\s)|(?<!\\\\)[$%]$|[].)]\\+|\\\\[dws]|\\{.*[,0-9].*\\}|\\(.*\\|.*\\)"

struct names {
	enum selection selection;
	const char *name, *alias;
};

/* The length of the first item. A separator within brackets, or after a backslash, is none. */
static size_t measure_item(enum selection selection, const char *text)
{
	const char *separators = selection == SELECT_FUNCTIONS ? "," : ",;|";
	size_t length = 0;

	for (int depth = 0; text[length]; length++) {
		const char at = text[length];

		if (at == '\\' && text[length + 1])
			length++;
		else if (strchr("([{<", at))
			depth++;
		else if (strchr(")]}>", at))
			depth -= depth > 0;
		else if (!depth &&
			 (strchr(separators, at) ||
			  (at == ' ' && text[length + 1] == '!' && selection != SELECT_FUNCTIONS)))
			break;
	}
	return length;
}

/* Takes off one of the `pairs` of marks, if it is around the whole. */
static char *unwrap(char *text, const char *pairs)
{
	const size_t length = strlen(text);

	for (; *pairs && length > 1; pairs += 2) {
		if (*text == pairs[0] && strchr(text + 1, pairs[1]) == text + length - 1) {
			text[length - 1] = 0;
			return text + 1;
		}
	}
	return text;
}

/* Words may be one name or several, so both are taken, unless that would take in much more. */
static void add_words(GPtrArray *globs, enum selection selection, const char *item)
{
	g_auto(GStrv) words = g_strsplit_set(item, " \t", 0);

	if (!words[1] || selection == SELECT_FUNCTIONS ||
	    (selection == SELECT_THREADS && strpbrk(item, WILDCARDS)))
		return;
	for (char **word = words; *word; word++)
		if (**word && strchr(WILDCARDS, **word))
			return;
	for (char **word = words; *word; word++)
		if (**word)
			g_ptr_array_add(globs, g_strdup(*word));
}

static bool add_item(struct selector *selector, char *text, struct failure *failure)
{
	char *item = unwrap(g_strstrip(text), "\"\"''");
	GPtrArray *globs = *item == '!' ? selector->excluded : selector->wanted;

	if (!*item)
		return true;
	item = g_strchug(item + (*item == '!'));
	if (!*item)
		return failure_set(failure, "nothing follows a '!'; write !NAME");
	if (selector->selection != SELECT_FUNCTIONS &&
	    g_regex_match_simple(FOREIGN_SYNTAX, item, G_REGEX_RAW, 0))
		return failure_set(
			failure,
			"'%s' is no glob; write a list such as 'web, db*, !db-test', and "
			"put \\ before a mark that is part of a name",
			item);
	g_ptr_array_add(globs, g_strdup(item));
	add_words(globs, selector->selection, item);
	return globs->len <= SELECTOR_LIMIT ||
	       failure_set(failure, "there are over %d names; merge some with *", SELECTOR_LIMIT);
}

bool selector_add(struct selector **selector, enum selection selection, const char *text,
		  struct failure *failure)
{
	g_autofree char *copy = g_strstrip(g_strdup(text));

	if (!*copy || (*selector && (*selector)->inherited))
		g_clear_pointer(selector, selector_free);
	if (!*copy)
		return true;
	if (!*selector)
		*selector = g_memdup2(
			&(struct selector){ selection, g_ptr_array_new_with_free_func(g_free),
					    g_ptr_array_new_with_free_func(g_free), false },
			sizeof(**selector));
	for (const char *rest = strpbrk(copy, ",|") ? unwrap(copy, "[]{}()") : copy; *rest;) {
		const size_t length = measure_item(selection, rest);
		g_autofree char *item = g_strndup(rest, length);

		if (!add_item(*selector, item, failure))
			return false;
		rest += length + (rest[length] != 0);
	}
	return (*selector)->wanted->len || (*selector)->excluded->len ||
	       failure_set(failure, "'%s' names nothing; give a name, or leave it empty", text);
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	g_ptr_array_unref(selector->wanted);
	g_ptr_array_unref(selector->excluded);
	g_free(selector);
}

/* To a name that has no dot, ".*" can only have been meant as in a regular expression. */
static bool fits_without_dots(const char *glob, const char *name)
{
	if (strchr(name, '.') || !strstr(glob, ".*"))
		return false;

	g_autoptr(GString) plain = g_string_new(glob);

	g_string_replace(plain, ".*", "*", 0);
	return !fnmatch(plain->str, name, 0);
}

bool selector_glob_fits(enum selection selection, const char *glob, const char *name)
{
	const size_t longest_comm = sizeof(struct comm) - 1;

	name = name ? name : "";
	if (!fnmatch(glob, name, 0) || !strcmp(glob, name))
		return true;
	/* The kernel cuts a thread's name short. */
	if (selection == SELECT_THREADS && strlen(name) == longest_comm &&
	    !strncmp(glob, name, longest_comm))
		return true;
	return selection != SELECT_FUNCTIONS && fits_without_dots(glob, name);
}

static bool any_fits(const GPtrArray *globs, bool (*fits)(const char *glob, const void *subject),
		     const void *subject)
{
	for (guint i = 0; i < globs->len; i++)
		if (fits(globs->pdata[i], subject))
			return true;
	return false;
}

bool selector_takes_by(const struct selector *selector,
		       bool (*fits)(const char *glob, const void *subject), const void *subject)
{
	return !selector ||
	       ((!selector->wanted->len || any_fits(selector->wanted, fits, subject)) &&
		!any_fits(selector->excluded, fits, subject));
}

static bool fits_names(const char *glob, const void *subject)
{
	const struct names *names = subject;

	return selector_glob_fits(names->selection, glob, names->name) ||
	       (names->alias && selector_glob_fits(names->selection, glob, names->alias));
}

bool selector_takes(const struct selector *selector, const char *name, const char *alias)
{
	return !selector || selector_takes_by(selector, fits_names,
					      &(struct names){ selector->selection, name, alias });
}
