/* All that a rule, a question or an output may see of one session, or of a URL that is watched. */
#pragma once

#include "providers/host.h"
#include "providers/join/thefts.h"
#include "src/util/kernel_symbols.h"
#include "src/util/symbols.h"

/* How a live source is doing. Durations are in ns. */
struct health {
	char *url;
	const char *problem; /* why it is down, or NULL */
	bool flowing;	     /* known to work; it may be neither down nor that */
	int64_t silent_ns, live_timer_ns;
	int64_t lag_ns;
	int64_t round_trip_ns; /* to its relay, if that is what holds its reader up; or 0 */
};

/* Where names come from that no trace holds. */
struct names {
	GHashTable *guests; /* the user's, by "PID", "HOST/PID" or "UUID" in lower case; or NULL */
	GHashTable *guest_sessions; /* likewise their host names, by "GUEST" or "HOST/GUEST" */
	struct symbols *symbols;
	struct kernel_symbols *own_kernel;   /* this machine's */
	struct kernel_symbols *given_kernel; /* the sysroot's, or NULL */
};

/* Something that keeps rules from seeing all that they should. */
struct blind_spot {
	const char *reason; /* a constant word, for programs */
	char *message;	    /* what it is, and its remedy */
	GPtrArray *rules;   /* the names of their kinds, which are constants */
};

struct view {
	const char *host_name, *session_name; /* NULL for a URL that does not name one */
	const struct host *host;	      /* NULL for a URL */
	const struct health *health;	      /* NULL for a recording */
	const char *reader;		      /* the name of its source, once that is known */
	const struct names *names;
	const GArray *blind_spots; /* those that it has now; NULL for a URL */
	const char *boot;  /* tells it from another machine's session of the same names; or NULL */
	bool is_this_boot; /* it traces the kernel that schedwatch runs on */
	bool history_is_shared; /* its limit is a share of the total, being less than its own */
	const struct member *member; /* its links to guests and hosts; NULL for a URL */
};

static inline const struct view *view_of(const struct member *member)
{
	return member->view;
}

/* The key of the limit on memory that cuts the session's window short, or NULL if none does. */
const char *view_history_cut_by(const struct view *view);

/* HOST, or HOST@BOOT where that is needed. For g_free(). */
char *view_host_label(const char *host_name, const char *boot);
/* That of a vCPU, or of another thread in a guest's process; or NULL. */
const struct guest *view_guest_of(const struct view *view, const struct thread *thread);
/*
 * The user's name for it, else its host's, its UUID or pid-PID. NULL for NULL. The text lasts until
 * the next event or reload.
 */
const char *view_guest_name(const struct view *view, const struct guest *guest);
/* The host name that the user has given for its own session, or NULL. */
const char *view_guest_session(const struct view *view, const struct guest *guest);
/* As the linker or the user's event has it, or NULL. The text lasts until the next call. */
const char *view_function_symbol(const struct view *view, const struct callstack *stack,
				 const struct frame *frame);
/* That symbol, demangled; or NULL. For g_free(). */
char *view_function_name(const struct view *view, const struct callstack *stack,
			 const struct frame *frame);
/* That name, or else its address. For g_free(). */
char *view_function_label(const struct view *view, const struct callstack *stack,
			  const struct frame *frame);
