#include "live/recorder/streamer.h"

#include "live/recorder/recorder.h"

#include <glib.h>

struct streamer {
	struct ev_loop *loop;
	unsigned topics;
	struct publisher_options options;
	struct streamer_sink sink;
	struct source *recorder;     /* NULL between two */
	struct publisher *publisher; /* NULL until that has said what it records */
	ev_timer retry;
};

static void on_forgot(void *context)
{
	const struct streamer *self = context;

	recorder_repeat(self->recorder);
}

static void on_ready(void *context, const char *host)
{
	const struct streamer *self = context;

	recorder_repeat(self->recorder);
	self->sink.ready(self->sink.context, host);
}

static void on_relay_failed(void *context, const struct failure *failure)
{
	const struct streamer *self = context;

	self->sink.failed(self->sink.context, publisher_needs_operator(self->publisher), failure);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct streamer *self = context;

	self->sink.noted(self->sink.context, warning, message);
}

static void end_session(struct streamer *self)
{
	if (self->publisher)
		self->options.earlier = publisher_traces(self->publisher);
	g_clear_pointer(&self->publisher, publisher_close);
}

/* A session declares its kinds and its clock once, so new ones take a new session. */
static void on_described(void *context, const struct trace_info *trace)
{
	struct streamer *self = context;
	const struct recorder_setting setting = recorder_setting(self->recorder);
	const struct publisher_sink sink = { on_ready, on_relay_failed, on_noted, on_forgot, self };

	self->options.event_kinds = trace->event_kinds;
	self->options.cpu_count = setting.cpu_count;
	self->options.clock_offset = setting.clock_offset;
	end_session(self);
	self->publisher = publisher_open(self->loop, &self->options, &sink);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	const struct streamer *self = context;

	publisher_write(self->publisher, batch);
}

static void ignore(void *context)
{
	(void) context;
}

static void stop(struct streamer *self)
{
	source_close(g_steal_pointer(&self->recorder));
	end_session(self);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct streamer *self = context;

	if (failure)
		self->sink.failed(self->sink.context, true, failure);
	stop(self);
	ev_timer_set(&self->retry, end == SOURCE_FINISHED ? 0 : RECORDER_RETRY_S, 0);
	ev_timer_start(self->loop, &self->retry);
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct streamer *self = timer->data;
	const struct source_sink sink = { ignore,   on_described, on_delivered,	  ignore,
					  on_noted, on_ended,	  .context = self };

	(void) events;
	self->recorder = recorder_open(loop, self->topics, &sink);
}

struct streamer *streamer_open(struct ev_loop *loop, unsigned topics,
			       const struct publisher_options *destination,
			       const struct streamer_sink *sink)
{
	struct streamer *self = g_new(struct streamer, 1);

	*self = (struct streamer){ loop, topics, *destination, .sink = *sink };
	ev_timer_init(&self->retry, on_retry, 0, 0);
	self->retry.data = self;
	ev_timer_start(loop, &self->retry);
	return self;
}

void streamer_close(struct streamer *streamer)
{
	if (!streamer)
		return;
	ev_timer_stop(streamer->loop, &streamer->retry);
	stop(streamer);
	g_free(streamer);
}
