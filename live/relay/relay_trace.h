/* A trace on a relay, whose metadata comes in pieces, and from its beginning after each cut. */
#pragma once

#include "live/ctf/trace.h"

/* One of the relay's sessions. */
struct relay_domain {
	uint64_t id;
	int64_t period; /* its live timer, within bounds */
	bool from_start;
	bool attached, closed;
	bool has_inventory, has_others; /* among its traces */
	bool foreign; /* another boot's. It is detached, so its ids may be another viewer's */
	bool asking;
	bool detaching;	 /* to be attached again. Until then nothing may be asked of its streams */
	bool reattached; /* for errors that have not ceased since */
	bool announced;	 /* the relay has said that there are new streams */
	unsigned errors; /* in a row, when asked for them */
	int64_t due;
	size_t open_streams;
};

/* Tells one run of bytes from another. */
struct digest {
	uint64_t length, hash;
};

struct relay_trace {
	uint64_t id;
	struct relay_domain *domain;
	struct trace *trace;
	uint64_t metadata_id;
	bool has_metadata;
	struct digest taken; /* the metadata so far */
	struct digest sent;  /* on this connection; it is less only just after a cut */
	bool asking;
	bool whole;		/* the metadata so far does not stop short */
	bool gone;		/* the relay has dropped its metadata */
	int64_t due;		/* for asking again, while no stream's index would tell */
	int64_t overdue;	/* when packets have waited too long for metadata; or 0 */
	GHashTable *stream_ids; /* of those that have ended, too */
	size_t stream_count;
	bool replaced; /* by a later kernel trace, or foreign: no more of it is read */
	bool described;
	event_set described_kinds;
	bool described_repeats;
};

struct relay_trace *relay_trace_new(struct relay_domain *domain, uint64_t id,
				    const struct call_events *calls);
void relay_trace_free(struct relay_trace *self);

/*
 * Notes the next piece of metadata, which is empty if there is no more, and sets `known` to how
 * much of it was taken before a cut. False if it is not what was taken: a restarted relay reuses
 * every id.
 */
bool relay_trace_note_metadata(struct relay_trace *self, const uint8_t *bytes, size_t count,
			       size_t *known);

/* Whether it is whole, and declares anything new since the last call that said so. */
bool relay_trace_take_news(struct relay_trace *self);

/*
 * Sets `replaced` in whichever is the older of it and another kernel trace. A session has only
 * one, and what is left of an old one would pass for the new one's past.
 */
void relay_trace_mark_replaced(struct relay_trace *self, const GPtrArray *traces);
