/* What the parts of a watcher share. The clock and the relays are reached through it alone. */
#pragma once

#include "src/analysis/analysis.h"

enum domains {
	DOMAINS_AUTO, /* those that the enabled rules need */
	DOMAINS_KERNEL,
	DOMAINS_USER,
	DOMAINS_BOTH,
};

enum tracer_name {
	TRACER_AUTO, /* LTTng where its kernel modules load, and otherwise the recorder */
	TRACER_LTTNG,
	TRACER_EBPF,
};

/* Of a switch whose default depends on something else. */
enum wish {
	WISH_NONE,
	WISH_NO,
	WISH_YES,
};

/* Durations are in ns and sizes in bytes. */
struct watch_settings {
	GPtrArray *sources; /* URLs */
	bool until_end;

	bool local, kvm_events;
	enum tracer_name tracer;
	enum wish interrupts;
	enum domains domains;
	char *stream_to, *local_session, *local_relay;
	double local_live_port, live_timer, disk_limit;
};

extern const struct option_group watch_options;

/* The world outside, which tests replace. Each but the clock is live/'s function of that name. */
struct outside {
	int64_t (*monotonic_ns)(void);
	struct listing *(*listing_open)(struct ev_loop *loop, const struct relay_address *relay,
					double period, const struct listing_sink *sink);
	void (*listing_close)(struct listing *listing);
	struct source *(*reader_open_live)(struct ev_loop *loop, const struct relay_address *relay,
					   const struct relay_session *domains, size_t domain_count,
					   const struct reader_options *options,
					   const struct source_sink *sink);
	bool (*reader_add_domain)(struct source *source, const struct relay_session *domain);
};

extern const struct outside real_outside;

struct watch {
	struct runtime *runtime;
	struct analysis *analysis;
	const struct watch_settings *settings;
	const struct outside *outside;
};

static inline int64_t watch_now(const struct watch *watch)
{
	return watch->outside->monotonic_ns();
}
