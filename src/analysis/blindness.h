/* Everything that can keep a rule from seeing: how it is told, and what to do about it. */
#pragma once

#include "live/source.h"
#include "src/alerts/alert.h"

#define BLINDNESS_LIMIT 32
/* Time for a session's other domain, and for a statedump, to turn up. */
#define BLINDNESS_GRACE_NS (2 * NS_PER_S)

struct situation {
	const struct scope *scope;
	const struct host *host;
	const char *channel;
	const struct call_events *calls;
	bool ending;
};

/* A cause is found by a function, by one of the host's counters, or by the rules themselves. */
struct blindness {
	const char *reason;
	unsigned topics; /* enum event_topic: it blinds the rules that use any of these */
	enum {
		LOG_ONCE,
		LOG_EACH_TIME,
		LOG_AS_HINT,	    /* once, and only at verbose level */
		LOG_UNLESS_ALERTED, /* by trace_loss */
		LOG_ELSEWHERE,	    /* by whatever met it, in more detail */
	} logging;
	/* Returns a message for g_free(), and then may set `rules`; NULL if it does not apply. */
	char *(*find)(const struct situation *situation, GPtrArray **rules);
	size_t counter; /* the offset of a uint64_t in struct host; or 0 */
	enum hindrance hindrance;
	const char *message; /* for those two */
};

/* Ended by one with no reason. */
extern const struct blindness blindness_causes[BLINDNESS_LIMIT];

/* For a cause with no `find`: a number that is 0 until it is met, and changes each time. */
uint64_t blindness_count(const struct blindness *cause, const struct situation *situation);
/* The kinds of the rules that are on and that it blinds, by name. Unref the array. */
GPtrArray *blindness_rules(const struct blindness *cause, const struct situation *situation);
bool blindness_is_for_log(const struct blindness *cause, const struct situation *situation);
/* What keeps answers about those topics from being whole, for g_free(); or NULL. */
char *blindness_of_answers(const struct situation *situation, unsigned topics);
