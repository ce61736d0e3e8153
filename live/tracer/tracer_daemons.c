#include "live/tracer/tracer_daemons.h"

#include "live/tracer/plan.h"
#include "live/tracer/workspace.h"

#include <string.h>
#include <unistd.h>

/* Taking the place of a daemon that is only being restarted would keep it from coming back. */
#define RESTART_GRACE_US (INT64_C(5) * G_USEC_PER_SEC)

void daemon_role_served(struct daemon_role *role)
{
	role->foreign = !role->own.pid;
	role->not_before = 0;
	role->attempts = 0;
}

/* PROVISION_STARTED here means that it is time to. */
static enum provision daemon_role_consider(struct daemon_role *role,
					   const struct tracer_options *options)
{
	const int64_t now = g_get_monotonic_time();

	if (role->own.pid) {
		if (now - role->started_at > INT64_C(1000) * options->time_limit_ms)
			daemon_kill(&role->own);
		return PROVISION_WAITING;
	}
	if (role->foreign) {
		role->foreign = false;
		role->not_before = now + RESTART_GRACE_US;
		return PROVISION_LOST;
	}
	if (now < role->not_before)
		return PROVISION_WAITING;
	role->started_at = now;
	role->attempts++;
	return PROVISION_STARTED;
}

enum provision provide_session_daemon(struct daemon_role *role,
				      const struct tracer_options *options, struct failure *failure)
{
	const bool kernel = getuid() == 0 && plan_has_domain(options->event_kinds, false);
	const char *const argv[] = { role->own.program, kernel ? NULL : "--no-kernel", NULL };
	const enum provision provision = daemon_role_consider(role, options);

	if (provision == PROVISION_STARTED && !daemon_start(&role->own, argv, NULL, failure))
		return PROVISION_IMPOSSIBLE;
	return provision;
}

static char *port_option(const char *name, const struct tracer_options *options, uint16_t port)
{
	/* A relay has no authentication, so it gets a loopback address whatever the name says. */
	if (strchr(options->control.name, ':'))
		return g_strdup_printf("--%s-port=tcp6://[::1]:%u", name, port);
	return g_strdup_printf("--%s-port=tcp://127.0.0.1:%u", name, port);
}

static bool start_relay(struct daemon *relay, const struct tracer_options *options,
			const char *workspace, struct failure *failure)
{
	char *folder = workspace_relay_path(workspace);
	char *health = g_build_filename(folder, "health", NULL);
	char **environment = g_get_environ();
	char *argv[] = {
		g_strdup(relay->program),
		port_option("control", options, options->control.port),
		port_option("data", options, options->data_port),
		port_option("live", options, options->live_port),
		g_strconcat("--output=", folder, NULL),
		g_strdup("--group-output-by-host"),
		NULL,
	};

	/* Left in its usual place, a killed relay's health socket would stay there for good. */
	environment = g_environ_setenv(environment, "LTTNG_RELAYD_HEALTH", health, TRUE);
	workspace_remove_traces(workspace, NULL);
	g_mkdir_with_parents(folder, 0700);

	const bool started = daemon_start(relay, (const char *const *) argv, environment, failure);

	for (size_t i = 0; argv[i]; i++)
		g_free(argv[i]);
	g_strfreev(environment);
	g_free(health);
	g_free(folder);
	return started;
}

enum provision provide_relay(struct daemon_role *role, const struct tracer_options *options,
			     const char *workspace, struct failure *failure)
{
	const enum provision provision = daemon_role_consider(role, options);

	if (provision == PROVISION_STARTED && !start_relay(&role->own, options, workspace, failure))
		return PROVISION_IMPOSSIBLE;
	return provision;
}
