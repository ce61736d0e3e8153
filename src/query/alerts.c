/* The `alerts` question: those that are firing, or that were at some time in a range. */
#include "src/query/query.h"
#include "src/render/prose.h"
#include "src/util/times.h"

static gint compare_times(gconstpointer a, gconstpointer b)
{
	const struct record *left = *(struct record *const *) a,
			    *right = *(struct record *const *) b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return (left->serial > right->serial) - (left->serial < right->serial);
}

/* Adds both records of each alert that overlaps the range. Each session has its own newest time. */
static bool add_range(const struct query *query, const struct scope *scope, GPtrArray *records,
		      struct failure *failure)
{
	const int64_t now =
		scope->view.host ? scope->view.host->model.now : scope->alerts->wall_clock();
	g_autoptr(GPtrArray) firing = scope_list_firing(scope, false);
	struct typed_time ends[2] = { { .time = INT64_MIN }, { .time = INT64_MAX } };

	if (!time_parse_range(json_get_text(query->request, "from", NULL),
			      json_get_text(query->request, "to", NULL),
			      (struct time_base){ now, now }, ends, failure))
		return false;
	if (ends[0].time > ends[1].time)
		return failure_set(failure, "--from is later than --to; swap them");
	for (const GList *link = scope->past.head; link; link = link->next) {
		const struct record *record = link->data;

		if (record->since > ends[1].time || record->time < ends[0].time)
			continue;
		g_ptr_array_add(records, (gpointer) record->fired);
		g_ptr_array_add(records, (gpointer) record);
	}
	for (guint i = 0; i < firing->len; i++)
		if (((const struct record *) firing->pdata[i])->since <= ends[1].time &&
		    now >= ends[0].time)
			g_ptr_array_add(records, firing->pdata[i]);
	return true;
}

static bool answer_alerts(const struct query *query, json_t *answer, struct failure *failure)
{
	const bool is_range =
		json_object_get(query->request, "from") || json_object_get(query->request, "to");
	const guint count = query->scopes->len + (is_range ? query->ended->len : 0);
	g_autoptr(GPtrArray) records = g_ptr_array_new();
	json_t *alerts = json_array();

	json_put(answer, "alerts", alerts);
	json_put(answer, "ranged", json_boolean(is_range));
	for (guint i = 0; i < count; i++) {
		const struct scope *scope = i < query->scopes->len
						    ? query->scopes->pdata[i]
						    : query->ended->pdata[i - query->scopes->len];

		if (scope->view.host_name && !query_selects_view(query, &scope->view))
			continue;
		if (!is_range)
			g_ptr_array_extend_and_steal(records, scope_list_firing(scope, false));
		else if (!add_range(query, scope, records, failure))
			return false;
	}
	if (is_range)
		g_ptr_array_sort(records, compare_times);
	for (guint i = 0; i < records->len; i++) {
		g_autoptr(json_t) record = render_record(records->pdata[i]);

		if (selector_takes(query->choice.vm, json_get_text(record, "vm", NULL),
				   json_get_text(record, "vm_uuid", NULL)))
			json_array_append(alerts, record);
	}
	return true;
}

static void print_alerts(GString *out, const json_t *answer)
{
	const json_t *alerts = json_object_get(answer, "alerts");

	for (size_t i = 0; i < json_array_size(alerts); i++)
		prose_answered_alert(out, json_array_get(alerts, i));
	if (!json_array_size(alerts))
		g_string_append(out, json_is_true(json_object_get(answer, "ranged"))
					     ? "No alert was firing then.\n"
					     : "No alert is firing.\n");
}

const struct question alerts_question = {
	.name = "alerts",
	.takes = PARAMETER_RANGE | PARAMETER_VM,
	.answer = answer_alerts,
	.print = print_alerts,
	.of_watcher = true,
};
