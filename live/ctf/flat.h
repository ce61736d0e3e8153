/*
 * The fast path. Nearly every event has a short header and a fixed size, and its plan comes down
 * to copying a few words from known byte offsets.
 */
#pragma once

#include "live/ctf/bits.h"
#include "live/ctf/plan.h"

#define NOT_FLAT UINT32_MAX
/* Every prev_state that current kernels report is below this. */
#define FLAT_STATE_COUNT 257

/* The short form of an event header: an id, then the low bits of the time, in one load. */
struct flat_header {
	uint64_t id_count; /* ids from here on use another form; 0 if there is no short one */
	uint64_t id_mask, time_mask;
	uint32_t time_shift;
	uint32_t size; /* bytes */
};

struct flat_copy {
	uint16_t from; /* bytes after the header */
	uint16_t to;   /* bytes into struct event */
};

/* Nearly every event is one of the first two, so each has code of its own. */
enum __attribute__((packed)) flat_shape {
	FLAT_SWITCH, /* both names and ids, in that order, their priorities and a 64-bit state */
	FLAT_WAKEUP, /* a task's name, id and target CPU */
	FLAT_OTHER,
	FLAT_UNUSED,
};

struct flat_event {
	uint32_t size; /* bytes after the header, or NOT_FLAT */
	enum flat_shape shape;
	uint8_t word_count, comm_count;
	uint8_t priority_count; /* 0, or the 2 of a switch */
	uint8_t state_size;	/* 0, 4 or 8 */
	uint16_t state_from;
	struct flat_copy comms[2];
	uint16_t priorities[2]; /* where those of `prev` and `next` are */
	struct flat_copy words[2 * BINDING_FIELD_LIMIT];
	uint8_t reasons[FLAT_STATE_COUNT]; /* enum switch_reason, by prev_state */
};

void flat_header_init(struct flat_header *flat, const struct plan_step *plan);
/* `binding` is NULL for an event of no use. */
void flat_event_init(struct flat_event *flat, const struct plan_step *plan,
		     const struct binding *binding);

typedef uint8_t comm_bytes __attribute__((vector_size(sizeof(struct comm))));
typedef uint64_t comm_halves __attribute__((vector_size(sizeof(struct comm))));

/* Copies 16 bytes, with zeroes from the first zero on. It has no branch to mispredict. */
static inline void flat_copy_comm(char *target, const uint8_t *source)
{
	comm_bytes bytes;

	memcpy(&bytes, source, sizeof(bytes));

	const comm_halves zeroes = (comm_halves) (bytes == 0);
	/* In each half, all the bits below its first zero byte: the top one only if it has none. */
	const comm_halves kept = (zeroes - 1) & ~zeroes;
	const comm_halves unended = -(kept >> 63);

	bytes &= (comm_bytes) (kept & (comm_halves){ UINT64_MAX, unended[0] });
	memcpy(target, &bytes, sizeof(bytes));
}

static inline void flat_store_state(const struct flat_event *flat, const struct binding *binding,
				    uint64_t state, struct event *event)
{
	event->sched_switch.reason = G_LIKELY(state < FLAT_STATE_COUNT)
					     ? (enum switch_reason) flat->reasons[state]
					     : binding_switch_reason(binding->encoding, state);
}

static inline void flat_store_priorities(const struct flat_event *flat,
					 const struct binding *binding, const uint8_t *source,
					 struct event *restrict event)
{
	event->sched_switch.prev_priority = source[flat->priorities[0]] + binding->priority_bias;
	event->sched_switch.next_priority = source[flat->priorities[1]] + binding->priority_bias;
}

/* Each of these stores the bound fields of the `flat->size` bytes at `source`, over the blank. */

static inline void flat_store_switch(const struct flat_event *flat, const struct binding *binding,
				     const uint8_t *source, struct event *restrict event)
{
	flat_copy_comm(event->sched_switch.prev_comm.text, source + flat->comms[0].from);
	flat_copy_comm(event->sched_switch.next_comm.text, source + flat->comms[1].from);
	event->sched_switch.prev_tid = (int32_t) load_le32(source + flat->words[0].from);
	event->sched_switch.next_tid = (int32_t) load_le32(source + flat->words[1].from);
	flat_store_priorities(flat, binding, source, event);
	flat_store_state(flat, binding, load_le64(source + flat->state_from), event);
}

static inline void flat_store_wakeup(const struct flat_event *flat, const uint8_t *source,
				     struct event *restrict event)
{
	flat_copy_comm(event->task.comm.text, source + flat->comms[0].from);
	event->task.tid = (int32_t) load_le32(source + flat->words[0].from);
	event->task.target_cpu = (int32_t) load_le32(source + flat->words[1].from);
}

void flat_store_other(const struct flat_event *flat, const struct binding *binding,
		      const uint8_t *source, struct event *restrict event);
