#include "live/inventory/nameplate.h"
#include "live/system/child.h"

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
		const struct nameplate nameplate = nameplate_parse(line, strlen(cases[i][0]));

		assert_string_equal(nameplate.name[0] ? nameplate.name : "-", cases[i][1]);
		g_free(line);
	}
}

static void finds_the_uuid(void **state)
{
#define UUID "0123ABCD-4567-89ab-cdef-fedcba987654"
	static const struct {
		const char *line;
		bool found;
	} cases[] = {
		{ "qemu|-uuid|" UUID "|", true },
		{ "kvm|-smbios|type=1,uuid=" UUID "|-smbios|type=0,vendor=x|", true },
		{ "cloud-hypervisor|--platform|num_pci_segments=1,uuid=" UUID "|", true },
		{ "cloud-hypervisor|--platform=uuid=" UUID "|", true },
		{ "qemu|-device|nvme-ns,uuid=" UUID "|", false },
		{ "qemu|-uuid|0123|", false },
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *line = g_strdelimit(g_strdup(cases[i].line), "|", '\0');
		const struct nameplate nameplate = nameplate_parse(line, strlen(cases[i].line));

		assert_true(nameplate.uuid_high == (cases[i].found ? 0x0123abcd456789ab : 0));
		assert_true(nameplate.uuid_low == (cases[i].found ? 0xcdeffedcba987654 : 0));
	}
}

static void follows_a_process(void **state)
{
	const char *const argv[] = { "sh", "-c", "read -r _", "qemu", "-name", "guest=web", NULL };
	const int64_t deadline = g_get_monotonic_time() + 10 * G_USEC_PER_SEC;
	struct failure failure;
	struct nameplate nameplate = { 0 };
	int input[2];

	(void) state;
	assert_int_equal(pipe(input), 0);

	const struct child_spec spec = {
		.argv = argv, .input = input[0], .output = -1, .errors = -1
	};
	const pid_t pid = child_spawn(&spec, &failure);

	while (!nameplate.name[0] && g_get_monotonic_time() < deadline)
		nameplate_read("/proc", pid, pid, &nameplate);
	assert_string_equal(nameplate.name, "web");
	assert_false(nameplate_read("/proc", pid, gettid(), &nameplate));
	close(input[0]);
	close(input[1]);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_false(nameplate_read("/proc", pid, pid, &nameplate));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_command_lines),
		cmocka_unit_test(finds_the_uuid),
		cmocka_unit_test(follows_a_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
