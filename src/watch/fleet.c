#include "src/watch/fleet.h"

#include "src/util/log.h"
#include "src/watch/local.h"
#include "src/watch/relay.h"

#include <malloc.h>
#include <sys/resource.h>

#define KEPT_HEAP_BYTES (16 << 20)
/* A relay is also assessed whenever it answers or fails. */
#define ASSESS_PERIOD_S 1.0
#define UNTIL_END_PERIOD_S 0.1

struct fleet {
	struct monitor *monitor;
	const struct config_flags *flags;
	GPtrArray *relays;
	struct local *local; /* NULL without --local */
};

struct config *fleet_load_config(const struct config_flags *flags, struct failure *failure)
{
	struct config *config = config_load(flags, failure);

	if (!config || config->local || config->sources->len)
		return config;
	config_free(config);
	failure_set(failure, "there is nothing to watch; give a URL such as net://localhost, or "
			     "--local to trace this machine");
	return NULL;
}

static struct watched_relay *get_relay(struct fleet *fleet, const struct live_url *url)
{
	for (guint i = 0; i < fleet->relays->len; i++) {
		struct watched_relay *relay = fleet->relays->pdata[i];

		if (relay->address.port == url->relay.port &&
		    !g_ascii_strcasecmp(relay->address.name, url->relay.name))
			return relay;
	}

	struct watched_relay *relay = watched_relay_new(fleet->monitor, &url->relay);

	g_ptr_array_add(fleet->relays, relay);
	return relay;
}

/* Adds and removes what it must. Whatever stays keeps its state. */
static void follow_config(void *context)
{
	struct fleet *fleet = context;
	const GPtrArray *sources = fleet->monitor->config->sources;
	struct failure checked_on_loading;
	struct live_url url;

	for (guint i = 0; i < sources->len; i++)
		if (url_parse(sources->pdata[i], &url, &checked_on_loading))
			watched_relay_want(get_relay(fleet, &url), &url, NULL);
	if (fleet->local && fleet->local->has_url)
		watched_relay_want(get_relay(fleet, &fleet->local->url), &fleet->local->url,
				   fleet->local->tracer);
	for (guint i = fleet->relays->len; i-- > 0;) {
		struct watched_relay *relay = fleet->relays->pdata[i];

		watched_relay_prune(relay);
		if (!relay->targets->len)
			g_ptr_array_remove_index(fleet->relays, i);
	}
}

static void follow_local(struct fleet *fleet)
{
	if (fleet->local && !local_reconfigure(fleet->local)) {
		for (guint i = 0; i < fleet->relays->len; i++)
			watched_relay_disown(fleet->relays->pdata[i], fleet->local->tracer);
		g_clear_pointer(&fleet->local, local_free);
	}
	if (!fleet->local && fleet->monitor->config->local)
		fleet->local = local_new(fleet->monitor, follow_config, fleet);
}

static void on_hangup(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct fleet *fleet = watcher->data;
	struct failure failure;
	struct config *config = fleet_load_config(fleet->flags, &failure);

	(void) loop;
	(void) events;
	if (!config || !monitor_reconfigure(fleet->monitor, config, &failure)) {
		log_error("the old configuration stays in force: %s", failure.message);
		return;
	}
	follow_local(fleet);
	follow_config(fleet);
	log_info("reloaded the configuration");
}

static void on_assess(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct fleet *fleet = timer->data;
	bool over = fleet->relays->len > 0;

	(void) loop;
	(void) events;
	if (fleet->local)
		local_assess(fleet->local);
	for (guint i = 0; i < fleet->relays->len; i++) {
		struct watched_relay *relay = fleet->relays->pdata[i];

		watched_relay_assess(relay);
		for (guint j = 0; j < relay->targets->len; j++)
			over &= target_is_over(relay->targets->pdata[j]);
	}
	if (over && fleet->monitor->config->until_end)
		monitor_stop(fleet->monitor, STATUS_OK);
}

/* Each session takes a descriptor, and the usual soft limit is lower than SESSION_LIMIT. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 8 * SESSION_LIMIT));
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Packets come and go in bursts. Giving their memory back each time costs a tenth of the CPU. */
static void keep_freed_memory(void)
{
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_TOP_PAD, KEPT_HEAP_BYTES / 16);
}

void fleet_run(struct monitor *monitor, const struct config_flags *flags)
{
	struct fleet fleet = { monitor, flags,
			       g_ptr_array_new_with_free_func((GDestroyNotify) watched_relay_free),
			       NULL };
	ev_signal hangup;
	ev_timer assess;

	raise_descriptor_limit();
	keep_freed_memory();
	ev_signal_init(&hangup, on_hangup, SIGHUP);
	ev_timer_init(&assess, on_assess, 0,
		      monitor->config->until_end ? UNTIL_END_PERIOD_S : ASSESS_PERIOD_S);
	hangup.data = assess.data = &fleet;
	ev_signal_start(monitor->loop, &hangup);
	ev_timer_start(monitor->loop, &assess);
	follow_local(&fleet);
	follow_config(&fleet);
	while (!monitor->stopping)
		ev_run(monitor->loop, 0);
	ev_timer_stop(monitor->loop, &assess);
	ev_signal_stop(monitor->loop, &hangup);
	signal(SIGHUP, SIG_IGN);
	g_ptr_array_unref(fleet.relays);
	local_free(fleet.local);
}
