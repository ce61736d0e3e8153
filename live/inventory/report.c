#include "live/inventory/report.h"

void report_init(struct report *report)
{
	*report = (struct report){
		g_array_new(FALSE, TRUE, sizeof(struct event)),
		g_string_new(NULL),
		g_array_new(FALSE, FALSE, sizeof(struct lookup)),
		g_ptr_array_new(),
	};
}

void report_release(struct report *report)
{
	g_array_unref(report->events);
	g_string_free(report->text, TRUE);
	g_array_unref(report->guests);
	g_ptr_array_unref(report->warnings);
}

struct event *report_add(struct report *report, enum event_kind kind)
{
	const guint index = report->events->len;
	struct event *event =
		&g_array_index(g_array_set_size(report->events, index + 1), struct event, index);

	event->kind = kind;
	event->cpu = ID_UNKNOWN;
	if (event_traits[kind].subject == ABOUT_TASK)
		event->task.target_cpu = event->task.vcpu_index = ID_UNKNOWN;
	return event;
}

struct event_text report_text(struct report *report, const char *text)
{
	if (!text || !*text)
		return (struct event_text){ 0 };

	const struct event_text span = { (uint32_t) report->text->len, (uint32_t) strlen(text) };

	g_string_append_len(report->text, text, (gssize) span.length + 1);
	return span;
}
