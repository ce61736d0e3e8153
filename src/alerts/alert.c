#include "src/alerts/alert.h"

#include "live/system/clock.h"
#include "src/alerts/record.h"
#include "src/monitor.h"
#include "src/session.h"
#include "src/util/log.h"

static guint hash_subject(gconstpointer key)
{
	const struct subject *subject = key;

	return (guint) subject->tid * 31 + (guint) subject->instance;
}

static gboolean same_subject(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct subject));
}

struct alert *alert_find(const struct alert_set *set, struct subject subject)
{
	return set->open.length ? g_hash_table_lookup(set->by_subject, &subject) : NULL;
}

static struct alert *open_alert(struct alert_set *set, struct subject subject)
{
	if (set->open.length == OPEN_ALERT_LIMIT) {
		if (!set->alerts->monitor->counters.alerts_refused++)
			log_warning("%s has %d open alerts in one session and raises no more; "
				    "narrow its globs or raise its threshold",
				    set->rule->name, OPEN_ALERT_LIMIT);
		return NULL;
	}

	struct alert *alert = g_new0(struct alert, 1);

	alert->subject = subject;
	alert->since = alert->first_breach = set->alerts->now;
	alert->threshold = set->rule->above;
	alert->link.data = alert;
	g_hash_table_insert(set->by_subject, &alert->subject, alert);
	g_queue_push_tail_link(&set->open, &alert->link);
	return alert;
}

struct alert *alert_breach(struct alert_set *set, struct subject subject, double value)
{
	struct alert *alert = alert_find(set, subject);

	if (!alert && !(alert = open_alert(set, subject)))
		return NULL;
	alert->value = alert->breached ? MAX(alert->value, value) : value;
	alert->peak = MAX(alert->peak, value);
	alert->breached = true;
	return alert;
}

double alert_threshold(const struct alert_set *set, const struct alert *alert)
{
	return alert_is_firing(alert) && set->rule->below != RULE_UNSET ? set->rule->below
									: set->rule->above;
}

static void fire(struct alert_set *set, struct alert *alert)
{
	alert->record = record_firing(set, alert);
	set->alerts->monitor->counters.alerts_fired++;
	outputs_deliver(set->alerts->monitor->outputs, set->alerts->session, alert->record);
}

/* A pending alert just goes away. */
static void close_alert(struct alert_set *set, struct alert *alert, const char *reason)
{
	if (alert_is_firing(alert)) {
		g_autoptr(json_t) record = record_resolved(set, alert, reason);

		outputs_deliver(set->alerts->monitor->outputs, set->alerts->session, record);
	}
	g_hash_table_remove(set->by_subject, &alert->subject);
	g_queue_unlink(&set->open, &alert->link);
	blame_release(&alert->blame);
	json_decref(alert->record);
	g_free(alert->subject_text);
	g_free(alert);
}

static void advance(struct alert_set *set, struct alert *alert)
{
	const int64_t now = set->alerts->now;

	if (alert->breached) {
		alert->breached = false;
		alert->clear_since = alert->unknown_ticks = 0;
		if (!alert->record &&
		    (double) (now - alert->first_breach) >= set->rule->pending_for)
			fire(set, alert);
		return;
	}

	const enum verdict verdict = set->rule->kind->judge(set, alert);

	alert->unknown_ticks = verdict == VERDICT_UNKNOWN ? alert->unknown_ticks + 1 : 0;
	if (verdict != VERDICT_CLEAR)
		alert->clear_since = 0;
	else if (!alert->clear_since)
		alert->clear_since = now;
	if (!alert->record)
		close_alert(set, alert, NULL);
	else if (verdict == VERDICT_EXITED)
		close_alert(set, alert, "exited");
	else if (verdict == VERDICT_LOST || alert->unknown_ticks > UNKNOWN_TICK_LIMIT)
		close_alert(set, alert, "source_ended");
	else if (verdict == VERDICT_CLEAR &&
		 (double) (now - alert->clear_since) >= set->rule->clear_after)
		close_alert(set, alert, "recovered");
}

static void read_clock(struct alerts *alerts, enum rule_clock clock)
{
	alerts->now = clock == ON_WALL_TIME ? clock_wall_ns() : alerts->session->host->model.now;
}

static void evaluate(struct alert_set *set)
{
	set->rule->kind->scan(set);
	for (GList *link = set->open.head, *next; link; link = next) {
		next = link->next;
		advance(set, link->data);
	}
	set->last_time = set->alerts->now;
}

void alerts_evaluate(struct alerts *alerts, enum rule_clock clock)
{
	read_clock(alerts, clock);
	for (guint i = 0; i < alerts->sets->len; i++) {
		struct alert_set *set = alerts->sets->pdata[i];

		if (set->rule->kind->clock == clock)
			evaluate(set);
	}
}

void alerts_evaluate_end(struct alerts *alerts)
{
	read_clock(alerts, ON_TRACE_TIME);
	for (guint i = 0; i < alerts->sets->len; i++) {
		struct alert_set *set = alerts->sets->pdata[i];

		if (set->rule->kind->at_end)
			evaluate(set);
	}
}

static void close_sets(GPtrArray *sets, const char *reason)
{
	for (guint i = 0; i < sets->len; i++) {
		struct alert_set *set = sets->pdata[i];

		read_clock(set->alerts, set->rule->kind->clock);
		while (set->open.length)
			close_alert(set, g_queue_peek_head(&set->open), reason);
		g_hash_table_unref(set->by_subject);
		g_free(set->state);
		g_free(set);
	}
	g_ptr_array_unref(sets);
}

static bool applies(const struct alerts *alerts, const struct rule *rule)
{
	const bool has_clock = rule->kind->clock == ON_WALL_TIME ? alerts->health != NULL
								 : alerts->session != NULL;

	/* A relay's failure concerns every host on it. */
	return has_clock && rule_is_on(rule) &&
	       (!alerts->host_name || rule_glob_matches(rule->host, alerts->host_name));
}

static struct alert_set *take_set(struct alerts *alerts, GPtrArray *old, const struct rule *rule)
{
	for (guint i = 0; i < old->len; i++)
		if (!strcmp(((struct alert_set *) old->pdata[i])->rule->name, rule->name))
			return g_ptr_array_steal_index(old, i);

	struct alert_set *set = g_new0(struct alert_set, 1);

	set->alerts = alerts;
	set->by_subject = g_hash_table_new(hash_subject, same_subject);
	return set;
}

void alerts_configure(struct alerts *alerts)
{
	const GPtrArray *rules = alerts->monitor->config->rules;
	GPtrArray *old = alerts->sets;

	alerts->sets = g_ptr_array_new();
	for (guint i = 0; i < rules->len; i++) {
		const struct rule *rule = rules->pdata[i];

		if (!applies(alerts, rule))
			continue;

		struct alert_set *set = take_set(alerts, old, rule);

		set->rule = rule;
		if (rule->kind->prepare)
			rule->kind->prepare(set);
		g_ptr_array_add(alerts->sets, set);
	}
	close_sets(old, "rule_removed");
}

void alerts_open(struct alerts *alerts)
{
	alerts->sets = g_ptr_array_new();
	g_ptr_array_add(alerts->monitor->scopes, alerts);
	alerts_configure(alerts);
}

void alerts_close(struct alerts *alerts)
{
	g_ptr_array_remove(alerts->monitor->scopes, alerts);
	close_sets(g_steal_pointer(&alerts->sets), "source_ended");
}

void alerts_list_firing(const struct alerts *alerts, json_t *records)
{
	for (guint i = 0; i < alerts->sets->len; i++) {
		const struct alert_set *set = alerts->sets->pdata[i];

		for (const GList *link = set->open.head; link; link = link->next)
			if (alert_is_firing(link->data))
				json_array_append(records, ((struct alert *) link->data)->record);
	}
}
