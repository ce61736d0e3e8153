#include "live/system/worker.h"

#include <glib.h>
#include <signal.h>

/* Shared by the loop and the thread; the last to let go frees it. */
struct worker {
	struct ev_loop *loop;
	ev_async wake;
	size_t backlog; /* the loop's alone */
	GAsyncQueue *waiting, *finished;
	bool closed; /* set under the lock of `finished` */
};

static void release_job(gpointer data)
{
	struct job *job = data;

	if (job->release)
		job->release(job);
	else
		g_free(job);
}

static void clear(gpointer data)
{
	struct worker *worker = data;

	g_async_queue_unref(worker->waiting);
	g_async_queue_unref(worker->finished);
}

/* A job with nothing to run ends the thread. */
static gpointer work(gpointer data)
{
	struct worker *worker = data;
	struct job *job;

	while ((job = g_async_queue_pop(worker->waiting))->run) {
		job->run(job);
		g_async_queue_lock(worker->finished);
		g_async_queue_push_unlocked(worker->finished, job);
		if (!worker->closed)
			ev_async_send(worker->loop, &worker->wake);
		g_async_queue_unlock(worker->finished);
	}
	g_free(job);
	g_atomic_rc_box_release_full(worker, clear);
	return NULL;
}

/* NULL if no job has ended by the deadline, which is in monotonic microseconds. */
static struct job *take_finished(struct worker *worker, gint64 deadline)
{
	const gint64 left = deadline - g_get_monotonic_time();

	return left > 0 ? g_async_queue_timeout_pop(worker->finished, (guint64) left)
			: g_async_queue_try_pop(worker->finished);
}

void worker_wait(struct worker *worker, size_t backlog, int64_t patience_ns)
{
	const gint64 deadline = g_get_monotonic_time() + patience_ns / 1000;
	struct job *job;

	/* `done` may close the worker. */
	g_atomic_rc_box_acquire(worker);
	while (!worker->closed && worker->backlog > backlog &&
	       (job = take_finished(worker, deadline))) {
		worker->backlog--;
		job->done(job);
		release_job(job);
	}
	g_atomic_rc_box_release_full(worker, clear);
}

static void on_wake(struct ev_loop *loop, ev_async *wake, int events)
{
	(void) loop, (void) events;
	worker_wait(wake->data, 0, 0);
}

struct worker *worker_open(struct ev_loop *loop, const char *name, struct failure *failure)
{
	struct worker *worker = g_atomic_rc_box_new0(struct worker);
	g_autoptr(GError) error = NULL;
	sigset_t all, before;

	worker->loop = loop;
	worker->waiting = g_async_queue_new_full(release_job);
	worker->finished = g_async_queue_new_full(release_job);
	ev_async_init(&worker->wake, on_wake);
	worker->wake.data = worker;
	ev_async_start(loop, &worker->wake);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	g_autoptr(GThread) thread =
		g_thread_try_new(name, work, g_atomic_rc_box_acquire(worker), &error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (thread)
		return worker;
	failure_set(failure, "%s; raise the limit on tasks", error->message);
	g_atomic_rc_box_release(worker);
	worker_close(worker);
	return NULL;
}

void worker_close(struct worker *worker)
{
	if (!worker)
		return;
	g_async_queue_lock(worker->finished);
	worker->closed = true;
	g_async_queue_unlock(worker->finished);
	g_async_queue_push_front(worker->waiting, g_new0(struct job, 1));
	ev_async_stop(worker->loop, &worker->wake);
	g_atomic_rc_box_release_full(worker, clear);
}

void worker_submit(struct worker *worker, struct job *job)
{
	worker->backlog++;
	g_async_queue_push(worker->waiting, job);
}

size_t worker_backlog(const struct worker *worker)
{
	return worker ? worker->backlog : 0;
}
