#include "src/watch/local.h"

#include "live/recorder/obstacles.h"
#include "live/recorder/recorder.h"
#include "src/util/log.h"

static struct local_plan plan_for(const struct local *local)
{
	const struct analysis *analysis = local->watch->analysis;

	return local_plan(local->watch->settings, &analysis->settings->reader.calls,
			  analysis->alerts.rules, local->chosen);
}

/* Once a session is watched, it raises the alert for whatever stops all of it. */
static void update_health(struct local *local)
{
	const bool watched = local->direct && direct_has_started(local->direct);

	local->health.problem =
		local->of_recorder.present && !watched	      ? local->of_recorder.failure.message
		: local->of_tracer.present && !local->has_url ? local->of_tracer.failure.message
							      : NULL;
	local->health.flowing = !local->health.problem &&
				(!local->tracer || local->tracer_was_ready) &&
				(!local->direct || watched);
}

/* `hopeless`: it has never worked, and will not without the operator. */
static void report(struct local *local, struct trouble *trouble, bool hopeless,
		   const struct failure *failure)
{
	if (hopeless) {
		log_error("%s", failure->message);
		runtime_stop(local->watch->runtime, STATUS_FAILED);
		return;
	}
	if (!trouble->present || strcmp(failure->message, trouble->failure.message) != 0)
		log_warning("%s", failure->message);
	*trouble = (struct trouble){ true, *failure };
	local_assess(local);
}

/* A watcher that has other sessions goes on with those. */
static bool is_alone(const struct local *local)
{
	return !local->watch->analysis->sessions->len;
}

static void on_noted(void *context, bool warning, const char *message)
{
	(void) context;
	log_at(warning ? LEVEL_WARNING : LEVEL_INFO, "%s", message);
}

static void log_streaming(const struct local *local, const char *host)
{
	log_info("streaming %s/%s to %s", host, local->plan.session.session, local->health.url);
}

static void on_direct_failed(void *context, const struct failure *failure)
{
	struct local *local = context;

	report(local, &local->of_recorder, is_alone(local), failure);
}

static void on_streamer_ready(void *context, const char *host)
{
	struct local *local = context;

	local->streamer_was_ready = true;
	local->of_recorder.present = false;
	if (local->plan.session.remote)
		log_streaming(local, host);
}

static void on_streamer_failed(void *context, bool needs_operator, const struct failure *failure)
{
	struct local *local = context;
	/* Without --stream-to, the session that LTTng has begun is this same one. */
	const bool alone = local->watch->analysis->sessions->len <= (local->has_url ? 1U : 0U);

	report(local, &local->of_recorder, needs_operator && !local->streamer_was_ready && alone,
	       failure);
}

static void on_streamer_noted(void *context, bool warning, const char *message)
{
	(void) context;
	log_at(warning ? LEVEL_WARNING : LEVEL_VERBOSE, "%s", message);
}

static void open_streamer(struct local *local)
{
	const struct tracer_options *session = &local->plan.session;
	const struct streamer_sink sink = { on_streamer_ready, on_streamer_failed,
					    on_streamer_noted, local };
	struct publisher_options destination = {
		.control = session->control,
		.data_port = session->data_port,
		.live_timer_us = session->live_timer_us,
		.disk_limit = session->disk_limit,
		.is_private = !session->remote,
		.created = local->created,
	};

	g_strlcpy(destination.session, session->session, sizeof(destination.session));
	streamer_close(local->streamer);
	local->streamer = streamer_open(local->watch->runtime->loop, local->plan.recorder_topics,
					&destination, &sink);
}

static void on_tracer_ready(void *context, const char *host)
{
	struct local *local = context;
	const struct tracer_options *session = &local->plan.session;

	local->tracer_was_ready = true;
	local->of_tracer.present = false;
	/* A relay shows a viewer two sessions as one only if they have the same folder. */
	if (local->plan.uses_recorder && local->created != tracer_session_created(local->tracer)) {
		local->created = tracer_session_created(local->tracer);
		open_streamer(local);
	}
	if (session->remote) {
		if (!local->streamer)
			log_streaming(local, host);
		return;
	}
	local->url.relay = session->control;
	local->url.relay.port = session->live_port;
	g_strlcpy(local->url.host, host, sizeof(local->url.host));
	g_strlcpy(local->url.session, session->session, sizeof(local->url.session));
	local->has_url = true;
	local->on_url(local->context);
}

static bool may_fall_back(const struct local *local)
{
	struct failure obstacle;

	return local->asked == TRACER_AUTO && local->chosen == TRACER_LTTNG &&
	       !local->tracer_was_ready && tracer_lacks_kernel(local->tracer) &&
	       recorder_can_start(&obstacle);
}

static void on_tracer_failed(void *context, const struct failure *failure)
{
	struct local *local = context;

	if (may_fall_back(local)) {
		local->of_tracer.failure = *failure;
		ev_timer_start(local->watch->runtime->loop, &local->fallback);
		return;
	}
	if (local->plan.uses_recorder && local->plan.session.remote && !local->streamer)
		open_streamer(local);
	report(local, &local->of_tracer,
	       !local->tracer_was_ready && is_alone(local) && tracer_needs_operator(local->tracer),
	       failure);
}

static void start(struct local *local, const struct tracer_choice *choice)
{
	const struct tracer_sink sink = { on_tracer_ready, on_tracer_failed, on_noted, local };
	const struct local_plan *plan = &local->plan;
	const char *reason = choice->reason.message;

	local->chosen = choice->tracer;
	local->plan = plan_for(local);
	g_free(local->health.url);
	local->health.url = local_plan_has_relay(plan)
				    ? url_format(&plan->session.control, NULL, NULL)
				    : g_strconcat(RECORDER_NAME "://", g_get_host_name(), NULL);
	/* What would bring LTTng back is for `check` to say. */
	if (choice->tracer != TRACER_AUTO)
		log_info("the tracer is %s, since %.*s", tracer_word(choice->tracer),
			 (int) strcspn(reason, ";"), reason);
	if (plan->session.event_kinds)
		local->tracer = tracer_open(local->watch->runtime->loop, &plan->session, &sink);
	if (!local_plan_has_relay(plan))
		local->direct = direct_new(local->watch, plan->session.session,
					   plan->recorder_topics, on_direct_failed, local);
	else if (plan->uses_recorder && !local->tracer)
		open_streamer(local);
}

static void on_fallback(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct local *local = timer->data;
	struct tracer_choice choice = { TRACER_EBPF, { "" } };

	(void) loop, (void) events;
	failure_set(&choice.reason, "LTTng failed: %s", local->of_tracer.failure.message);
	local->of_tracer.present = false;
	g_clear_pointer(&local->tracer, tracer_close);
	start(local, &choice);
}

struct local *local_new(const struct watch *watch, void (*on_url)(void *context), void *context)
{
	struct local *local = g_new(struct local, 1);
	const struct tracer_choice choice =
		local_choose_tracer(watch->settings, watch->analysis->alerts.rules);

	*local = (struct local){ watch, watch->settings->tracer, .on_url = on_url,
				 .context = context };
	ev_timer_init(&local->fallback, on_fallback, 0, 0);
	local->fallback.data = local;
	start(local, &choice);
	scope_open(&local->scope, &watch->analysis->alerts,
		   &(struct view){ g_get_host_name(), local->plan.session.session,
				   .health = &local->health });
	return local;
}

void local_free(struct local *local)
{
	if (!local)
		return;
	ev_timer_stop(local->watch->runtime->loop, &local->fallback);
	scope_close(&local->scope);
	direct_free(local->direct);
	streamer_close(local->streamer);
	tracer_close(local->tracer);
	g_free(local->health.url);
	g_free(local);
}

static bool same_destination(const struct tracer_options *a, const struct tracer_options *b)
{
	return !strcmp(a->control.name, b->control.name) && a->control.port == b->control.port &&
	       a->data_port == b->data_port && a->live_port == b->live_port &&
	       a->remote == b->remote && a->live_timer_us == b->live_timer_us &&
	       a->disk_limit == b->disk_limit;
}

/* LTTng can be given other kinds as it runs, so those are left out. */
static bool same_plan(const struct local_plan *a, const struct local_plan *b)
{
	if (strcmp(a->session.session, b->session.session) != 0 ||
	    a->recorder_topics != b->recorder_topics ||
	    !a->session.event_kinds != !b->session.event_kinds ||
	    a->session.remote != b->session.remote)
		return false;
	return !local_plan_has_relay(a) ||
	       (same_destination(&a->session, &b->session) &&
		!strcmp(a->session.calls.entry, b->session.calls.entry) &&
		!strcmp(a->session.calls.exit, b->session.calls.exit));
}

/* The choice that was made holds while it is the same question. */
static bool keep_choice(struct local *local)
{
	const struct watch_settings *settings = local->watch->settings;
	const GPtrArray *rules = local->watch->analysis->alerts.rules;

	if (settings->tracer == local->asked &&
	    local_traces_kernel(settings, rules) == (local->chosen != TRACER_AUTO))
		return true;
	local->asked = settings->tracer;
	local->chosen = local_choose_tracer(settings, rules).tracer;
	return (local->chosen == TRACER_EBPF) == local->plan.uses_recorder;
}

bool local_reconfigure(struct local *local)
{
	if (!local->watch->settings->local || !keep_choice(local))
		return false;

	const struct local_plan next = plan_for(local);

	if (!same_plan(&next, &local->plan))
		return false;
	if (local->tracer)
		tracer_set_event_kinds(local->tracer, next.session.event_kinds);
	local->plan.session.event_kinds = next.session.event_kinds;
	return true;
}

void local_assess(struct local *local)
{
	if (local->direct)
		direct_assess(local->direct);
	update_health(local);
	scope_evaluate(&local->scope, ON_WALL_TIME);
}
