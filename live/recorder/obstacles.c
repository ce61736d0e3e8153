#include "live/recorder/obstacles.h"

#include <glib.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OLDEST_KERNEL "5.10"
#define USE_LTTNG "use --tracer lttng, with lttng-modules"
/* The inode numbers that the kernel gives the host's own namespaces. */
#define HOST_USER_NAMESPACE 0xeffffffd
#define HOST_PID_NAMESPACE 0xeffffffc

bool recorder_is_built(void)
{
	return HAVE_RECORDER;
}

static bool is_built(struct failure *failure)
{
	return recorder_is_built() ||
	       failure_set(failure, "this schedwatch was built without its eBPF recorder; install "
				    "clang and libbpf-dev and build it again, or " USE_LTTNG);
}

static bool kernel_is_recent(struct failure *failure)
{
	struct utsname system;

	uname(&system);
	return strverscmp(system.release, OLDEST_KERNEL) >= 0 ||
	       failure_set(failure,
			   "Linux %s is too old for the eBPF recorder; boot " OLDEST_KERNEL
			   " or later, or " USE_LTTNG,
			   system.release);
}

static bool kernel_has_btf(struct failure *failure)
{
	return g_file_test("/sys/kernel/btf/vmlinux", G_FILE_TEST_EXISTS) ||
	       failure_set(failure, "this kernel has no BTF in /sys/kernel/btf/vmlinux; boot one "
				    "that was built with CONFIG_DEBUG_INFO_BTF=y, or " USE_LTTNG);
}

static bool kernel_may_be_read(struct failure *failure)
{
	g_autofree char *modes = NULL;

	return !g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL) ||
	       !strstr(modes, "[confidentiality]") ||
	       failure_set(failure,
			   "the kernel's lockdown is 'confidentiality', which forbids tracing with "
			   "eBPF; boot with lockdown=integrity, as Secure Boot does by default");
}

/* A kernel without that kind of namespace has only the host's. */
static bool is_in_namespace(const char *path, ino_t inode)
{
	struct stat status;

	return stat(path, &status) != 0 || status.st_ino == inode;
}

static bool has_capability(const struct __user_cap_data_struct *sets, unsigned int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool has_capabilities(struct failure *failure)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);

	const bool bpf = has_capability(sets, CAP_BPF), perfmon = has_capability(sets, CAP_PERFMON);

	if (!(bpf && perfmon) && !has_capability(sets, CAP_SYS_ADMIN))
		return failure_set(failure,
				   "this process may not trace the kernel with eBPF, for lack of "
				   "%s; run it as root, or give it CAP_BPF and CAP_PERFMON",
				   bpf	     ? "CAP_PERFMON"
				   : perfmon ? "CAP_BPF"
					     : "both capabilities");
	return is_in_namespace("/proc/self/ns/user", HOST_USER_NAMESPACE) ||
	       failure_set(failure, "CAP_BPF and CAP_PERFMON do not count in a user namespace; run "
				    "schedwatch on the host, or in a container with --userns=host");
}

static bool sees_all_threads(struct failure *failure)
{
	return is_in_namespace("/proc/self/ns/pid", HOST_PID_NAMESPACE) ||
	       failure_set(failure,
			   "threads outside this pid namespace are known only from their next "
			   "switch on, so a stall that is under way is missed; run schedwatch on "
			   "the host, or in a container with --pid=host");
}

const struct requirement recorder_requirements[] = {
	{ "recorder", "built in", is_built, true },
	{ "kernel", "Linux " OLDEST_KERNEL " or later", kernel_is_recent, true },
	{ "BTF", "the kernel describes its types", kernel_has_btf, true },
	{ "lockdown", "eBPF may read the kernel", kernel_may_be_read, true },
	{ "capabilities", "this process may load eBPF probes", has_capabilities, true },
	{ "pid namespace", "the host's own", sees_all_threads, false },
	{ 0 },
};

bool recorder_can_start(struct failure *failure)
{
	for (const struct requirement *each = recorder_requirements; each->subject; each++)
		if (each->essential && !each->is_met(failure))
			return false;
	return true;
}
