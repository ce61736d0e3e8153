#include "src/watch/fleet.h"

#include "src/alerts/handover.h"
#include "src/watch/local.h"
#include "src/watch/relay.h"

/* A relay is also assessed whenever it answers or fails. */
#define ASSESS_PERIOD_S 1.0
#define UNTIL_END_PERIOD_S 0.1

struct fleet {
	const struct watch *watch;
	ev_timer assess;
	GPtrArray *relays;
	struct local *local; /* NULL without --local */
};

static struct watched_relay *get_relay(struct fleet *fleet, const struct live_url *url)
{
	for (guint i = 0; i < fleet->relays->len; i++) {
		struct watched_relay *relay = fleet->relays->pdata[i];

		if (relay->address.port == url->relay.port &&
		    !g_ascii_strcasecmp(relay->address.name, url->relay.name))
			return relay;
	}

	struct watched_relay *relay = watched_relay_new(fleet->watch, &url->relay);

	g_ptr_array_add(fleet->relays, relay);
	return relay;
}

static void follow_urls(void *context)
{
	struct fleet *fleet = context;
	const GPtrArray *sources = fleet->watch->settings->sources;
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
		for (guint i = 0; fleet->local->tracer && i < fleet->relays->len; i++)
			watched_relay_disown(fleet->relays->pdata[i], fleet->local->tracer);
		g_clear_pointer(&fleet->local, local_free);
	}
	if (!fleet->local && fleet->watch->settings->local)
		fleet->local = local_new(fleet->watch, follow_urls, fleet);
}

static void on_assess(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct fleet *fleet = timer->data;
	bool over = fleet->relays->len > 0;

	(void) loop, (void) events;
	if (fleet->local)
		local_assess(fleet->local);
	for (guint i = 0; i < fleet->relays->len; i++) {
		struct watched_relay *relay = fleet->relays->pdata[i];

		watched_relay_assess(relay);
		for (guint j = 0; j < relay->targets->len; j++)
			over &= target_is_over(relay->targets->pdata[j]);
	}
	handover_review(&fleet->watch->analysis->alerts, (int64_t) (timer->repeat * NS_PER_S));
	sessions_forget_ended(fleet->watch->analysis, false);
	sessions_share_memory(fleet->watch->analysis);
	if (over && fleet->watch->settings->until_end)
		runtime_stop(fleet->watch->runtime, STATUS_OK);
}

void fleet_configure(struct fleet *fleet)
{
	follow_local(fleet);
	follow_urls(fleet);
}

struct fleet *fleet_new(const struct watch *watch)
{
	struct fleet *fleet = g_new0(struct fleet, 1);

	fleet->watch = watch;
	fleet->relays = g_ptr_array_new_with_free_func((GDestroyNotify) watched_relay_free);
	ev_timer_init(&fleet->assess, on_assess, 0,
		      watch->settings->until_end ? UNTIL_END_PERIOD_S : ASSESS_PERIOD_S);
	fleet->assess.data = fleet;
	ev_timer_start(watch->runtime->loop, &fleet->assess);
	fleet_configure(fleet);
	return fleet;
}

void fleet_free(struct fleet *fleet)
{
	ev_timer_stop(fleet->watch->runtime->loop, &fleet->assess);
	g_ptr_array_unref(fleet->relays);
	local_free(fleet->local);
	g_free(fleet);
}
