/* Builds real programs and libraries, and takes the right answers from nm. */
#include "src/util/log.h"
#include "src/util/symbols.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define BASE UINT64_C(0x7f1200000000)
#define BUILD_ID "\xab\xcd\xef\x01"

struct fixture {
	struct symbols *symbols;
	GString *log;
};

/* Runs a command that must succeed, and returns the hexadecimal number that it prints, or 0. */
static uint64_t shell(const char *command)
{
	const char *argv[] = { "/bin/sh", "-ec", command, NULL };
	char *output;
	int status;

	assert_true(g_spawn_sync(NULL, (char **) argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output,
				 NULL, &status, NULL));
	assert_int_equal(status, 0);

	const uint64_t number = g_ascii_strtoull(output, NULL, 16);

	g_free(output);
	return number;
}

static uint64_t linked_address(const char *file, const char *function)
{
	char command[128];

	g_snprintf(command, sizeof(command), "nm %s | grep ' %s$'", file, function);
	return shell(command);
}

static int build_files(void **state)
{
	*state = g_dir_make_tmp("schedwatch-symbols-XXXXXX", NULL);
	assert_int_equal(chdir(*state), 0);
	shell("echo 'static int inner(void) { return 0; } int main(void) { return inner(); }' >a.c;"
	      "cc -fPIC -c a.c; id=-Wl,--build-id=0xabcdef01;"
	      "cc $id -pie -o pie a.o; cc $id -no-pie -o fixed a.o;"
	      "cc $id -shared -Wl,-Ttext-segment=0x200000 -o library a.o;"
	      "cc -Wl,--build-id=none -pie -o anonymous a.o;"
	      "for file in pie anonymous; do objcopy --only-keep-debug $file $file.debug;"
	      "objcopy -S --add-gnu-debuglink=$file.debug $file $file.stripped; done");
	return 0;
}

static int remove_files(void **state)
{
	g_setenv("FOLDER", *state, TRUE);
	shell("rm -r \"$FOLDER\"");
	g_free(*state);
	return 0;
}

static void keep_line(void *context, const char *line, size_t length)
{
	g_string_append_len(context, line, (gssize) length);
}

static int set_up(void **state)
{
	struct fixture *fixture = g_new(struct fixture, 1);

	shell("rm -rf root; mkdir -p root/opt/.debug root/usr/lib/debug/opt "
	      "root/usr/lib/debug/.build-id/ab");
	fixture->symbols = symbols_new("root");
	fixture->log = g_string_new(NULL);
	log_divert(keep_line, fixture->log);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	log_divert(NULL, NULL);
	symbols_free(fixture->symbols);
	g_string_free(fixture->log, TRUE);
	g_free(fixture);
	return 0;
}

static void forget_files(struct fixture *fixture)
{
	symbols_free(fixture->symbols);
	fixture->symbols = symbols_new("root");
}

/* Gives "-" for no name. */
static const char *name_at(const struct fixture *fixture, const char *path, const char *build_id,
			   uint64_t base, uint64_t address)
{
	struct object object = { .base = base, .path = (char *) path };

	object.build_id_size = g_strlcpy((char *) object.build_id, build_id, 64);

	const char *name = symbols_lookup(fixture->symbols, &object, address);

	return name ? name : "-";
}

static const char *name_of_inner(const struct fixture *fixture, const char *path)
{
	return name_at(fixture, path, BUILD_ID, BASE, BASE + linked_address("pie", "inner"));
}

static void names_a_movable_program(void **state)
{
	const uint64_t main_address = BASE + linked_address("pie", "main");

	shell("cp pie root/opt/app");
	assert_string_equal(name_of_inner(*state, "/opt/app"), "inner");
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, main_address + 3), "main");
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, main_address - 1), "inner");
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, BASE + 1), "-");
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, BASE + 0x100000), "-");
}

static void names_a_fixed_program(void **state)
{
	shell("cp fixed root/opt/app");
	assert_string_equal(
		name_at(*state, "/opt/app", BUILD_ID, 0x400000, linked_address("fixed", "inner")),
		"inner");
}

static void names_only_the_exports_of_a_stripped_library(void **state)
{
	const uint64_t shift = BASE - 0x200000;

	shell("strip -o root/lib.so library");
	assert_string_equal(
		name_at(*state, "/lib.so", "", BASE, shift + linked_address("library", "main")),
		"main");
	assert_string_equal(
		name_at(*state, "/lib.so", "", BASE, shift + linked_address("library", "inner")),
		"-");
}

static void prefers_the_alias_that_a_programmer_would_write(void **state)
{
	shell("echo 'void _f(void) {} void f(void) __attribute__((weak, alias(\"_f\")));' |"
	      "cc -shared -o root/lib.so -xc -");
	assert_string_equal(
		name_at(*state, "/lib.so", "", BASE, BASE + linked_address("root/lib.so", "_f")),
		"f");
}

static void finds_a_debug_file_in_each_place(void **state)
{
	static const char *const steps[] = {
		"cp pie.debug root/opt/",
		"mv root/opt/pie.debug root/opt/.debug/",
		"mv root/opt/.debug/pie.debug root/usr/lib/debug/opt/",
		"cd root/usr/lib/debug; mv opt/pie.debug .build-id/ab/cdef01.debug",
		"rm root/opt/app",
	};

	shell("cp pie.stripped root/opt/app");
	assert_string_equal(name_of_inner(*state, "/opt/app"), "-");
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		shell(steps[i]);
		forget_files(*state);
		assert_string_equal(name_of_inner(*state, "/opt/app"), "inner");
	}
}

static void checks_a_debug_file_without_a_build_id_by_its_checksum(void **state)
{
	const uint64_t address = BASE + linked_address("anonymous", "inner");

	shell("cp anonymous.stripped root/opt/app; cp anonymous.debug root/opt/");
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, address), "inner");
	shell("echo >>root/opt/anonymous.debug");
	forget_files(*state);
	assert_string_equal(name_at(*state, "/opt/app", "", BASE, address), "-");
}

static void refuses_another_build_and_says_so_once(void **state)
{
	const struct fixture *fixture = *state;
	const uint64_t address = BASE + linked_address("pie", "inner");

	shell("cp pie root/opt/app; cp pie.debug root/usr/lib/debug/.build-id/ab/cdef02.debug");
	for (int i = 0; i < 2; i++)
		assert_string_equal(name_at(fixture, "/opt/app", "\xab\xcd\xef\x02", BASE, address),
				    "-");
	assert_non_null(strstr(fixture->log->str, "build id differs"));
	assert_ptr_equal(strchr(fixture->log->str, '\n') + 1,
			 fixture->log->str + fixture->log->len);
	assert_string_equal(name_of_inner(fixture, "/opt/app"), "inner");
}

static void stays_inside_the_sysroot(void **state)
{
	shell("cp pie root/opt/app; ln -s /opt/app root/usr/absolute; ln -s ../opt root/usr/up;"
	      "ln -s \"$PWD/pie\" root/out; ln -s .. root/parent; ln -s loop root/loop");
	assert_string_equal(name_of_inner(*state, "/usr/absolute"), "inner");
	assert_string_equal(name_of_inner(*state, "/usr/up/./app"), "inner");
	assert_string_equal(name_of_inner(*state, "/../../opt//app"), "inner");
	assert_string_equal(name_of_inner(*state, "/../pie"), "-");
	assert_string_equal(name_of_inner(*state, "/out"), "-");
	assert_string_equal(name_of_inner(*state, "/parent/pie"), "-");
	assert_string_equal(name_of_inner(*state, "/loop"), "-");
}

static void passes_over_what_is_not_a_whole_elf_file(void **state)
{
	static const char *const paths[] = { "/fifo", "/opt", "/", "/a.c", "/cut", "/none", "" };

	shell("mkfifo root/fifo; cp a.c root/; head -c 2000 pie >root/cut");
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		assert_string_equal(name_of_inner(*state, paths[i]), "-");
}

static void keeps_no_descriptor_and_forgets_the_least_used(void **state)
{
	const uint64_t address = BASE + linked_address("pie", "inner");
	const uint64_t descriptors = shell("ls -l /proc/$PPID/fd | grep -c \"$PWD\" || true");
	char path[32];

	shell("cp pie root/used; cp pie root/unused");
	assert_string_equal(name_of_inner(*state, "/used"), "inner");
	assert_string_equal(name_of_inner(*state, "/unused"), "inner");
	assert_int_equal(shell("ls -l /proc/$PPID/fd | grep -c \"$PWD\" || true"), descriptors);
	shell("rm root/used root/unused");
	for (int i = 0; i < 5000; i++) {
		g_snprintf(path, sizeof(path), "/%d", i);
		assert_string_equal(name_at(*state, path, "", BASE, address), "-");
		assert_string_equal(name_at(*state, "/used", BUILD_ID, BASE, address), "inner");
	}
	assert_string_equal(name_of_inner(*state, "/unused"), "-");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(names_a_movable_program),
		TEST(names_a_fixed_program),
		TEST(names_only_the_exports_of_a_stripped_library),
		TEST(prefers_the_alias_that_a_programmer_would_write),
		TEST(finds_a_debug_file_in_each_place),
		TEST(checks_a_debug_file_without_a_build_id_by_its_checksum),
		TEST(refuses_another_build_and_says_so_once),
		TEST(stays_inside_the_sysroot),
		TEST(passes_over_what_is_not_a_whole_elf_file),
		TEST(keeps_no_descriptor_and_forgets_the_least_used),
	};

	return cmocka_run_group_tests(tests, build_files, remove_files);
}
