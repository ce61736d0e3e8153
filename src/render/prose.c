#include "src/render/prose.h"

#include "src/render/render.h"
#include "src/render/sentence.h"
#include "src/util/table.h"
#include "src/util/text.h"

#include <inttypes.h>

/* Of a deep stack, only the innermost frames are shown. */
#define SHOWN_FRAMES 8

struct alert_text {
	const char *time, *name, *summary;
	bool firing, late;
	const char *host, *timeline, *shade; /* each may be NULL */
	const GArray *stack;		     /* likewise */
};

static void append_stack(GString *out, const GArray *frames)
{
	g_string_append(out, frames->len > SHOWN_FRAMES ? "    in ... > " : "    in ");
	for (guint i = frames->len - MIN(frames->len, SHOWN_FRAMES); i < frames->len; i++) {
		text_append_printable(
			out, named_frame_label(&g_array_index(frames, struct named_frame, i)));
		g_string_append(out, i + 1 < frames->len ? " > " : "\n");
	}
}

static void append_alert(GString *out, const struct alert_text *alert)
{
	g_string_append_printf(
		out, "%.21sZ %s%-8s%s %s", alert->time, alert->shade ? alert->shade : "",
		alert->firing ? "FIRING" : "resolved", alert->shade ? "\033[0m" : "", alert->name);
	if (alert->host)
		text_append_printable(g_string_append(out, " on "), alert->host);
	g_string_append(out, alert->late ? " (late): " : ": ");
	text_append_printable(out, alert->summary);
	g_string_append_c(out, '\n');
	if (alert->firing && alert->stack && alert->stack->len)
		append_stack(out, alert->stack);
	if (alert->firing && alert->timeline) {
		text_append_printable(g_string_append(out, "    timeline: "), alert->timeline);
		g_string_append_c(out, '\n');
	}
}

void prose_alert(GString *out, const struct record *record, bool colour)
{
	const char *alarm = record->severity == SEVERITY_CRITICAL ? "\033[1;31m" : "\033[1;33m";
	const char *shade = record->fired ? "\033[32m" : alarm;
	const struct short_text time = units_time(record->time);
	g_autofree char *summary = sentence_of(record);
	g_autofree char *host = view_host_label(record->host, record->boot);
	g_autofree char *timeline =
		record->incident ? g_strconcat(record->incident, INCIDENT_SVG, NULL) : NULL;

	append_alert(out, &(struct alert_text){ time.text, record->name, summary, !record->fired,
						record->late, host, timeline, colour ? shade : NULL,
						record->evidence.stack });
}

void prose_answered_alert(GString *out, const json_t *record)
{
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
	g_autofree char *host = render_host_label(record);
	const json_t *each;
	size_t i;

	json_array_foreach (json_object_get(record, "stack"), i, each) {
		const struct named_frame frame = { json_get_text(each, "address", NULL),
						   json_get_text(each, "function", NULL) };

		g_array_append_val(stack, frame);
	}
	append_alert(out, &(struct alert_text){
				  .time = json_get_text(record, "time", ""),
				  .name = json_get_text(record, "name", ""),
				  .summary = json_get_text(record, "summary", ""),
				  .firing = !strcmp(json_get_text(record, "state", ""), "firing"),
				  .late = json_is_true(json_object_get(record, "late")),
				  .host = host,
				  .timeline = json_get_text(json_object_get(record, "incident"),
							    "svg", NULL),
				  .stack = stack,
			  });
}

void prose_summary(GString *out, const struct view *view)
{
	g_autoptr(json_t) summary = render_summary(view);
	const json_t *cpus = json_object_get(summary, "cpus");
	const json_t *vcpus = json_object_get(summary, "vcpus");
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	text_append_printable(g_string_append(out, "Summary of "), host);
	text_append_printable(g_string_append_c(out, '/'), view->session_name);
	g_string_append_printf(out, ": %" PRIu64 " events, %" PRIu64 " lost, %s reader\n",
			       view->host->model.trace_events,
			       view->host->sched.losses.totals.events, view->reader);
	if (json_array_size(cpus))
		table_append(out, "  ", cpus, "cpu switches tid");
	if (json_array_size(vcpus))
		table_append(g_string_append_c(out, '\n'), "  ", vcpus,
			     "vm vcpu tid run_ns steal_ns slices");
}
