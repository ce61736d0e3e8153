#include "live/system/child.h"
#include "live/tracer/guest.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static void parses_command_lines(void **state)
{
	/* A bar stands for the zero byte after each argument, and a dash for no name. */
	static const char *const cases[][2] = {
		{ "qemu|-name|guest=web,debug-threads=on|-S|", "web" },
		{ "qemu|-name|debug-threads=on,guest=web|", "web" },
		{ "qemu|--name|web|", "web" },
		{ "/usr/bin/kvm|-id|100|-name|mail,debug-threads=on|", "mail" },
		{ "qemu|-name|guest=a,,b,,,process=c|", "a,b," },
		{ "qemu|-name|guest=a=b c\n|", "a=b c\n" },
		{ "qemu|-name|old|-name|new|-name|debug-threads=on|", "new" },
		{ "qemu|-name|process=title,debug-threads|", "-" },
		{ "qemu|-name|guest=|", "-" },
		{ "qemu|-name|", "-" },
		{ "qemu|-name|cut-sho", "-" },
		{ "firecracker|--id|vm-7|--api-sock|/run/s|", "vm-7" },
		{ "firecracker|--id=vm-7|", "vm-7" },
		{ "vmm|--name|web|--id|7|", "web" },
		{ "", "-" },
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		char *line = g_strdelimit(g_strdup(cases[i][0]), "|", '\0');
		char *name = guest_name_parse(line, strlen(cases[i][0]));

		assert_string_equal(name ? name : "-", cases[i][1]);
		g_free(name);
		g_free(line);
	}
}

static void follows_a_process(void **state)
{
	const char *const argv[] = { "sh", "-c", "read -r _", "qemu", "-name", "guest=web", NULL };
	const int64_t deadline = g_get_monotonic_time() + 10 * G_USEC_PER_SEC;
	struct failure failure;
	char *name = NULL;
	int input[2];

	(void) state;
	assert_int_equal(pipe(input), 0);

	const struct child_spec spec = {
		.argv = argv, .input = input[0], .output = -1, .errors = -1
	};
	const pid_t pid = child_spawn(&spec, &failure);

	while (!name && g_get_monotonic_time() < deadline)
		name = guest_name_read(pid, pid);
	assert_string_equal(name ? name : "-", "web");
	g_free(name);
	assert_null(guest_name_read(pid, gettid()));
	close(input[0]);
	close(input[1]);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_null(guest_name_read(pid, pid));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_command_lines),
		cmocka_unit_test(follows_a_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
