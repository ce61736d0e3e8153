#include "src/alerts/handover.h"

#include "providers/sched/status.h"

/* A rule's figures cover the last second, and its subjects take a moment to be named. */
#define SETTLING_NS (2 * NS_PER_S)
/* With every source up, a session has this long to be found again. */
#define ORPHAN_LIMIT_NS (5 * NS_PER_S)
#define UNKNOWN_LIMIT_NS (UNKNOWN_TICK_LIMIT * TICK_NS)

struct outcome {
	enum verdict verdict;
	int64_t time; /* on the rule's clock; 0 if there is none to read */
};

static const struct rule *find_rule(const GPtrArray *rules, const char *name)
{
	for (guint i = 0; i < rules->len; i++) {
		const struct rule *rule = rules->pdata[i];

		if (!strcmp(rule->name, name) && rule_is_on(rule))
			return rule;
	}
	return NULL;
}

/* A thread that is stuck gives no sign, so it takes a sign to show that it is not. */
static enum verdict judge_thread(const struct host *host, const struct record *record)
{
	const struct threads *threads = &host->model.threads;
	const enum evidence_kind kind = record->evidence.kind;

	if (kind != EVIDENCE_STEAL && kind != EVIDENCE_WAIT && kind != EVIDENCE_BLOCK)
		return VERDICT_CLEAR;

	const struct thread *thread = threads_find(threads, record->evidence.thread.tid);
	const struct thread *init = threads_find(threads, 1);
	const bool has_seen_all = init && init->pid != ID_UNKNOWN;

	if (thread ? thread->state == THREAD_EXITED : has_seen_all)
		return VERDICT_EXITED;
	return thread && status_now(&host->sched, thread).state != THREAD_UNKNOWN ? VERDICT_CLEAR
										  : VERDICT_UNKNOWN;
}

/* Had the trouble gone on, the rule would have come upon it by now. */
static struct outcome judge(const struct scope *scope, const struct rule *rule,
			    const struct record *record)
{
	const struct host *host = scope->view.host;
	const int64_t needed = SETTLING_NS + (int64_t) rule->clear_after +
			       (rule->kind->unit == UNIT_DURATION ? (int64_t) rule->above : 0);

	if (rule->kind->clock == ON_WALL_TIME)
		return (struct outcome){ scope->view.health->flowing &&
							 scope->alerts->carried.waited_ns > needed
						 ? VERDICT_CLEAR
						 : VERDICT_HOLD,
					 scope->alerts->wall_clock() };
	if (!host || !host->model.began ||
	    host->model.now - MAX(host->model.began, scope->quiet_until) < needed)
		return (struct outcome){ VERDICT_UNKNOWN, 0 };
	return (struct outcome){ judge_thread(host, record), host->model.now };
}

static void resolve(struct alerts *alerts, const struct record *fired, int64_t time,
		    enum resolution resolution)
{
	const struct record *record = record_closed(fired, MAX(time, fired->time), resolution);

	carried_remove(&alerts->carried, fired);
	alerts->sink.deliver(alerts->sink.context, record);
	record_unref(record);
}

static void review(struct alerts *alerts, const struct record *record, const struct scope *scope)
{
	const struct rule *rule = find_rule(alerts->rules, record->name);
	const struct carried *carried = &alerts->carried;
	const int64_t now = alerts->wall_clock();

	if (!rule || (scope && !rule_covers(rule, &scope->view))) {
		resolve(alerts, record, now, RESOLVED_RULE_REMOVED);
		return;
	}

	const struct outcome outcome =
		scope ? judge(scope, rule, record)
		      : (struct outcome){ carried->orphaned_ns > ORPHAN_LIMIT_NS ? VERDICT_LOST
										 : VERDICT_UNKNOWN,
					  0 };

	if (outcome.verdict == VERDICT_CLEAR)
		resolve(alerts, record, outcome.time, RESOLVED_RECOVERED);
	else if (outcome.verdict == VERDICT_EXITED)
		resolve(alerts, record, outcome.time, RESOLVED_EXITED);
	else if (outcome.verdict == VERDICT_LOST || carried->waited_ns > UNKNOWN_LIMIT_NS)
		resolve(alerts, record, outcome.time ? outcome.time : now, RESOLVED_SOURCE_ENDED);
}

void handover_review(struct alerts *alerts, int64_t elapsed)
{
	if (!alerts->carried.records.length)
		return;

	g_autoptr(GHashTable) by_place =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool all_up = true;

	for (guint i = 0; i < alerts->scopes->len; i++) {
		struct scope *scope = alerts->scopes->pdata[i];

		g_hash_table_insert(by_place, record_place_of(&scope->view), scope);
		all_up &= scope->view.host || scope->view.health->flowing;
	}
	alerts->carried.waited_ns += elapsed;
	alerts->carried.orphaned_ns = all_up ? alerts->carried.orphaned_ns + elapsed : 0;
	for (const GList *link = alerts->carried.records.head, *next; link; link = next) {
		g_autofree char *place = record_place(link->data);

		next = link->next;
		review(alerts, link->data, g_hash_table_lookup(by_place, place));
	}
}
