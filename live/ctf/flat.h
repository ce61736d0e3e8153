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

struct flat_event {
	uint32_t size; /* bytes after the header, or NOT_FLAT */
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

/* Stores the bound fields of the `flat->size` bytes at `source`. */
static inline void flat_event_store(const struct flat_event *flat, const struct binding *binding,
				    const uint8_t *source, struct event *restrict event)
{
	char *target = (char *) event;

	for (size_t i = 0; i < flat->comm_count; i++)
		flat_copy_comm(target + flat->comms[i].to, source + flat->comms[i].from);
	for (size_t i = 0; i < flat->word_count; i++)
		memcpy(target + flat->words[i].to, source + flat->words[i].from, 4);
	if (flat->state_size) {
		const uint64_t state = flat->state_size == 8 ? load_le64(source + flat->state_from)
							     : load_le32(source + flat->state_from);

		event->sched_switch.reason =
			state < FLAT_STATE_COUNT ? (enum switch_reason) flat->reasons[state]
						 : binding_switch_reason(binding->encoding, state);
		if (flat->priority_count) {
			event->sched_switch.prev_priority =
				source[flat->priorities[0]] + binding->priority_bias;
			event->sched_switch.next_priority =
				source[flat->priorities[1]] + binding->priority_bias;
		}
	}
}
