/* Every use of liblttng-ctl. These calls block and may abort: make them in a child process. */
#pragma once

#include "live/tracer/options.h"

#define CONTROL_REMEDY_ROOT \
	"run as root, or join the group 'tracing' and start lttng-sessiond as root"
#define CONTROL_REMEDY_MODULES "install lttng-modules-dkms and the headers of the running kernel"
#define CONTROL_REMEDY_KVM "lttng-modules builds them only on x86, from a full kernel source tree"

/* What kind of failure the latest one was. */
enum control_fault {
	FAULT_PASSING,
	FAULT_LASTING,	 /* only the operator can mend it */
	FAULT_NO_KERNEL, /* the same, and it is the kernel tracer that is wanting */
	FAULT_DAEMON,	 /* the session daemon is of no use until it is restarted */
};

/* One session. The caller sets the two pointers, which are borrowed, and zeroes the rest. */
struct control {
	const struct tracer_options *options;
	const char *workspace;
	uint32_t live_timer_us; /* as the session has it */
	uint64_t creation_time;
	uint64_t inventory_limit; /* bytes on the relay that its channels leave over */
	event_set enabled_kinds;
	bool started;
	enum control_fault fault;
};

/* Loads the library. It has to succeed before any other call. */
bool control_load(struct failure *failure);

bool control_daemon_is_alive(void);

/* The kernel's tracepoints, for g_strfreev(), or NULL if the kernel cannot be traced. */
char **control_list_tracepoints(struct failure *failure);

/* Fails if someone other than a schedwatch has a session of that name. Changes nothing. */
bool control_name_is_usable(struct control *control, struct failure *failure);

/*
 * Makes the session, with no events yet and not started. Leaves nothing behind if it fails.
 * `relay_delay_us` is how long the relay takes to answer, and `relay_minor` is its version. The
 * format is LTTng's default, or CTF 1.8 if the relay or the kernel's modules are too old for that.
 */
bool control_create(struct control *control, int64_t relay_delay_us, uint32_t relay_minor,
		    struct failure *failure);

/* Enables the events of these kinds, and disables the rest. The channels cannot change. */
bool control_enable(struct control *control, event_set event_kinds, struct failure *failure);

/* Starts tracing or, if that is done, regenerates the statedump. */
bool control_start_or_dump(struct control *control, struct failure *failure);

/* Fails if the session is gone, has been replaced, or has been stopped. */
bool control_check(struct control *control, struct failure *failure);

/* Destroys the session of that name if a schedwatch made it, and fails if someone else did. */
bool control_destroy(struct control *control, struct failure *failure);
