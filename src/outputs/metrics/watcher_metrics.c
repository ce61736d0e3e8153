#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/pages.h"
#include "src/render/sentence.h"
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

static unsigned count_firing(const struct rule_run *run)
{
	unsigned count = 0;

	for (const GList *link = run->findings.open.head; link; link = link->next)
		count += finding_is_firing(link->data);
	return count;
}

static void write_alerts(GString *out, const struct alerts *alerts)
{
	g_autoptr(GTree) firing = gauges_new();

	for (guint i = 0; i < alerts->scopes->len; i++) {
		const struct scope *scope = alerts->scopes->pdata[i];
		g_autofree char *place = account_labels_of(&scope->view);

		for (guint j = 0; j < scope->runs->len; j++) {
			const struct rule_run *run = scope->runs->pdata[j];
			g_autofree char *rule =
				exposition_labels(place, "rule", run->rule->kind->name);

			*gauge_at(firing,
				  exposition_labels(rule, "severity",
						    severity_name(run->rule->severity)),
				  0) += count_firing(run);
		}
	}
	write_gauges(out, "alerts_firing", "Alerts that are firing now.", firing);
}

static void write_blind_spots(GString *out, const struct alerts *alerts)
{
	g_autoptr(GTree) blind = gauges_new();

	for (guint i = 0; i < alerts->scopes->len; i++) {
		const struct view *view = &((const struct scope *) alerts->scopes->pdata[i])->view;
		g_autofree char *place = account_labels_of(view);

		for (guint j = 0; view->blind_spots && j < view->blind_spots->len; j++) {
			const struct blind_spot *spot =
				&g_array_index(view->blind_spots, struct blind_spot, j);
			g_autofree char *labels = exposition_labels(place, "reason", spot->reason);

			for (guint k = 0; k < spot->rules->len; k++)
				gauge_at(blind,
					 exposition_labels(labels, "rule", spot->rules->pdata[k]),
					 1);
		}
	}
	write_gauges(out, "rule_blind", "1 for each reason that keeps a rule from seeing all.",
		     blind);
}

/* Why the scope's source is down, for g_free(); or NULL. It may be before a rule says so. */
static char *outage_of(const struct scope *scope)
{
	if (!scope->view.health)
		return NULL;
	if (scope->view.health->problem)
		return g_strdup(scope->view.health->problem);

	const struct record *record = scope_find_outage(scope);

	return record ? sentence_of(record) : NULL;
}

static void write_sources(GString *out, const struct alerts *alerts)
{
	g_autoptr(GTree) ups = gauges_new();
	g_autoptr(GTree) lags = gauges_new();
	g_autoptr(GTree) stops = gauges_new();

	for (guint i = 0; i < alerts->scopes->len; i++) {
		const struct scope *scope = alerts->scopes->pdata[i];

		if (!scope->view.health)
			continue;

		g_autofree char *place = account_labels_of(&scope->view);
		g_autofree char *labels = exposition_labels(place, "url", scope->view.health->url);
		g_autofree char *outage = outage_of(scope);
		double *up = gauge_at(ups, g_strdup(labels), 1);

		if (outage)
			*up = 0;
		if (scope->view.host) {
			double *lag = gauge_at(lags, g_strdup(labels), 0);

			*lag = MAX(*lag, (double) scope->view.health->lag_ns / 1e9);
			*gauge_at(stops, g_strdup(labels), 0) =
				losses_stopped(&scope->view.host->sched);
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

static size_t sum_history(const GPtrArray *scopes)
{
	size_t bytes = 0;

	for (guint i = 0; i < scopes->len; i++) {
		const struct host *host = ((const struct scope *) scopes->pdata[i])->view.host;

		bytes += host ? host->model.history.bytes : 0;
	}
	return bytes;
}

static void write_history(GString *out, const struct alerts *alerts)
{
	g_autoptr(GTree) cuts = gauges_new();

	for (guint i = 0; i < alerts->scopes->len; i++) {
		const struct view *view = &((const struct scope *) alerts->scopes->pdata[i])->view;
		const char *limit = view->host ? view_history_cut_by(view) : NULL;
		g_autofree char *place = limit ? account_labels_of(view) : NULL;

		if (limit)
			gauge_at(cuts, exposition_labels(place, "limit", limit), 1);
	}
	write_gauges(out, "history_cut_short", "1 while a limit on memory shortens the window.",
		     cuts);
	write_single(out, "total_history_bytes", "gauge",
		     sum_history(alerts->scopes) + sum_history(alerts->ended),
		     "Memory that all windows hold, those of ended sessions too.");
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
		{ "journal", counters->journal_drops },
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

void page_watcher_metrics(GString *out, const struct alerts *alerts, const struct ledger *ledger)
{
	const struct counters *counters = alerts->counters;

	write_alerts(out, alerts);
	write_single(out, "alerts_fired_total", "counter", counters->alerts_fired,
		     "Alerts that have fired.");
	write_blind_spots(out, alerts);
	write_sources(out, alerts);
	write_history(out, alerts);
	write_single(out, "sessions", "gauge", g_hash_table_size(ledger->marks),
		     "Sessions being watched.");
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

bool page_health(GString *out, const struct alerts *alerts)
{
	bool healthy = true;

	for (guint i = 0; i < alerts->scopes->len; i++) {
		const struct scope *scope = alerts->scopes->pdata[i];
		g_autofree char *outage = outage_of(scope);

		if (!outage)
			continue;
		healthy = false;
		text_append_printable(out, scope->view.health->url);
		g_string_append(out, ": ");
		text_append_printable(out, outage);
		g_string_append_c(out, '\n');
	}
	return healthy;
}
