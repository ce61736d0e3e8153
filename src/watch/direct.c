#include "src/watch/direct.h"

#include "live/recorder/recorder.h"

struct direct {
	struct live_session live;
	unsigned topics;
	void (*failed)(void *context, const struct failure *failure);
	void *context;
	ev_timer retry;
	struct failure failure; /* the last recorder's */
};

static void on_attached(void *context)
{
	struct direct *self = context;

	live_session_wake(&self->live);
}

/* The recorder follows a loss with a dump by itself. */
static void on_events_lost(void *context)
{
	(void) context;
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct direct *self = context;

	ev_timer_set(&self->retry, end == SOURCE_FINISHED ? 0 : RECORDER_RETRY_S, 0);
	ev_timer_start(self->live.watch->runtime->loop, &self->retry);
	if (!failure)
		return;
	self->failure = *failure;
	self->live.health.problem = self->failure.message;
	self->live.health.flowing = false;
	self->failed(self->context, failure);
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct direct *self = timer->data;
	const struct source_sink sink = live_session_sink(&self->live);

	(void) events;
	self->live.source = recorder_open(loop, self->topics, &sink);
}

struct direct *direct_new(const struct watch *watch, const char *name, unsigned topics,
			  void (*failed)(void *context, const struct failure *failure),
			  void *context)
{
	struct direct *self = g_new(struct direct, 1);
	const struct live_owner owner = { on_attached, on_events_lost, NULL, on_ended, self };
	const char *host = g_get_host_name();

	*self = (struct direct){ .topics = topics, .failed = failed, .context = context };
	live_session_open(&self->live, watch, &owner, host, name,
			  g_strdup_printf(RECORDER_NAME "://%s/%s", host, name));
	ev_timer_init(&self->retry, on_retry, 0, 0);
	self->retry.data = self;
	ev_timer_start(watch->runtime->loop, &self->retry);
	return self;
}

void direct_free(struct direct *direct)
{
	if (!direct)
		return;
	ev_timer_stop(direct->live.watch->runtime->loop, &direct->retry);
	live_session_close(&direct->live);
	g_free(direct);
}

bool direct_has_started(const struct direct *direct)
{
	return direct->live.was_attached;
}

void direct_assess(struct direct *direct)
{
	live_session_assess(&direct->live);
}
