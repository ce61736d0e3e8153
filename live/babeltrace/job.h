/* What the child that runs libbabeltrace2 is to read. It travels as the child's arguments. */
#ifndef LIVE_BABELTRACE_JOB_H
#define LIVE_BABELTRACE_JOB_H

#include "live/reader.h"

#define DAMAGE_REMEDY "the trace is damaged: the native reader skips bad packets (--reader native)"

struct job {
	struct call_events calls;
	/* A recording. Borrowed; NULL for a live session. */
	char *const *directories;
	size_t directory_count;
	/* A live session. Relays count ids up, so one above `session.id` is a successor's. */
	struct relay_address relay;
	struct relay_session session;
};

/* The child's whole argv, for g_strfreev(). */
char **job_to_arguments(const struct job *job);

/* The reverse. The job borrows from `argv`. */
bool job_from_arguments(struct job *job, int argc, char **argv);

struct outbox;

/* In the child. Each returns once all has been read, and ends the process on a failure. */
void job_read_recording(const struct job *job, struct outbox *outbox);
void job_read_live(const struct job *job, struct outbox *outbox);

#endif
