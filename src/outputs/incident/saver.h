/* Formats and writes timelines in a thread of its own, in the order given. */
#ifndef SRC_OUTPUTS_INCIDENT_SAVER_H
#define SRC_OUTPUTS_INCIDENT_SAVER_H

#include "src/outputs/incident/timeline.h"

/* The queue is full once it holds this many timelines, or this many slices of 24 bytes. */
#define SAVER_JOB_LIMIT 256
#define SAVER_SLICE_LIMIT (1 << 20)

struct save {
	struct timeline *timeline;
	char *stem;
	size_t count_limit, size_limit;
	bool again; /* it replaces an earlier save */
};

struct saver;

struct saver *saver_open(void);

/* Returns at once, dropping what is queued. A write that is stuck ends with the process. */
void saver_close(struct saver *saver);

/* Whether the queue has room. With `wait`, it blocks until it has. */
bool saver_has_room(struct saver *saver, bool wait);

/* Takes the timeline and the stem over. */
void saver_put(struct saver *saver, struct save save);

/* Blocks until the queue is empty. */
void saver_wait(struct saver *saver);

size_t saver_backlog(struct saver *saver);

/*
 * Returns the errno of the last save that failed since the previous call, or 0, and adds the
 * incidents that were left without a file to `*lost`.
 */
int saver_take_failures(struct saver *saver, uint64_t *lost);

#endif
