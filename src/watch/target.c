#include "src/watch/target.h"

#include "src/util/log.h"

/* A session may be destroyed and created again within this time without an alert. */
#define ABSENCE_LIMIT_NS (5 * NS_PER_S)
/* One that has never been there may be starting with the watcher. */
#define FIRST_ABSENCE_LIMIT_NS (60 * NS_PER_S)
/* Of several sessions that start together, the first may end before the last appears. */
#define STRAGGLER_NS NS_PER_S

struct target *target_new(const struct watch *watch, const struct live_url *url)
{
	struct target *target = g_new0(struct target, 1);
	const bool whole_relay = !strcmp(url->host, "*") && !strcmp(url->session, "*");

	target->url = *url;
	target->health.url = url_format(&url->relay, whole_relay ? NULL : url->host, url->session);
	target->watch = watch;
	scope_open(&target->scope, &watch->analysis->alerts,
		   &(struct view){ url_is_exact(url) ? target->url.host : NULL,
				   url_is_exact(url) ? target->url.session : NULL,
				   .health = &target->health });
	return target;
}

void target_free(struct target *target)
{
	scope_close(&target->scope);
	g_free(target->health.url);
	g_free(target);
}

/* Sessions that match a glob come and go. One that is named is missed. */
static bool is_missed(const struct target *target)
{
	return url_is_exact(&target->url) && !target->watch->settings->until_end &&
	       (target->had_session || target->empty_ns >= FIRST_ABSENCE_LIMIT_NS);
}

void target_listed(struct target *target, bool has_session, int64_t elapsed)
{
	target->had_session |= has_session;
	target->empty_ns = has_session ? 0 : target->empty_ns + elapsed;
	target->health.flowing = has_session || !is_missed(target);
	target->health.problem = NULL;
	if (target->empty_ns < ABSENCE_LIMIT_NS)
		return;
	if (is_missed(target)) {
		failure_set(&target->failure,
			    "%s is %s on the relay; on the traced host, destroy the session if it "
			    "is still listed, and create it again",
			    target->health.url, target->had_session ? "no longer" : "not");
		target->health.problem = target->failure.message;
	} else if (!target->had_session && !target->complained) {
		log_warning("still waiting for a live session at %s; 'schedwatch sessions' lists "
			    "what a relay has",
			    target->health.url);
		target->complained = true;
	}
}

void target_unreachable(struct target *target, const struct failure *failure)
{
	target->failure = *failure;
	target->health.problem = target->failure.message;
	target->health.flowing = false;
}

bool target_is_over(const struct target *target)
{
	return target->had_session &&
	       target->empty_ns > (url_is_exact(&target->url) ? 0 : STRAGGLER_NS);
}
