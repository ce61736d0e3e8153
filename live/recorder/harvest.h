/*
 * Makes one stream of events, in order, out of every CPU's rings. It only reads and writes their
 * memory, so no CPU is ever interrupted for it. Times here are CLOCK_MONOTONIC's, in ns.
 */
#pragma once

#include "live/recorder/ring.h"
#include "providers/event.h"

#include <glib.h>

/*
 * A record is stamped a moment before it can be read. One that is later still than this is moved
 * up to the present, which does no harm: nothing that it caused can have been recorded before it.
 */
#define HARVEST_SETTLING_NS NS_PER_MS
/* Added events that may wait for their turn. */
#define HARVEST_QUEUE_LIMIT 262144

struct harvest;

/* `cpus` is borrowed. What is older than `start` is left out. Events get `clock_offset` added. */
struct harvest *harvest_new(const struct cpu_rings *cpus, size_t cpu_count, int64_t start,
			    int64_t clock_offset);
void harvest_free(struct harvest *harvest);

/*
 * Lets harvest_next() go on to just before `now`. Call it only when that has run dry. Returns the
 * part of the fullest ring that is in use, from 0 to 1.
 */
double harvest_advance(struct harvest *harvest, int64_t now);

/* False when it has run dry. The batch lasts until the next call, and may be empty. */
bool harvest_next(struct harvest *harvest, struct event_batch *batch);

/* The end of the latest loss, or 0. */
int64_t harvest_lost_until(const struct harvest *harvest);

/* Takes the records of a dump of all threads, in place of what is left of an earlier one. */
void harvest_add_dump(struct harvest *harvest, GBytes *records);

/* Copies events, to happen at `now`. False if they are beyond the limit, and so are left out. */
bool harvest_add_events(struct harvest *harvest, const struct event_batch *batch, int64_t now);
