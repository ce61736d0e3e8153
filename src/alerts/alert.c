#include "src/alerts/alert.h"

#include "src/rules/inside.h"

/* A rule brings this many alerts' figures up to date in a second, and none more often. */
#define REFRESH_RATE 500

/* Where a finding is in its life cycle. */
struct alert {
	int64_t first_breach;  /* the evaluation from which `for` runs */
	int64_t clear_since;   /* the one from which `clear_after` runs, or 0 */
	int unknown_ticks;     /* in a row */
	bool overdue;	       /* its value has been in breach for as long as `for` */
	bool interrupted;      /* and has since been out of it */
	int64_t ended;	       /* when the trouble was last there */
	struct record *record; /* as it fired; NULL while it is pending */
	bool told;
	const struct record *current; /* with later figures, or NULL */
	int64_t refreshed_at;
};

static bool is_quiet(const struct scope *scope, const struct rule_run *run)
{
	return run->rule->kind->clock == ON_TRACE_TIME && run->now <= scope->quiet_until;
}

static bool is_late(const struct scope *scope, const struct rule_run *run)
{
	return run->rule->kind->clock == ON_TRACE_TIME && scope->view.health &&
	       (scope->late || is_quiet(scope, run));
}

static void fire(const struct scope *scope, const struct rule_run *run, struct finding *finding)
{
	finding->alert->record = record_firing(run, finding);
	finding->alert->record->late = is_late(scope, run);
	finding->alert->refreshed_at = run->now;
	finding->firing = true;
}

static void tell(const struct scope *scope, const struct rule_run *run, struct alert *alert)
{
	const struct alert_sink *sink = &scope->alerts->sink;

	if (!alert->record || alert->told || is_quiet(scope, run))
		return;
	alert->record->incident = sink->name_incident(sink->context, &scope->view, alert->record);
	alert->told = true;
	scope->alerts->counters->alerts_fired++;
	sink->deliver(sink->context, alert->record);
}

/* A finding in breach goes on with the alert that an earlier watcher had for its subject. */
static void adopt(const struct scope *scope, const struct rule_run *run, struct finding *finding)
{
	struct carried *carried = &scope->alerts->carried;
	g_autofree char *key = record_key_of(run, finding);
	const struct record *earlier = carried_find(carried, key);
	struct alert *alert = finding->alert;

	if (!earlier || (is_quiet(scope, run) && run->now < earlier->since))
		return;
	record_unref(alert->record);
	alert->record = record_adopted(run, finding, earlier);
	alert->told = finding->firing = true;
	alert->refreshed_at = 0;
	finding->since = earlier->since;
	carried_remove(carried, earlier);
}

static void refresh(const struct scope *scope, const struct rule_run *run, struct finding *finding)
{
	const struct alert_sink *sink = &scope->alerts->sink;
	const int64_t period = NS_PER_S * MAX(1, run->findings.open.length / REFRESH_RATE);
	struct alert *alert = finding->alert;

	if (!scope->view.health || !alert->told || is_quiet(scope, run) ||
	    run->now - alert->refreshed_at < period)
		return;
	record_unref(alert->current);
	alert->current = record_current(run, finding, alert->record);
	/* Those that fired together are spread out. */
	alert->refreshed_at = run->now - (int64_t) (alert->record->serial % TICKS_PER_S) *
						 (period - NS_PER_S) / TICKS_PER_S;
	if (sink->update)
		sink->update(sink->context, alert->current);
}

static void tell_resolution(struct scope *scope, const struct rule_run *run,
			    struct finding *finding, enum resolution resolution)
{
	const struct alert_sink *sink = &scope->alerts->sink;
	const struct alert *alert = finding->alert;
	struct record *record = record_resolved(run, finding, alert->record, resolution);

	record->late = is_late(scope, run);
	record->ended = MAX(record->since, MIN(alert->ended, record->time));
	if (alert->told)
		sink->deliver(sink->context, record);
	else if (sink->overhear)
		sink->overhear(sink->context, &scope->view, record);
	g_queue_push_tail(&scope->past, record);
	if (scope->past.length > scope->alerts->past_limit)
		record_unref(g_queue_pop_head(&scope->past));
}

/* A pending alert just goes away. */
static void resolve(struct scope *scope, struct rule_run *run, struct finding *finding,
		    enum resolution resolution)
{
	if (finding->alert->record && !scope->alerts->hands_over)
		tell_resolution(scope, run, finding, resolution);
	record_unref(finding->alert->record);
	record_unref(finding->alert->current);
	g_free(finding->alert);
	findings_remove(&run->findings, finding);
}

/* A figure over the last second lingers for that long after its cause. */
static void note_trouble(const struct rule_run *run, const struct finding *finding)
{
	const int64_t there = finding->until ? finding->until
			      : finding->disturbed.last
				      ? MAX(finding->disturbed.last, run->now - NS_PER_S)
				      : run->now;

	finding->alert->ended = MAX(finding->alert->ended, there);
}

/* Bursts that keep the value in breach count as one disturbance. Others have to add up. */
static bool has_lasted(const struct rule *rule, const struct finding *finding)
{
	const int64_t length = finding->alert->interrupted
				       ? finding->disturbed.total
				       : finding->disturbed.last - finding->disturbed.first;

	return finding->alert->overdue &&
	       (!finding->disturbed.last || (double) length >= rule->pending_for);
}

static void advance(struct scope *scope, struct rule_run *run, struct finding *finding)
{
	if (!finding->alert)
		finding->alert = g_memdup2(&(struct alert){ .first_breach = run->now },
					   sizeof(struct alert));

	struct alert *alert = finding->alert;

	if (finding->breached) {
		finding->breached = false;
		alert->clear_since = alert->unknown_ticks = 0;
		alert->overdue |=
			(double) (run->now - alert->first_breach) >= run->rule->pending_for;
		note_trouble(run, finding);
		if (!alert->told && scope->alerts->carried.records.length)
			adopt(scope, run, finding);
		if (!finding->firing && has_lasted(run->rule, finding))
			fire(scope, run, finding);
		tell(scope, run, alert);
		refresh(scope, run, finding);
		return;
	}

	const enum verdict verdict = run->rule->kind->judge(run, finding);
	/* One that only its disturbance's length has kept from firing waits for that to recur. */
	const bool holds = finding->firing || (alert->overdue && verdict != VERDICT_UNKNOWN);

	alert->interrupted = true;
	alert->unknown_ticks = verdict == VERDICT_UNKNOWN ? alert->unknown_ticks + 1 : 0;
	if (verdict != VERDICT_CLEAR)
		alert->clear_since = 0;
	else if (!alert->clear_since)
		alert->clear_since = run->now;
	if (verdict == VERDICT_HOLD || finding->until)
		note_trouble(run, finding);
	if (verdict == VERDICT_HOLD)
		tell(scope, run, alert);

	if (verdict == VERDICT_EXITED)
		resolve(scope, run, finding, RESOLVED_EXITED);
	else if (verdict == VERDICT_LOST || alert->unknown_ticks > UNKNOWN_TICK_LIMIT)
		resolve(scope, run, finding, RESOLVED_SOURCE_ENDED);
	else if (!holds || (verdict == VERDICT_CLEAR &&
			    (double) (run->now - alert->clear_since) >= run->rule->clear_after))
		resolve(scope, run, finding, RESOLVED_RECOVERED);
}

static void read_clock(const struct scope *scope, struct rule_run *run)
{
	run->now = run->rule->kind->clock == ON_WALL_TIME ? scope->alerts->wall_clock()
							  : scope->view.host->model.now;
}

static void evaluate(struct scope *scope, struct rule_run *run)
{
	read_clock(scope, run);
	run->rule->kind->scan(run);
	scope->alerts->counters->alerts_refused += run->findings.refused;
	run->findings.refused = 0;
	for (GList *link = run->findings.open.head, *next; link; link = next) {
		next = link->next;
		inside_follow(run, link->data);
		advance(scope, run, link->data);
	}
	run->last_time = run->now;
}

static struct rule_run *run_at(const GPtrArray *runs, guint index)
{
	return runs->pdata[index];
}

void scope_evaluate(struct scope *scope, enum rule_clock clock)
{
	for (guint i = 0; i < scope->runs->len; i++)
		if (run_at(scope->runs, i)->rule->kind->clock == clock)
			evaluate(scope, run_at(scope->runs, i));
}

void scope_evaluate_end(struct scope *scope)
{
	for (guint i = 0; i < scope->runs->len; i++)
		if (run_at(scope->runs, i)->rule->kind->at_end)
			evaluate(scope, run_at(scope->runs, i));
}

static void end_runs(struct scope *scope, GPtrArray *runs, enum resolution resolution)
{
	for (guint i = 0; i < runs->len; i++) {
		struct rule_run *run = run_at(runs, i);

		read_clock(scope, run);
		while (run->findings.open.length)
			resolve(scope, run, g_queue_peek_head(&run->findings.open), resolution);
		if (run->rule->kind->stop)
			run->rule->kind->stop(run);
		findings_release(&run->findings);
		g_free(run->state);
		g_free(run);
	}
	g_ptr_array_unref(runs);
}

static bool applies(const struct view *view, const struct rule *rule)
{
	const bool has_clock =
		rule->kind->clock == ON_WALL_TIME ? view->health != NULL : view->host != NULL;

	return has_clock && rule_is_on(rule) && rule_covers(rule, view);
}

/* Takes the run of that name out of `old`, or starts one. */
static struct rule_run *take_run(const struct scope *scope, GPtrArray *old, const struct rule *rule)
{
	for (guint i = 0; i < old->len; i++) {
		if (!strcmp(run_at(old, i)->rule->name, rule->name)) {
			run_at(old, i)->rule = rule;
			return g_ptr_array_steal_index(old, i);
		}
	}

	struct rule_run *run = g_new(struct rule_run, 1);

	*run = (struct rule_run){ .rule = rule, .view = &scope->view };
	findings_init(&run->findings);
	if (rule->kind->start)
		rule->kind->start(run);
	return run;
}

static void follow_rules(struct scope *scope)
{
	const GPtrArray *rules = scope->alerts->rules;
	g_autoptr(GPtrArray) applying = g_ptr_array_new();
	GPtrArray *old = scope->runs;

	scope->runs = g_ptr_array_new();
	for (guint i = 0; i < rules->len; i++) {
		if (!applies(&scope->view, rules->pdata[i]))
			continue;
		g_ptr_array_add(applying, rules->pdata[i]);
		g_ptr_array_add(scope->runs, take_run(scope, old, rules->pdata[i]));
	}
	scope->topics = rules_topics(applying);
	end_runs(scope, old, RESOLVED_RULE_REMOVED);
}

void alerts_set_rules(struct alerts *alerts, const GPtrArray *rules)
{
	alerts->rules = rules;
	for (guint i = 0; i < alerts->scopes->len; i++)
		follow_rules(alerts->scopes->pdata[i]);
}

void scope_open(struct scope *scope, struct alerts *alerts, const struct view *view)
{
	*scope = (struct scope){ *view, alerts, .runs = g_ptr_array_new() };
	g_ptr_array_add(alerts->scopes, scope);
	follow_rules(scope);
}

void scope_end(struct scope *scope)
{
	GPtrArray *runs = scope->runs;

	g_ptr_array_remove(scope->alerts->scopes, scope);
	scope->runs = g_ptr_array_new();
	end_runs(scope, runs, RESOLVED_SOURCE_ENDED);
}

void scope_close(struct scope *scope)
{
	scope_end(scope);
	g_clear_pointer(&scope->runs, g_ptr_array_unref);
	g_queue_clear_full(&scope->past, (GDestroyNotify) record_unref);
}

struct interest scope_interest(const struct scope *scope)
{
	struct interest interest = NO_INTEREST;

	for (guint i = 0; i < scope->runs->len; i++) {
		const struct rule *rule = run_at(scope->runs, i)->rule;

		if (rule->kind->want)
			rule->kind->want(rule, &interest);
	}
	return interest;
}

int64_t scope_oldest_need(const struct scope *scope)
{
	int64_t since = INT64_MAX;

	for (guint i = 0; i < scope->runs->len; i++) {
		const struct rule_run *run = run_at(scope->runs, i);

		for (const GList *link = run->findings.open.head; link && run->rule->kind->rereads;
		     link = link->next)
			since = MIN(since, ((const struct finding *) link->data)->since);
	}
	return since;
}

enum listing {
	LIST_AS_FIRED,
	LIST_CURRENT,
	LIST_OUTAGES,
};

static bool is_listed(enum listing listing, const struct rule_kind *kind)
{
	return listing != LIST_OUTAGES || kind->evidence == EVIDENCE_OUTAGE;
}

static void list_carried(const struct scope *scope, enum listing listing, GPtrArray *records)
{
	const GList *link = scope->alerts->carried.records.head;
	g_autofree char *own = link ? record_place_of(&scope->view) : NULL;

	for (; link; link = link->next) {
		const struct record *record = link->data;
		g_autofree char *place =
			is_listed(listing, record->kind) && g_str_has_prefix(record->key, own)
				? record_place(record)
				: NULL;

		if (!g_strcmp0(place, own))
			g_ptr_array_add(records, (gpointer) record);
	}
}

static GPtrArray *list_firing(const struct scope *scope, enum listing listing)
{
	GPtrArray *records = g_ptr_array_new();

	list_carried(scope, listing, records);
	for (guint i = 0; i < scope->runs->len; i++) {
		if (!is_listed(listing, run_at(scope->runs, i)->rule->kind))
			continue;
		for (const GList *link = run_at(scope->runs, i)->findings.open.head; link;
		     link = link->next) {
			const struct alert *alert = ((const struct finding *) link->data)->alert;

			if (alert && alert->told)
				g_ptr_array_add(records, listing == LIST_CURRENT && alert->current
								 ? (gpointer) alert->current
								 : alert->record);
		}
	}
	return records;
}

GPtrArray *scope_list_firing(const struct scope *scope, bool current)
{
	return list_firing(scope, current ? LIST_CURRENT : LIST_AS_FIRED);
}

const struct record *scope_find_outage(const struct scope *scope)
{
	g_autoptr(GPtrArray) records = list_firing(scope, LIST_OUTAGES);

	return records->len ? records->pdata[0] : NULL;
}
