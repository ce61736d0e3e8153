#include "src/commands/systemd.h"

#include "live/system/library.h"
#include "src/util/log.h"

#include <glib.h>
#include <systemd/sd-daemon.h>

#define LIBSYSTEMD_FUNCTIONS(X) X(sd_notify) X(sd_watchdog_enabled)
DEFINE_LIBRARY(libsystemd, SYSTEMD_SONAME, LIBSYSTEMD_FUNCTIONS)

static bool listening;

void systemd_connect(void)
{
	struct failure failure;

	if (!g_getenv("NOTIFY_SOCKET"))
		return;
	listening = load_libsystemd(&failure);
	if (!listening)
		log_warning("cannot notify systemd: %s", failure.message);
}

void systemd_tell(const char *message)
{
	const int result = listening ? libsystemd.sd_notify(0, message) : 0;

	if (result < 0)
		log_verbose("cannot notify systemd: %s", g_strerror(-result));
}

double systemd_watchdog_s(void)
{
	uint64_t us = 0;

	if (listening)
		libsystemd.sd_watchdog_enabled(0, &us);
	return (double) us / G_USEC_PER_SEC;
}
