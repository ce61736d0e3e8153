/*
 * Makes a live session on a relay out of events, and makes it again whenever it is lost. Nothing
 * here blocks: what a slow or absent relay cannot take is dropped, counted and told as a loss.
 */
#pragma once

#include "live/relay/url.h"

#include <ev.h>

struct publisher_options {
	struct relay_address control;
	uint16_t data_port;
	char session[SESSION_NAME_SIZE];
	uint32_t live_timer_us; /* how often the relay is sent what there is; 0 for 100 ms */
	uint64_t disk_limit;	/* bytes that the session may take on the relay; or 0 */
	bool is_private;	/* then 0 is a small ring, and otherwise 1 GiB */
	/* Those to declare, and so what readers expect. Events of other kinds are left out. */
	event_set event_kinds;
	/*
	 * One more than the highest number that a CPU can ever have. With 0, the session has only
	 * DOMAIN_HOST events, and readers take it as part of the LTTng session of the same name.
	 */
	uint32_t cpu_count;
	int64_t clock_offset; /* ns that were added to CLOCK_MONOTONIC to make events' times */

	/* Each of these may be zeroed. */
	char host[HOST_NAME_SIZE]; /* in place of this machine's name */
	struct boot_id boot;	   /* and of its boot */
	int64_t created;  /* in s since the epoch: of the LTTng session whose folder it shares */
	unsigned earlier; /* traces that its predecessors have begun in that folder */
};

/* Called from the loop, never from a publisher_*() function. None may close the publisher. */
struct publisher_sink {
	/*
	 * The session exists, or exists again, under this host name. It starts empty, so this is
	 * the time to write a whole inventory and the threads' states.
	 */
	void (*ready)(void *context, const char *host);
	/* Each failed attempt, or the loss of the relay. The publisher tries again within 5 s. */
	void (*failed)(void *context, const struct failure *failure);
	void (*noted)(void *context, bool warning, const char *message);
	/* May be NULL. Events were dropped, and flow again: write the same as after `ready`. */
	void (*forgot)(void *context);
	void *context;
};

struct publisher;

/* Cannot fail, other than through `failed`. */
struct publisher *publisher_open(struct ev_loop *loop, const struct publisher_options *options,
				 const struct publisher_sink *sink);

/*
 * Takes a batch as a source delivers it: in time order, with the last event's time complete. Call
 * it in each live timer, if only with an EVENT_TIME, since viewers' time moves no further.
 * An EVENT_LOSS on a CPU, or on ID_UNKNOWN for all, reaches readers as events discarded there.
 */
void publisher_write(struct publisher *publisher, const struct event_batch *batch);
/* The same, but leaves the sending to the next publisher_write(), and so keeps to its beat. */
void publisher_hold(struct publisher *publisher, const struct event_batch *batch);

/* Whether the latest failure is one that only the operator can mend: a disk limit too small. */
bool publisher_needs_operator(const struct publisher *publisher);

/* The `earlier` of its successor. */
unsigned publisher_traces(const struct publisher *publisher);

/* How many events have not reached the relay, and never will. */
uint64_t publisher_dropped(const struct publisher *publisher);

/* Whether its session has this id on the relay. Accepts NULL. */
bool publisher_is_listed_as(const struct publisher *publisher, uint64_t id);

/* Sends what is left and ends the session. Waits 0.7 s at most. Accepts NULL. */
void publisher_close(struct publisher *publisher);
/* Hangs up at once instead. Accepts NULL. */
void publisher_drop(struct publisher *publisher);
