#include "src/outputs/prose.h"

#include "src/util/table.h"
#include "src/util/text.h"

#include <inttypes.h>

/* Of a deep stack, only the innermost frames are shown. */
#define SHOWN_FRAMES 8

static void append_stack(GString *out, const json_t *frames)
{
	const size_t depth = json_array_size(frames);

	g_string_append(out, depth > SHOWN_FRAMES ? "    in ... > " : "    in ");
	for (size_t i = depth - MIN(depth, SHOWN_FRAMES); i < depth; i++) {
		const json_t *frame = json_array_get(frames, i);

		text_append_printable(out, json_get_text(frame, "function",
							 json_get_text(frame, "address", "?")));
		g_string_append(out, i + 1 < depth ? " > " : "\n");
	}
}

void prose_alert(GString *out, const json_t *record, bool colour)
{
	const bool firing = !strcmp(json_get_text(record, "state", ""), "firing");
	const bool critical = !strcmp(json_get_text(record, "severity", ""), "critical");
	const char *shade = !firing ? "\033[32m" : critical ? "\033[1;31m" : "\033[1;33m";
	const char *host = json_get_text(record, "host", NULL);
	const char *timeline = json_get_text(json_object_get(record, "incident"), "svg", NULL);

	g_string_append_printf(out, "%.21sZ %s%-8s%s %s ", json_get_text(record, "time", ""),
			       colour ? shade : "", firing ? "FIRING" : "resolved",
			       colour ? "\033[0m" : "", json_get_text(record, "name", ""));
	if (host) {
		g_string_append(out, "on ");
		text_append_printable(out, host);
	} else {
		g_string_truncate(out, out->len - 1);
	}
	g_string_append(out, ": ");
	text_append_printable(out, json_get_text(record, "summary", ""));
	g_string_append_c(out, '\n');
	if (firing && json_array_size(json_object_get(record, "stack")))
		append_stack(out, json_object_get(record, "stack"));
	if (firing && timeline) {
		g_string_append(out, "    timeline: ");
		text_append_printable(out, timeline);
		g_string_append_c(out, '\n');
	}
}

void prose_summary(GString *out, const json_t *record)
{
	const json_t *cpus = json_object_get(record, "cpus");
	const json_t *vcpus = json_object_get(record, "vcpus");

	g_string_append(out, "Summary of ");
	text_append_printable(out, json_get_text(record, "host", ""));
	g_string_append_c(out, '/');
	text_append_printable(out, json_get_text(record, "session", ""));
	g_string_append_printf(out, ": %" PRId64 " events, %" PRId64 " lost, %s reader\n",
			       json_get_integer(record, "events", 0),
			       json_get_integer(record, "lost_events", 0),
			       json_get_text(record, "reader", "no"));
	if (json_array_size(cpus))
		table_append(out, "  ", cpus, "cpu switches tid");
	if (json_array_size(vcpus)) {
		g_string_append_c(out, '\n');
		table_append(out, "  ", vcpus, "vm vcpu tid run_ns steal_ns slices");
	}
}
