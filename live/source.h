/*
 * A source: whatever turns one session into ordered events on the loop, and never blocks it. That
 * may be a relay's viewer, a directory of traces, or a tracer that needs neither.
 */
#pragma once

#include "live/system/failure.h"
#include "providers/event.h"

#include <string.h>

#define HOST_NAME_SIZE 65
#define SESSION_NAME_SIZE 256
/* A source that decodes on the loop gives it back after this long, and one more batch. */
#define SOURCE_TURN_US 2000

/* A user's own function events, read beside lttng-ust's. Empty strings if there are none. */
struct call_events {
	char entry[256];
	char exit[256];
	char field[256]; /* an address or a text that names the function */
};

/* One boot of one machine, which is what a host is. All zeroes if it is not known. */
struct boot_id {
	uint8_t bytes[16];
};

static inline bool boot_is_known(const struct boot_id *boot)
{
	return memcmp(boot, &(struct boot_id){ 0 }, sizeof(*boot)) != 0;
}

/* Whether both are known, and not the same. */
static inline bool boots_differ(const struct boot_id *a, const struct boot_id *b)
{
	return boot_is_known(a) && boot_is_known(b) && memcmp(a, b, sizeof(*a)) != 0;
}

/* What a source knows of one of its traces. */
struct trace_info {
	uint8_t uuid[16]; /* zeroes if it has none */
	struct boot_id boot;
	bool user_space;
	bool inventory;	       /* of the host, beside its kernel trace. Not `user_space` */
	event_set event_kinds; /* that it can produce */
	bool repeats;	       /* some kind is in more than one channel */
	struct stoppers stoppers;
	char product_uuid[40]; /* as the machine gives it; may be empty */
	char channel[64];      /* the name of one of its channels, for remedies; may be empty */
};

static inline bool trace_is_kernel(const struct trace_info *trace)
{
	return !trace->user_space && !trace->inventory;
}

enum source_end {
	SOURCE_FINISHED, /* the session is over, and all of it was delivered */
	SOURCE_BUSY,	 /* somebody else is reading it, and only one may */
	SOURCE_REFUSED,	 /* this kind of source cannot read it: trying again is no use */
	SOURCE_BROKEN,	 /* anything else: a peer went away, a child died, a file is damaged */
};

/* Called from the loop, never from a source_*() function. Only `ended` may close the source. */
struct source_sink {
	/* Live: whatever is traced from now on is seen. */
	void (*attached)(void *context);
	/* Before a trace's first event, and again whenever its event kinds grow. */
	void (*described)(void *context, const struct trace_info *trace);
	/*
	 * Times never decrease, and the last event carries the newest time that is known to be
	 * complete. A live source delivers whenever that time has moved, and not otherwise.
	 */
	void (*delivered)(void *context, const struct event_batch *batch);
	/* Live: everything that can be had for now has been delivered. */
	void (*caught_up)(void *context);
	/* A line for the log. A warning is something the operator should act on. */
	void (*noted)(void *context, bool warning, const char *message);
	/* The last call, unless it is resumed. `failure` is NULL for SOURCE_FINISHED. */
	void (*ended)(void *context, enum source_end end, const struct failure *failure);
	void *context;

	/* Only some live sources call these, and any may be NULL. */

	/* It has no stream just now, and so nothing to tell the time by. */
	void (*vacant)(void *context);
	/* Data up to the trace time `newest` is there to be had by now. */
	void (*sighted)(void *context, int64_t newest);
	/* One of the parts that it was given turns out to be another boot's, and is let go. */
	void (*disowned)(void *context, uint64_t part, const struct boot_id *boot);
	/* Before its first batch: up to that trace time, it delivers what was past when it came. */
	void (*rewound)(void *context, int64_t until);

	bool folds_wakings; /* a wake-up may come with a `waking_lead`, which saves an event */
};

/* The first member of each kind of source. Opening one cannot fail, other than through `ended`. */
struct source {
	const struct source_operations *operations;
	const char *name; /* of what decodes it, as records give it; a constant string */
	bool unsupported; /* it ended on a format that another kind of source may be able to read */
	bool resumable;	  /* it ended, but has kept its place for source_resume() */
};

/* Each is the source_*() function of the same name. A live source needs only `close`. */
struct source_operations {
	void (*pause)(struct source *source, bool paused);
	double (*progress)(const struct source *source);
	void (*close)(struct source *source);
	void (*resume)(struct source *source);
	double (*round_trip)(const struct source *source);
};

/* Holds back further batches, if it can. May be called from `delivered`. */
static inline void source_pause(struct source *source, bool paused)
{
	if (source && source->operations->pause)
		source->operations->pause(source, paused);
}

/* The part of a recording that has been read, from 0 to 1. */
static inline double source_progress(const struct source *source)
{
	return source && source->operations->progress ? source->operations->progress(source) : 0;
}

/* How far away what it reads is, in seconds, if that is what holds it up; otherwise 0. */
static inline double source_round_trip(const struct source *source)
{
	return source && source->operations->round_trip ? source->operations->round_trip(source)
							: 0;
}

/* Has a resumable source go on where it stopped. What it cannot get any more is a loss. */
static inline void source_resume(struct source *source)
{
	source->operations->resume(source);
}

/* Returns at once, whatever a peer or a child is doing. Accepts NULL. */
static inline void source_close(struct source *source)
{
	if (source)
		source->operations->close(source);
}
