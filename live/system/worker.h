/* The one way to run a blocking job off the loop: a thread that does its jobs in order. */
#pragma once

#include "live/system/failure.h"

#include <ev.h>
#include <stddef.h>
#include <stdint.h>

#define WORKER_WAIT_FOREVER INT64_MAX

/* The first member of a job's own struct, which belongs to the worker from when it is submitted. */
struct job {
	/* On the worker's thread. It may outlast the submitter, so it touches only the job. */
	void (*run)(struct job *job);
	/* Afterwards on the loop, unless the worker was closed first. May close the worker. */
	void (*done)(struct job *job);
	/* Frees the job, on either thread, whether or not it has run. NULL for g_free(). */
	void (*release)(struct job *job);
};

struct worker;

/* The thread takes no signals. NULL if it cannot be started. */
struct worker *worker_open(struct ev_loop *loop, const char *name, struct failure *failure);
/* Returns at once, and drops the jobs. One that is stuck ends with the process. Accepts NULL. */
void worker_close(struct worker *worker);

/* The queue has no limit of its own: hold worker_backlog() to one. */
void worker_submit(struct worker *worker, struct job *job);
/* The jobs whose `done` has yet to be called. Accepts NULL. */
size_t worker_backlog(const struct worker *worker);
/* Blocks, calling `done` as jobs end, until the backlog is down to that or the time is up. */
void worker_wait(struct worker *worker, size_t backlog, int64_t patience_ns);
