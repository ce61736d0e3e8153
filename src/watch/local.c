#include "src/watch/local.h"

#include "src/util/log.h"

#define KVM_EVENT_KINDS \
	(EVENT_BIT(EVENT_KVM_ENTRY) | EVENT_BIT(EVENT_KVM_EXIT) | EVENT_BIT(EVENT_KVM_OTHER))

static event_set event_kinds(const struct config *config)
{
	const event_set needed = config_event_kinds(config);
	const event_set kvm = config->kvm_events ? KVM_EVENT_KINDS | WAIT_EVENT_KINDS : 0;
	const event_set kernel =
		needed & ~CALL_EVENT_KINDS ? needed & ~CALL_EVENT_KINDS : WAIT_EVENT_KINDS;

	switch (config->domains) {
	case DOMAINS_KERNEL:
		return kernel | kvm;
	case DOMAINS_USER:
		return CALL_EVENT_KINDS;
	case DOMAINS_BOTH:
		return kernel | kvm | CALL_EVENT_KINDS;
	default:
		return (needed ? needed : kernel) | kvm;
	}
}

struct tracer_options local_tracer_options(const struct config *config)
{
	struct tracer_options options = {
		.event_kinds = event_kinds(config),
		.calls = config->reader.calls,
		.live_timer_us = (uint32_t) (config->live_timer / 1000),
		.disk_limit = (uint64_t) config->disk_limit,
		.remote = config->stream_to != NULL,
		.live_port = (uint16_t) config->local_live_port,
	};
	struct failure checked_on_loading;

	g_strlcpy(options.session, config->local_session, sizeof(options.session));
	url_parse_feed(options.remote ? config->stream_to : config->local_relay, &options.control,
		       &options.data_port, &checked_on_loading);
	/* A relay whose other ports were moved has not necessarily kept this one. */
	if (options.remote && options.control.port != RELAY_CONTROL_PORT &&
	    options.live_port == RELAY_LIVE_PORT)
		options.live_port = 0;
	return options;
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

	if (!local->was_ready && !local->monitor->sessions->len &&
	    tracer_needs_operator(local->tracer)) {
		log_error("%s", failure->message);
		monitor_stop(local->monitor, STATUS_FAILED);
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

struct local *local_new(struct monitor *monitor, void (*on_url)(void *context), void *context)
{
	struct local *local = g_new0(struct local, 1);
	const struct tracer_sink sink = { on_ready, on_failed, on_noted, local };

	local->monitor = monitor;
	local->on_url = on_url;
	local->context = context;
	local->options = local_tracer_options(monitor->config);
	local->health.url = url_format(&local->options.control, NULL, NULL);
	local->alerts = (struct alerts){ .monitor = monitor,
					 .host_name = g_get_host_name(),
					 .session_name = local->options.session,
					 .health = &local->health };
	alerts_open(&local->alerts);
	local->tracer = tracer_open(monitor->loop, &local->options, &sink);
	return local;
}

void local_free(struct local *local)
{
	if (!local)
		return;
	alerts_close(&local->alerts);
	tracer_close(local->tracer);
	g_free(local->health.url);
	g_free(local);
}

bool local_reconfigure(struct local *local)
{
	const struct tracer_options next = local_tracer_options(local->monitor->config);
	const struct tracer_options *now = &local->options;

	if (!local->monitor->config->local || strcmp(next.session, now->session) != 0 ||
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
	alerts_evaluate(&local->alerts, ON_WALL_TIME);
}
