#include "src/watch/live_session.h"

#include "src/util/log.h"

#define CAUGHT_UP_PROOF_NS (250 * NS_PER_MS)

static int64_t trace_time(const struct live_session *live)
{
	return live->session->host->model.now;
}

/* The same name now stands for another trace, and nothing known of the old one holds for it. */
static void start_over(struct live_session *live, const char *why)
{
	g_autofree char *host = g_strdup(live->session->host_name);
	g_autofree char *name = g_strdup(live->session->name);

	log_warning("%s: %s; starting afresh", live->health.url, why);
	session_end(live->session);
	live->session = session_begin(live->watch->analysis, host, name, &live->health);
	live->session->scope.view.reader = live->source->name;
	live->session->host->model.kinds = live->user_event_kinds;
	session_describe(live->session, &live->kernel);
	live->lag_wall = 0;
}

static void on_attached(void *context)
{
	struct live_session *live = context;

	log_at(live->was_attached ? LEVEL_VERBOSE : LEVEL_INFO, "watching %s", live->health.url);
	live->was_attached = true;
	live->health.problem = NULL;
	live->session->scope.view.reader = live->source->name;
	live->owner.attached(live->owner.context);
}

/* A dead host's trace may stay where it was sent, and be described to each new source again. */
static bool is_new_kernel_trace(struct live_session *live, const struct trace_info *trace)
{
	for (size_t i = 0; i < MIN(live->kernel_count, KERNEL_TRACE_LIMIT); i++)
		if (!memcmp(live->kernel_uuids[i], trace->uuid, sizeof(trace->uuid)))
			return false;
	memcpy(live->kernel_uuids[live->kernel_count++ % KERNEL_TRACE_LIMIT], trace->uuid,
	       sizeof(trace->uuid));
	return true;
}

static void on_described(void *context, const struct trace_info *trace)
{
	struct live_session *live = context;

	if (trace->user_space) {
		live->user_event_kinds |= trace->event_kinds;
	} else if (is_new_kernel_trace(live, trace)) {
		live->kernel = *trace;
		if (live->kernel_count > 1 && live_session_has_begun(live))
			start_over(live, "its kernel trace was replaced, as after a reboot");
	}
	session_describe(live->session, trace);
}

/* A new source joins each stream at its next packet, so they are whole only a live timer later. */
static void cross_gap(struct live_session *live, int64_t resume)
{
	const int64_t timer = live->health.live_timer_ns;

	if (resume < trace_time(live) - MAX(NS_PER_S, 2 * timer))
		start_over(live, "its time went backwards");
	else
		host_skip_gap(live->session->host, resume, resume + timer);
	live->after_gap = false;
}

static void clear_lag(struct live_session *live)
{
	live->lag_wall = watch_now(live->watch);
	live->lag_trace = trace_time(live);
	live->lag = 0;
}

/* After a pause of this program, the first such notices are from before it. */
static void on_caught_up(void *context)
{
	struct live_session *live = context;
	const int64_t now = watch_now(live->watch);

	if (now - live->caught_up_at > MAX(NS_PER_S, 2 * live->health.live_timer_ns))
		live->caught_up_since = now;
	live->caught_up_at = now;
	if (now - live->caught_up_since >= CAUGHT_UP_PROOF_NS)
		clear_lag(live);
}

/* The two hosts' clocks need not agree: lag is how much further ours has run than the trace's. */
static void measure_lag(struct live_session *live)
{
	const int64_t lag =
		(watch_now(live->watch) - live->lag_wall) - (trace_time(live) - live->lag_trace);

	if (!live->lag_wall || !live->lag_trace || live->paused_elsewhere || lag < 0)
		clear_lag(live);
	else
		live->lag = lag;
	live->worst_lag = MAX(live->worst_lag, live->lag);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct live_session *live = context;

	if (live->after_gap && batch->count)
		cross_gap(live, batch->events[0].time);

	const struct losses *losses = &live->session->host->sched.losses;
	const int64_t lost_until = losses->reported_until;

	session_apply(live->session, batch);
	if (losses->reported_until != lost_until)
		live->owner.events_lost(live->owner.context);
	live->session->scope.view.reader = live->source->name;
	live->deliveries++;
	live->health.flowing = true;
	live->health.silent_ns = 0;
	measure_lag(live);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct live_session *live = context;

	log_at(warning ? LEVEL_WARNING : LEVEL_VERBOSE, "%s: %s", live->health.url, message);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct live_session *live = context;
	/* It is the source's own. */
	const struct failure copy = failure ? *failure : (struct failure){ "" };

	live_session_drop_source(live);
	live->owner.ended(live->owner.context, end, failure ? &copy : NULL);
}

struct source_sink live_session_sink(struct live_session *live)
{
	return (struct source_sink){ on_attached, on_described, on_delivered, on_caught_up,
				     on_noted,	  on_ended,	live };
}

void live_session_open(struct live_session *live, const struct watch *watch,
		       const struct live_owner *owner, const char *host, const char *name,
		       char *url)
{
	*live = (struct live_session){ .watch = watch, .owner = *owner };
	live->health.url = url;
	live->session = session_begin(watch->analysis, host, name, &live->health);
}

/* It may have recovered since it was last assessed, and then did not merely end. */
void live_session_close(struct live_session *live)
{
	live->worst_lag = live->lag;
	live_session_assess(live);
	source_close(live->source);
	session_end(live->session);
	g_free(live->health.url);
}

void live_session_drop_source(struct live_session *live)
{
	source_close(g_steal_pointer(&live->source));
	live->after_gap = live_session_has_begun(live);
	live->lag_wall = live->lag = 0;
}

void live_session_set_paused_elsewhere(struct live_session *live, bool paused)
{
	live->paused_elsewhere = paused;
	live->lag_wall = live->lag = live->worst_lag = 0;
}

void live_session_assess(struct live_session *live)
{
	live->health.lag_ns = live->worst_lag;
	live->worst_lag = live->lag;
	scope_evaluate(&live->session->scope, ON_WALL_TIME);
}
