#include "live/files/recording.h"

#include <ftw.h>
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define KERNEL "domain = \"kernel\"; hostname = \"hv\";"
#define USER "domain = \"ust\"; hostname = \"hv\";"
#define RUN(time) "trace_name = \"night\"; trace_creation_datetime = \"" time "\";"

static int set_up(void **state)
{
	*state = g_dir_make_tmp("schedwatch-XXXXXX", NULL);
	return chdir(*state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void) status;
	(void) type;
	(void) walk;
	return remove(path);
}

static int tear_down(void **state)
{
	g_autofree char *directory = *state;

	return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_trace(const char *directory, int uuid, const char *environment)
{
	g_autofree char *path = g_build_filename(directory, "metadata", NULL);
	g_autofree char *text = g_strdup_printf(
		"/* CTF 1.8 */ trace { uuid = \"%032d\"; h := struct { int uuid; }; }; env { %s };",
		uuid, environment);

	assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
	assert_true(g_file_set_contents(path, text, -1, NULL));
}

/* `expected` has HOST/SESSION:TRACES for each recording. */
static void assert_finds(const char *expected, const char *root, const char *other_root)
{
	struct failure failure;
	g_autoptr(GPtrArray) found =
		recording_find((const char *const[]){ root, other_root, NULL }, &failure);
	g_autoptr(GString) text = g_string_new(found ? NULL : failure.message);

	for (guint i = 0; found && i < found->len; i++) {
		const struct recording *recording = found->pdata[i];

		g_string_append_printf(text, "%s%s/%s:%u", i ? " " : "", recording->host,
				       recording->session, recording->directories->len);
	}
	if (!g_pattern_match_simple(expected, text->str))
		fail_msg("found '%s', not '%s'", text->str, expected);
}

static void names_come_from_the_trace_or_its_directory(void **state)
{
	(void) state;
	make_trace("a/kernel", 1, KERNEL);
	make_trace("a/ust/uid/0/64-bit", 2, USER);
	make_trace("b/kernel", 3, KERNEL RUN("1"));
	make_trace("converted", 4, "host = \"board\";");
	make_trace("nameless", 5, "");
	assert_finds("hv/a:2 hv/night:1 board/converted:1 unknown/nameless:1", ".", NULL);
	assert_finds("hv/a:2", "a/ust", "a/kernel/");
}

static void runs_stay_apart_and_chunks_together(void **state)
{
	(void) state;
	make_trace("1/chunk-1/kernel", 1, KERNEL RUN("1"));
	make_trace("1/chunk-2/kernel", 1, KERNEL RUN("1"));
	make_trace("2/ust/pid/a", 2, USER RUN("2"));
	make_trace("2/ust/pid/b", 3, USER RUN("2"));
	make_trace("3/trace/kernel", 4, KERNEL);
	make_trace("4/trace/kernel", 5, KERNEL);
	make_trace("4/trace/ust", 6, USER);
	assert_finds("hv/night:2 hv/night:2 hv/trace:1 hv/trace:2", ".", NULL);
}

static void a_trace_counts_once(void **state)
{
	(void) state;
	make_trace("a/kernel", 1, KERNEL);
	assert_int_equal(symlink("..", "a/loop"), 0);
	assert_int_equal(symlink("a", "latest"), 0);
	assert_finds("hv/a:1", ".", "latest");
	make_trace("beside/kernel", 2, KERNEL);
	assert_finds("hv/a:1", "a", NULL);
}

static void says_why_there_is_none(void **state)
{
	(void) state;
	assert_finds("cannot read missing: No such file*", "missing", NULL);
	assert_finds("no trace under .; *", ".", NULL);
	assert_int_equal(g_mkdir_with_parents("kernel/index", 0700), 0);
	assert_finds("*/kernel has no metadata file; *", ".", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(names_come_from_the_trace_or_its_directory, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(runs_stay_apart_and_chunks_together, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_trace_counts_once, set_up, tear_down),
		cmocka_unit_test_setup_teardown(says_why_there_is_none, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
