#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/pages.h"
#include "src/util/text.h"

/* Gauges are gathered by their labels first, since two scopes may have the same ones. */
static GTree *gauges_new(void)
{
	return g_tree_new_full(exposition_compare, NULL, g_free, g_free);
}

/* Takes `labels` over. */
static double *gauge_at(GTree *gauges, char *labels, double initial)
{
	double *value = g_tree_lookup(gauges, labels);

	if (value) {
		g_free(labels);
		return value;
	}
	value = g_memdup2(&initial, sizeof(initial));
	g_tree_insert(gauges, labels, value);
	return value;
}

static void write_gauges(GString *out, const char *name, const char *help, GTree *gauges)
{
	exposition_family(out, name, "gauge", help);
	for (GTreeNode *node = g_tree_node_first(gauges); node; node = g_tree_node_next(node))
		exposition_sample(out, name, g_tree_node_key(node),
				  *(const double *) g_tree_node_value(node));
}

static unsigned count_firing(const struct alert_set *set)
{
	unsigned count = 0;

	for (const GList *link = set->open.head; link; link = link->next)
		count += alert_is_firing(link->data);
	return count;
}

static void write_alerts(GString *out, const struct monitor *monitor)
{
	g_autoptr(GTree) firing = gauges_new();

	for (guint i = 0; i < monitor->scopes->len; i++) {
		const struct alerts *scope = monitor->scopes->pdata[i];
		g_autofree char *place =
			ledger_session_labels(scope->host_name, scope->session_name);

		for (guint j = 0; j < scope->sets->len; j++) {
			const struct alert_set *set = scope->sets->pdata[j];
			g_autofree char *rule =
				exposition_labels(place, "rule", set->rule->kind->name);

			*gauge_at(firing, exposition_labels(rule, "severity", set->rule->severity),
				  0) += count_firing(set);
		}
	}
	write_gauges(out, "alerts_firing", "Alerts that are firing now.", firing);
}

/* Why the scope's source is down, or NULL. A source may be down before a rule says so. */
static const char *outage_of(const struct alerts *scope)
{
	if (scope->health->problem)
		return scope->health->problem;
	for (guint i = 0; i < scope->sets->len; i++) {
		const struct alert_set *set = scope->sets->pdata[i];
		const struct alert *alert = set->open.head ? set->open.head->data : NULL;

		if (set->rule->kind == &source_down_rule && alert_is_firing(alert))
			return json_get_text(alert->record, "summary", "it is down");
	}
	return NULL;
}

static void write_sources(GString *out, const struct monitor *monitor)
{
	g_autoptr(GTree) ups = gauges_new();
	g_autoptr(GTree) lags = gauges_new();
	g_autoptr(GTree) stops = gauges_new();

	for (guint i = 0; i < monitor->scopes->len; i++) {
		const struct alerts *scope = monitor->scopes->pdata[i];

		if (!scope->health)
			continue;

		g_autofree char *place =
			ledger_session_labels(scope->host_name, scope->session_name);
		g_autofree char *labels = exposition_labels(place, "url", scope->health->url);
		double *up = gauge_at(ups, g_strdup(labels), 1);

		if (outage_of(scope))
			*up = 0;
		if (scope->session) {
			double *lag = gauge_at(lags, g_strdup(labels), 0);

			*lag = MAX(*lag, (double) scope->health->lag_ns / 1e9);
			*gauge_at(stops, g_strdup(labels), 0) =
				losses_stopped(&scope->session->host->sched);
		}
	}
	write_gauges(out, "source_up", "Whether the relay or the session is working.", ups);
	write_gauges(out, "source_lag_seconds", "How far analysis is behind the session.", lags);
	write_gauges(out, "source_stopped", "Whether tracing was stopped on the host.", stops);
}

static void write_single(GString *out, const char *name, const char *type, uint64_t value,
			 const char *help)
{
	exposition_family(out, name, type, help);
	exposition_sample(out, name, "", (double) value);
}

static void write_drops(GString *out, const struct counters *counters, const struct ledger *ledger)
{
	const struct {
		const char *kind;
		uint64_t count;
	} drops[] = {
		{ "stdout", counters->stdout_drops },
		{ "hook", counters->hook_drops },
		{ "log", counters->log_drops },
		{ "alertmanager", counters->alertmanager_drops },
		{ "incident", counters->incident_drops },
		{ "alert", counters->alerts_refused },
		{ "session", counters->sessions_refused },
		{ "series", ledger->refused },
	};

	exposition_family(out, "drops_total", "counter",
			  "What an output could not take, or the watcher refused at a limit.");
	for (size_t i = 0; i < G_N_ELEMENTS(drops); i++)
		exposition_sample_with(out, "drops_total", "", "kind", drops[i].kind,
				       (double) drops[i].count);
}

void page_watcher_metrics(GString *out, const struct monitor *monitor, const struct ledger *ledger)
{
	const struct counters *counters = &monitor->counters;

	write_alerts(out, monitor);
	write_single(out, "alerts_fired_total", "counter", counters->alerts_fired,
		     "Alerts that have fired.");
	write_sources(out, monitor);
	write_single(out, "sessions", "gauge", monitor->sessions->len, "Sessions being watched.");
	write_single(out, "events_total", "counter", counters->events,
		     "Events read from all sessions.");
	write_single(out, "lost_events_total", "counter", counters->lost_events,
		     "Events that the tracers of all sessions dropped.");
	write_single(out, "reconnects_total", "counter", counters->reconnects,
		     "Times that a session was attached again.");
	write_single(out, "hook_failures_total", "counter", counters->hook_failures,
		     "Runs of a hook that failed or timed out.");
	write_drops(out, counters, ledger);
	exposition_family(out, "build_info", "gauge", "The version of schedwatch; always 1.");
	exposition_sample_with(out, "build_info", "", "version", SCHEDWATCH_VERSION, 1);
}

bool page_health(GString *out, const struct monitor *monitor)
{
	bool healthy = true;

	for (guint i = 0; i < monitor->scopes->len; i++) {
		const struct alerts *scope = monitor->scopes->pdata[i];
		const char *outage = scope->health ? outage_of(scope) : NULL;

		if (!outage)
			continue;
		healthy = false;
		text_append_printable(out, scope->health->url);
		g_string_append(out, ": ");
		text_append_printable(out, outage);
		g_string_append_c(out, '\n');
	}
	return healthy;
}
