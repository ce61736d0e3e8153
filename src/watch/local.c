#include "src/watch/local.h"

#include "src/util/log.h"

/* `needed` and the result hold enum event_topic. */
static unsigned topics_to_trace(const struct watch_settings *settings, unsigned needed)
{
	const unsigned kvm = settings->kvm_events ? TOPIC_KVM | TOPICS_OF_GUESTS : 0;
	const unsigned of_kernel = needed & ~(unsigned) TOPIC_CALLS;
	const unsigned kernel = of_kernel ? of_kernel : TOPICS_OF_GUESTS;

	switch (settings->domains) {
	case DOMAINS_KERNEL:
		return kernel | kvm;
	case DOMAINS_USER:
		return TOPIC_CALLS;
	case DOMAINS_BOTH:
		return kernel | kvm | TOPIC_CALLS;
	default:
		return (needed ? needed : kernel) | kvm;
	}
}

struct tracer_options local_tracer_options(const struct watch_settings *settings,
					   const struct call_events *calls, const GPtrArray *rules)
{
	struct tracer_options options = {
		.event_kinds = event_kinds_on(topics_to_trace(settings, rules_topics(rules))),
		.calls = *calls,
		.live_timer_us = (uint32_t) (settings->live_timer / 1000),
		.disk_limit = (uint64_t) settings->disk_limit,
		.remote = settings->stream_to != NULL,
		.live_port = (uint16_t) settings->local_live_port,
	};
	struct failure checked_on_loading;

	g_strlcpy(options.session, settings->local_session, sizeof(options.session));
	url_parse_feed(options.remote ? settings->stream_to : settings->local_relay,
		       &options.control, &options.data_port, &checked_on_loading);
	/* A relay whose other ports were moved has not necessarily kept this one. */
	if (options.remote && options.control.port != RELAY_CONTROL_PORT &&
	    options.live_port == RELAY_LIVE_PORT)
		options.live_port = 0;
	return options;
}

static struct tracer_options options_for(const struct watch *watch)
{
	return local_tracer_options(watch->settings, &watch->analysis->settings->reader.calls,
				    watch->analysis->alerts.rules);
}

static void on_ready(void *context, const char *host)
{
	struct local *local = context;

	local->was_ready = local->health.flowing = true;
	local->failing = false;
	local->health.problem = NULL;
	if (local->options.remote) {
		log_info("streaming %s/%s to %s", host, local->options.session, local->health.url);
		return;
	}
	local->url.relay = local->options.control;
	local->url.relay.port = local->options.live_port;
	g_strlcpy(local->url.host, host, sizeof(local->url.host));
	g_strlcpy(local->url.session, local->options.session, sizeof(local->url.session));
	local->has_url = true;
	local->on_url(local->context);
}

/* Once the session is watched, its own URL raises the alert. */
static void on_failed(void *context, const struct failure *failure)
{
	struct local *local = context;

	if (!local->was_ready && !local->watch->analysis->sessions->len &&
	    tracer_needs_operator(local->tracer)) {
		log_error("%s", failure->message);
		runtime_stop(local->watch->runtime, STATUS_FAILED);
		return;
	}
	if (!local->failing || strcmp(failure->message, local->failure.message) != 0)
		log_warning("%s", failure->message);
	local->failing = true;
	local->failure = *failure;
	if (!local->has_url) {
		local->health.problem = local->failure.message;
		local->health.flowing = false;
		local_assess(local);
	}
}

static void on_noted(void *context, bool warning, const char *message)
{
	(void) context;
	log_at(warning ? LEVEL_WARNING : LEVEL_INFO, "%s", message);
}

struct local *local_new(const struct watch *watch, void (*on_url)(void *context), void *context)
{
	struct local *local = g_new0(struct local, 1);
	const struct tracer_sink sink = { on_ready, on_failed, on_noted, local };

	local->watch = watch;
	local->on_url = on_url;
	local->context = context;
	local->options = options_for(watch);
	local->health.url = url_format(&local->options.control, NULL, NULL);
	scope_open(&local->scope, &watch->analysis->alerts,
		   &(struct view){ g_get_host_name(), local->options.session,
				   .health = &local->health });
	local->tracer = tracer_open(watch->runtime->loop, &local->options, &sink);
	return local;
}

void local_free(struct local *local)
{
	if (!local)
		return;
	scope_close(&local->scope);
	tracer_close(local->tracer);
	g_free(local->health.url);
	g_free(local);
}

bool local_reconfigure(struct local *local)
{
	const struct tracer_options next = options_for(local->watch);
	const struct tracer_options *now = &local->options;

	if (!local->watch->settings->local || strcmp(next.session, now->session) != 0 ||
	    strcmp(next.calls.entry, now->calls.entry) != 0 ||
	    strcmp(next.calls.exit, now->calls.exit) != 0 ||
	    strcmp(next.control.name, now->control.name) != 0 ||
	    next.control.port != now->control.port || next.data_port != now->data_port ||
	    next.live_port != now->live_port || next.remote != now->remote ||
	    next.live_timer_us != now->live_timer_us || next.disk_limit != now->disk_limit)
		return false;
	if (next.event_kinds != now->event_kinds)
		tracer_set_event_kinds(local->tracer, next.event_kinds);
	local->options.event_kinds = next.event_kinds;
	return true;
}

void local_assess(struct local *local)
{
	scope_evaluate(&local->scope, ON_WALL_TIME);
}
