#include "src/watch/live_session.h"

#include "src/util/log.h"

#define CAUGHT_UP_PROOF_NS (250 * NS_PER_MS)

static int64_t trace_time(const struct live_session *live)
{
	return live->session->host->model.now;
}

static bool has_namesake(const struct live_session *live)
{
	const GPtrArray *sessions = live->watch->analysis->sessions;

	for (guint i = 0; i < sessions->len; i++) {
		const struct session *other = sessions->pdata[i];

		if (boots_differ(&other->boot, &live->boot) &&
		    !strcmp(other->host_name, live->host) && !strcmp(other->name, live->name))
			return true;
	}
	return false;
}

/* A session keeps its name for life, so the machine that comes second is the one that is marked. */
static void name_boot(struct live_session *live)
{
	if (boot_is_known(&live->session->boot))
		return;
	live->session->boot = live->boot;
	if (!has_namesake(live))
		return;
	for (size_t i = 0; i < BOOT_NAME_LENGTH / 2; i++)
		g_snprintf(live->boot_name + 2 * i, 3, "%02x", live->boot.bytes[i]);
	live->session->scope.view.boot = live->boot_name;
	log_warning("%s: another machine has the same name, so this one goes by %s@%s; give each "
		    "a host name of its own",
		    live->health.url, live->host, live->boot_name);
}

void live_session_wake(struct live_session *live)
{
	if (live->session)
		return;
	live->session = session_begin(live->watch->analysis, live->host, live->name, &live->health);
	live->session->scope.view.reader =
		live->source && live->was_attached ? live->source->name : NULL;
	live->session->scope.quiet_until = live->past_until;
	live->session->scope.late = live->reads_backlog;
	live->session->host->model.kinds = live->user_event_kinds | live->inventory_kinds;
	if (live->kernel_count)
		session_describe(live->session, &live->kernel);
	name_boot(live);
}

void live_session_retire(struct live_session *live)
{
	g_clear_pointer(&live->session, session_end);
	live->after_gap = false;
	live->lag_wall = live->lag = live->worst_lag = live->health.silent_ns = 0;
}

/* The same name now stands for another trace, and nothing known of the old one holds for it. */
static void start_over(struct live_session *live, const char *why)
{
	log_warning("%s: %s; starting afresh", live->health.url, why);
	live->past_until = 0;
	live_session_retire(live);
	live_session_wake(live);
}

static void on_attached(void *context)
{
	struct live_session *live = context;

	log_at(live->was_attached ? LEVEL_VERBOSE : LEVEL_INFO, "watching %s", live->health.url);
	live->was_attached = true;
	live->health.problem = NULL;
	if (live->session)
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

	if (boots_differ(&live->boot, &trace->boot))
		log_warning(
			"%s has a trace of another boot, which Babeltrace cannot keep apart; if "
			"two machines share this name, rename one or use --reader native",
			live->health.url);
	if (!boot_is_known(&live->boot))
		live->boot = trace->boot;
	if (trace->user_space) {
		live->user_event_kinds |= trace->event_kinds;
	} else if (trace->inventory) {
		live->inventory_kinds |= trace->event_kinds;
	} else if (is_new_kernel_trace(live, trace)) {
		live->kernel = *trace;
		live->boot = trace->boot;
		if (live->kernel_count > 1 && live_session_has_begun(live)) {
			live->missed_start = live->after_gap && live->rereads;
			start_over(live, "its kernel trace was replaced, as after a reboot");
		}
	}
	if (!live->session)
		return;
	session_describe(live->session, trace);
	name_boot(live);
}

void live_session_lose(struct live_session *live, int64_t until)
{
	if (!live_session_has_begun(live))
		return;

	const struct event loss = { trace_time(live), ID_UNKNOWN, EVENT_LOSS,
				    .loss = { .until = until, .cause = LOSS_CUT } };

	session_apply(live->session, &(struct event_batch){ &loss, 1, "", 0 });
}

/*
 * Takes off `batch` what an earlier source has delivered, since some relays always start at their
 * oldest data. False if that is all of it.
 */
static bool cross_gap(struct live_session *live, struct event_batch *batch)
{
	for (; batch->count && batch->events->time <= trace_time(live); batch->count--) {
		if (!live->repeated_until)
			live->caught_up_at = 0;
		live->repeated_until = batch->events++->time;
		batch->trace_events -= batch->trace_events > 0;
	}
	if (!batch->count)
		return false;

	/* A new source joins each stream at its next packet, so they are whole a live timer later.
	 */
	const int64_t whole = batch->events->time + live->health.live_timer_ns;

	host_skip_gap(live->session->host, batch->events->time, whole);
	live_session_lose(live, whole);
	live->after_gap = false;
	return true;
}

/* A new source that has nothing later to give is not repeating itself: the clock was set back. */
static bool time_went_back(const struct live_session *live)
{
	return live->after_gap && live->repeated_until &&
	       live->repeated_until <
		       trace_time(live) - MAX(NS_PER_S, 2 * live->health.live_timer_ns);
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
	if (live_session_has_begun(live))
		live_session_set_backlog(live, false);
	if (!live->session || now - live->caught_up_since < CAUGHT_UP_PROOF_NS)
		return;
	if (time_went_back(live))
		start_over(live, "its time went backwards");
	clear_lag(live);
}

/* The two hosts' clocks need not agree: lag is how much further ours has run than the trace's. */
static void measure_lag(struct live_session *live)
{
	const int64_t lag =
		(watch_now(live->watch) - live->lag_wall) - (trace_time(live) - live->lag_trace);

	if (!live->lag_wall || !live->lag_trace || live->paused_elsewhere || lag < 0 ||
	    trace_time(live) <= live->past_until)
		clear_lag(live);
	else
		live->lag = lag;
	live->worst_lag = MAX(live->worst_lag, live->lag);
}

/* With per-process buffers, a session is rightly silent while no traced program runs. */
static void on_vacant(void *context)
{
	struct live_session *live = context;

	if (live->kernel_count || !live->user_event_kinds)
		return;
	live->health.flowing = true;
	live->health.silent_ns = live->lag_wall = 0;
}

static void on_sighted(void *context, int64_t newest)
{
	struct live_session *live = context;

	live->lag_wall = watch_now(live->watch);
	live->lag_trace = newest;
}

static void on_rewound(void *context, int64_t until)
{
	struct live_session *live = context;

	log_verbose("%s: catching up with what the relay holds", live->health.url);
	live->past_until = until;
	if (live->session)
		live->session->scope.quiet_until = until;
}

static void apply(struct live_session *live, const struct event_batch *batch)
{
	const struct losses *losses = &live->session->host->sched.losses;
	const int64_t lost_until = losses->reported_until;
	struct event_batch rest = *batch;

	if (!live->after_gap || cross_gap(live, &rest))
		session_apply(live->session, &rest);
	if (losses->reported_until != lost_until)
		live->owner.events_lost(live->owner.context);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct live_session *live = context;
	const int64_t now = watch_now(live->watch);
	const bool fresh = live->deliveries && live->caught_up_at >= live->delivered_at;

	if (fresh)
		live->fresh_at = now;
	live->delivered_at = now;
	live->deliveries++;
	/* A dead host's last beacon is no news. */
	if (fresh || batch->trace_events)
		live_session_wake(live);
	if (!live->session || live->missed_start)
		return;
	apply(live, batch);
	live->session->scope.view.reader = live->source->name;
	live->health.flowing = true;
	live->health.silent_ns = 0;
	measure_lag(live);
}

static void on_disowned(void *context, uint64_t part, const struct boot_id *boot)
{
	const struct live_session *live = context;

	live->owner.disowned(live->owner.context, part, boot);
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

	if (end == SOURCE_FINISHED && live->after_gap)
		live_session_lose(live, 0);
	if (live->source->resumable) {
		live->cut = g_steal_pointer(&live->source);
		live->lag_wall = live->lag = 0;
	} else {
		live_session_drop_source(live);
	}
	live->owner.ended(live->owner.context, end, failure ? &copy : NULL);
}

struct source_sink live_session_sink(struct live_session *live)
{
	return (struct source_sink){
		on_attached, on_described, on_delivered, on_caught_up,
		on_noted,    on_ended,	   live,	 on_vacant,
		on_sighted,  on_disowned,  on_rewound,	 .folds_wakings = true
	};
}

void live_session_open(struct live_session *live, const struct watch *watch,
		       const struct live_owner *owner, const char *host, const char *name,
		       char *url)
{
	*live = (struct live_session){ .watch = watch, .owner = *owner };
	live->health.url = url;
	g_strlcpy(live->host, host, sizeof(live->host));
	g_strlcpy(live->name, name, sizeof(live->name));
}

/* It may have recovered since it was last assessed, and then did not merely end. */
void live_session_close(struct live_session *live)
{
	live->worst_lag = live->lag;
	live_session_assess(live);
	source_close(live->source);
	source_close(live->cut);
	session_end(live->session);
	g_free(live->health.url);
}

void live_session_drop_source(struct live_session *live)
{
	source_close(g_steal_pointer(&live->source));
	source_close(g_steal_pointer(&live->cut));
	live->after_gap = live_session_has_begun(live);
	live->missed_start = false;
	live->lag_wall = live->lag = live->repeated_until = 0;
}

void live_session_resume(struct live_session *live)
{
	live->source = g_steal_pointer(&live->cut);
	source_resume(live->source);
}

int64_t live_session_quiet_ns(const struct live_session *live)
{
	return live->caught_up_at - MAX(live->delivered_at, live->caught_up_since);
}

void live_session_set_backlog(struct live_session *live, bool reads_backlog)
{
	live->reads_backlog = reads_backlog;
	if (live->session)
		live->session->scope.late = reads_backlog;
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
	if (live->session)
		scope_evaluate(&live->session->scope, ON_WALL_TIME);
}
