/*
 * The fast path. Nearly every event has a short header and a fixed size, and its plan comes down
 * to copying a few words from known byte offsets.
 */
#pragma once

#include "live/ctf/bits.h"
#include "live/ctf/plan.h"
#include "providers/seldom.h"

#define NOT_FLAT UINT32_MAX
/* Every prev_state that current kernels report is below this. */
#define FLAT_STATE_COUNT 257

/* The short form of an event header: an id, then the low bits of the time, in one load. */
struct header_form {
	unsigned id_bits, time_bits;
};

/* LTTng has these two, and takes the second for a channel with many kinds of event. */
#define COMPACT_HEADER ((struct header_form){ 5, 27 })
#define LARGE_HEADER ((struct header_form){ 16, 32 })

struct flat_header {
	uint64_t id_count; /* ids from here on use a longer form; 0 if there is no short one */
	bool large;
};

struct flat_copy {
	uint16_t from; /* bytes after the header */
	uint16_t to;   /* bytes into struct event */
};

/* Every tracer writes a thread's name, its id and its priority one after another. */
#define FLAT_TID_AT sizeof(struct comm)
#define FLAT_PRIORITY_AT (FLAT_TID_AT + sizeof(int32_t))

/* Nearly every event is one of the first two, so each has code of its own. */
enum __attribute__((packed)) flat_shape {
	FLAT_SWITCH, /* two such threads, a state that is not last, and maybe the first's process */
	FLAT_WAKEUP, /* such a name and id, and a target CPU; so a waking or a migration too */
	FLAT_OTHER,
	FLAT_UNUSED,
};

/* What it takes to get to the next event. That is kept apart, where one load reaches it. */
struct flat_stride {
	uint32_t size; /* bytes after the header, or NOT_FLAT */
	enum flat_shape shape;
};

struct flat_event {
	uint8_t word_count, comm_count;
	uint8_t priority_count; /* 0, or the 2 of a switch */
	uint8_t state_size;	/* 0, 4 or 8 */
	uint16_t state_from;
	uint16_t extra_from; /* a wake-up's target CPU, or a switch's process */
	int32_t no_extra;    /* ID_UNKNOWN, which has every bit set, if there is none; or else 0 */
	uint64_t state_mask;
	struct flat_copy comms[2];
	uint16_t priorities[2]; /* where those of `prev` and `next` are */
	struct flat_copy words[2 * BINDING_FIELD_LIMIT];
	uint8_t reasons[FLAT_STATE_COUNT]; /* enum switch_reason, by prev_state */
};

void flat_header_init(struct flat_header *flat, const struct plan_step *plan);
/* `binding` is NULL for an event of no use. */
struct flat_stride flat_event_init(struct flat_event *flat, const struct plan_step *plan,
				   const struct binding *binding);

static inline void flat_store_state(const struct flat_event *flat, const struct binding *binding,
				    uint64_t state, struct event *event)
{
	event->sched_switch.reason = SELDOM(state >= FLAT_STATE_COUNT)
					     ? binding_switch_reason(binding->encoding, state)
					     : (enum switch_reason) flat->reasons[state];
}

/* Of a FLAT_WAKEUP whose fields are at `source`. */
static inline int32_t flat_woken_tid(const struct flat_event *flat, const uint8_t *source)
{
	return (int32_t) load_le32(source + flat->comms[0].from + FLAT_TID_AT);
}

/* Each of these makes an event of the fields at `source`, but for its time and CPU. */

static inline void flat_store_switch(const struct flat_event *flat, const struct binding *binding,
				     const uint8_t *source, struct event *restrict event)
{
	const size_t prev = flat->comms[0].from, next = flat->comms[1].from;

	*event = binding->blank;
	memcpy(&event->sched_switch.prev_comm, source + prev, sizeof(struct comm));
	event->sched_switch.prev_tid = (int32_t) load_le32(source + prev + FLAT_TID_AT);
	event->sched_switch.prev_priority =
		source[prev + FLAT_PRIORITY_AT] + binding->priority_bias;
	memcpy(&event->sched_switch.next_comm, source + next, sizeof(struct comm));
	event->sched_switch.next_tid = (int32_t) load_le32(source + next + FLAT_TID_AT);
	event->sched_switch.next_priority =
		source[next + FLAT_PRIORITY_AT] + binding->priority_bias;
	event->sched_switch.prev_pid =
		(int32_t) load_le32(source + flat->extra_from) | flat->no_extra;
	flat_store_state(flat, binding, load_le64(source + flat->state_from) & flat->state_mask,
			 event);
}

static inline void flat_store_wakeup(const struct flat_event *flat, const struct binding *binding,
				     const uint8_t *source, struct event *restrict event)
{
	*event = binding->blank;
	memcpy(&event->task.comm, source + flat->comms[0].from, sizeof(struct comm));
	event->task.tid = flat_woken_tid(flat, source);
	event->task.target_cpu = (int32_t) load_le32(source + flat->extra_from);
}

void flat_store_other(const struct flat_event *flat, const struct binding *binding,
		      const uint8_t *source, struct event *restrict event);
