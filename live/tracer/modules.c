#include "live/tracer/modules.h"

#include "live/tracer/control.h"

#include <glib.h>
#include <grp.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TRACER_MODULE "lttng-tracer"

static bool file_contains(const char *path, const char *text)
{
	g_autofree char *contents = NULL;

	return g_file_get_contents(path, &contents, NULL, NULL) && strstr(contents, text);
}

bool module_is_loaded(const char *module)
{
	g_autofree char *path = g_strdelimit(g_strconcat("/sys/module/", module, NULL), "-", '_');

	return g_file_test(path, G_FILE_TEST_IS_DIR);
}

bool module_is_installed(const char *module)
{
	struct utsname system;

	uname(&system);

	g_autofree char *index = g_strdup_printf("/lib/modules/%s/modules.dep", system.release);
	g_autofree char *file = g_strdup_printf("/%s.ko", module);

	return module_is_loaded(module) || file_contains(index, file);
}

static bool signatures_are_required(void)
{
	return file_contains("/sys/module/module/parameters/sig_enforce", "Y") ||
	       file_contains("/sys/kernel/security/lockdown", "[integrity]") ||
	       file_contains("/sys/kernel/security/lockdown", "[confidentiality]");
}

/* DKMS signs what it builds, but with a key that the kernel has only once it has been enrolled. */
static bool signature_is_untrusted(void)
{
	const char *const argv[] = { "/sbin/modinfo", "--field=signer", TRACER_MODULE, NULL };
	g_autofree char *signer = NULL;

	if (!g_spawn_sync(NULL, (char **) argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
			  &signer, NULL, NULL, NULL))
		return false;
	return !*g_strstrip(signer) || (getuid() == 0 && !file_contains("/proc/keys", signer));
}

bool modules_can_load(struct failure *failure)
{
	struct utsname system;

	uname(&system);
	if (module_is_loaded(TRACER_MODULE))
		return true;
	if (!module_is_installed(TRACER_MODULE))
		return failure_set(failure, "lttng-modules is not installed for Linux %s; %s",
				   system.release, CONTROL_REMEDY_MODULES);
	if (file_contains("/proc/sys/kernel/modules_disabled", "1"))
		return failure_set(failure, "kernel.modules_disabled keeps lttng-modules out; "
					    "start lttng-sessiond earlier in the boot");
	return !signatures_are_required() || !signature_is_untrusted() ||
	       failure_set(
		       failure,
		       "lttng-modules has no signature that this kernel trusts, as its lockdown "
		       "or Secure Boot demands; enrol the DKMS key with 'mokutil --import "
		       "/var/lib/dkms/mok.pub'");
}

bool modules_are_usable(struct failure *failure)
{
	g_autofree char *daemon = g_find_program_in_path("lttng-sessiond");
	const struct group *tracing = getgrnam("tracing");

	if (!modules_can_load(failure))
		return false;
	if (!daemon && !module_is_loaded(TRACER_MODULE))
		return failure_set(failure, "lttng-sessiond is not installed; install lttng-tools");
	return getuid() == 0 || (tracing && group_member(tracing->gr_gid)) ||
	       failure_set(failure, "this user cannot trace the kernel with LTTng; %s",
			   CONTROL_REMEDY_ROOT);
}
