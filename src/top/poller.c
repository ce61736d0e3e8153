#include "src/top/poller.h"

#include "src/query/socket.h"

#include <signal.h>

/* Shared by its owner and its thread; the last to let go frees it. */
struct poller {
	char *path;
	json_t *request;
	gint64 interval_us;
	GMutex lock; /* guards what follows */
	GCond changed;
	struct poller_news news;
	bool has_news, closed;
	gint64 asked_at; /* 0 between questions */
};

static void clear(gpointer data)
{
	struct poller *poller = data;

	g_free(poller->path);
	json_decref(poller->request);
	json_decref(poller->news.answer);
	g_mutex_clear(&poller->lock);
	g_cond_clear(&poller->changed);
}

static gpointer run(gpointer data)
{
	struct poller *poller = data;
	sigset_t signals;

	/* The handlers that curses installs are only safe in the thread that draws. */
	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	g_mutex_lock(&poller->lock);
	while (!poller->closed) {
		struct poller_news news = { 0 };

		poller->asked_at = g_get_monotonic_time();
		g_mutex_unlock(&poller->lock);
		news.answer = socket_ask(poller->path, poller->request, &news.failure);
		g_mutex_lock(&poller->lock);
		json_decref(poller->news.answer);
		poller->news = news;
		poller->has_news = true;
		poller->asked_at = 0;
		g_cond_broadcast(&poller->changed);

		const gint64 next = g_get_monotonic_time() + poller->interval_us;

		while (!poller->closed && g_cond_wait_until(&poller->changed, &poller->lock, next))
			continue;
	}
	g_mutex_unlock(&poller->lock);
	g_atomic_rc_box_release_full(poller, clear);
	return NULL;
}

struct poller *poller_open(const char *path, const json_t *request, int64_t interval_ns)
{
	struct poller *poller = g_atomic_rc_box_new0(struct poller);

	poller->path = g_strdup(path);
	poller->request = json_deep_copy(request);
	poller->interval_us = interval_ns / 1000;
	g_mutex_init(&poller->lock);
	g_cond_init(&poller->changed);
	g_thread_unref(g_thread_new("poller", run, g_atomic_rc_box_acquire(poller)));
	return poller;
}

void poller_close(struct poller *poller)
{
	if (!poller)
		return;
	g_mutex_lock(&poller->lock);
	poller->closed = true;
	g_cond_broadcast(&poller->changed);
	g_mutex_unlock(&poller->lock);
	g_atomic_rc_box_release_full(poller, clear);
}

bool poller_take(struct poller *poller, int64_t wait_ns, struct poller_news *news)
{
	const gint64 deadline = g_get_monotonic_time() + wait_ns / 1000;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&poller->lock);

	while (!poller->has_news)
		if (!wait_ns || !g_cond_wait_until(&poller->changed, &poller->lock, deadline))
			return false;
	*news = poller->news;
	poller->news.answer = NULL;
	poller->has_news = false;
	return true;
}

int64_t poller_waited_ns(struct poller *poller)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&poller->lock);

	return poller->asked_at ? (g_get_monotonic_time() - poller->asked_at) * 1000 : 0;
}
