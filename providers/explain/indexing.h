/*
 * When a CPU gets a crowd: once walking the same tenures has cost several times as much. It lasts
 * until the tick ends. Between ticks there are none, but within indexing_visit().
 */
#pragma once

#include "providers/explain/crowd.h"
#include "providers/provider.h"

/* Its state is the struct model. */
extern const struct provider indexing_provider;

/* Call it after walking that many of the CPU's tenures from `from` on. */
void indexing_note_walk(struct model *model, struct cpu *cpu, const struct crowd_lens *lens,
			int64_t from, size_t tenures);
/* One that reaches back to `from`, or NULL. `cpu` may be NULL. */
struct crowd *indexing_find(const struct cpu *cpu, const struct crowd_lens *lens, int64_t from);
/* crowd_collect() on each of the CPU's. */
void indexing_collect(const struct cpu *cpu,
		      void (*pay)(void *context, const struct crowd_share *share), void *context);

/*
 * For a question about many waiters, between ticks. Calls `visit` for each part of (from, to] in
 * turn, and lets that have crowds as a tick does. Its walks have to keep within the part.
 */
void indexing_visit(struct model *model, int64_t from, int64_t to,
		    void (*visit)(void *context, int64_t from, int64_t to), void *context);
