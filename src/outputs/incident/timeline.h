/* The seconds around one alert, or a range, copied out of the history so that another thread can
 * draw them. */
#pragma once

#include "src/alerts/record.h"

/* What a slice means to the reader. A picture stacks them in this order, from the bottom. */
enum role {
	ROLE_WAITING, /* the victim */
	ROLE_CULPRIT,
	ROLE_LESSER_CULPRIT, /* any culprit but the first */
	ROLE_RUNNING,	     /* the victim */
	ROLE_WAITED_ON,	     /* running, for the victim that sleeps meanwhile */
	ROLE_OTHER,
	ROLE_OTHER_WAITING,
	ROLE_SLOW_CALL,
	ROLE_CALL,
	ROLE_RATE,
	ROLE_SOFTIRQ,
	ROLE_HARD_INTERRUPT,
	ROLE_ASLEEP_ON, /* something that is known */
	ROLE_UNKNOWN,
	ROLE_REST, /* idle, or asleep */
	ROLE_COUNT,
};

struct slice_label {
	const char *text;
	enum role role;
	int32_t tid; /* of a thread on a CPU; otherwise ID_UNKNOWN */
};

struct slice {
	int64_t from, to;
	uint32_t rate;	/* switches a second, under ROLE_RATE */
	uint16_t label; /* an index into the timeline's */
	bool sampled;	/* it stands for finer slices, one of which it was */
};

enum track_kind {
	TRACK_RATE,
	TRACK_THREAD,
	TRACK_CALLS, /* one level of a stack */
	TRACK_CPU,
	TRACK_LOSS,
	TRACK_INTERRUPTS, /* of a CPU */
};

struct track {
	enum track_kind kind;
	int32_t id;	  /* a thread's or a CPU's; ID_UNKNOWN for the whole host */
	const char *name; /* NULL for a level that is inside the track before it */
	const char *note;
	double threshold; /* of a rate, or 0 */
	GArray *slices;	  /* in time order, and none overlap */
};

struct period {
	int64_t from, to;
};

/* Texts are printable UTF-8, and live in `texts`. */
struct timeline {
	const char *host, *session, *rule, *id, *summary;
	const char *footnote; /* what was left out, or NULL */
	bool critical;
	int64_t fired; /* 0 for a range, which has no `rule` and no `id` either */
	struct period whole;
	struct period detail; /* worth showing enlarged; empty if nothing is */
	GArray *tracks, *labels;
	size_t slice_count; /* as it was captured */
	GStringChunk *texts;
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/* A printable copy of at most `limit` characters, which lasts as long as the timeline. */
const char *timeline_text(struct timeline *timeline, const char *text, size_t limit);

/* Adds an empty track, which may move when the next is added. */
struct track *timeline_add_track(struct timeline *timeline, enum track_kind kind, int32_t id,
				 const char *name, const char *note);
uint16_t timeline_add_label(struct timeline *timeline, const char *text, enum role role,
			    int32_t tid);

/* Replaces the slices by `count` samples of them. */
void track_resample(struct track *track, struct period whole, size_t count);

/* Cuts calls at the edges of their callers, which sampling may have moved. */
void timeline_nest(struct timeline *timeline);

/* Appends a slice that is not empty. A sample prolongs an equal one that it follows. */
void track_append(struct track *track, struct slice slice);

/* The `index`th of `count` equal parts. */
struct period period_part(struct period period, size_t index, size_t count);

static inline int64_t period_length(struct period period)
{
	return period.to - period.from;
}

static inline struct track *timeline_track(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->tracks, struct track, index);
}

static inline const struct slice *track_slice(const struct track *track, guint index)
{
	return &g_array_index(track->slices, struct slice, index);
}

static inline const struct slice_label *timeline_label(const struct timeline *timeline,
						       const struct slice *slice)
{
	return &g_array_index(timeline->labels, struct slice_label, slice->label);
}
