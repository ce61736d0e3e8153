#include "src/watch/local_plan.h"

#include "live/recorder/obstacles.h"
#include "live/recorder/recorder.h"
#include "live/tracer/modules.h"

/* Holds enum event_topic. No rule asks for interrupts: that is for the settings to say. */
static unsigned topics_to_trace(const struct watch_settings *settings, const GPtrArray *rules)
{
	const unsigned needed = rules_topics(rules) & ~(unsigned) TOPIC_INTERRUPTS;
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

bool local_traces_kernel(const struct watch_settings *settings, const GPtrArray *rules)
{
	return topics_to_trace(settings, rules) != TOPIC_CALLS;
}

struct tracer_choice local_choose_tracer(const struct watch_settings *settings,
					 const GPtrArray *rules)
{
	struct tracer_choice choice = { TRACER_EBPF, { "" } };

	if (!local_traces_kernel(settings, rules))
		return (struct tracer_choice){ TRACER_AUTO, { "only user space is traced" } };
	if (settings->tracer != TRACER_AUTO)
		return (struct tracer_choice){ settings->tracer, { "that was asked for" } };
	if (modules_are_usable(&choice.reason))
		return (struct tracer_choice){ TRACER_LTTNG, { "its kernel modules are there" } };
	if (!recorder_is_built())
		return (struct tracer_choice){ TRACER_LTTNG,
					       { "this build has no eBPF recorder" } };
	return choice;
}

static struct tracer_options session_options(const struct watch_settings *settings,
					     const struct call_events *calls)
{
	struct tracer_options options = {
		.calls = *calls,
		.live_timer_us = (uint32_t) (settings->live_timer / 1000),
		.disk_limit =
			settings->disk_limit == OPTION_UNSET ? 0 : (uint64_t) settings->disk_limit,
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

struct local_plan local_plan(const struct watch_settings *settings, const struct call_events *calls,
			     const GPtrArray *rules, enum tracer_name tracer)
{
	struct local_plan plan = { session_options(settings, calls), tracer == TRACER_EBPF, 0 };
	const bool interrupts = settings->interrupts == WISH_NONE
					? plan.uses_recorder
					: settings->interrupts == WISH_YES;
	unsigned topics = topics_to_trace(settings, rules);

	if (interrupts && tracer != TRACER_AUTO)
		topics |= TOPIC_INTERRUPTS;
	if (plan.uses_recorder) {
		plan.recorder_topics = topics & RECORDER_TOPICS;
		topics &= TOPIC_CALLS;
	}
	plan.session.event_kinds = event_kinds_on(topics);
	return plan;
}

const char *tracer_word(enum tracer_name tracer)
{
	return tracer == TRACER_EBPF ? RECORDER_NAME : "lttng";
}
