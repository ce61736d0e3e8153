#include "src/outputs/output.h"

#include "src/monitor.h"

/* Closed in reverse, so that printing, which also carries the log, outlasts those that log. */
static const struct output_kind *const kinds[] = {
	&incident_output, /* first, so that the others see its paths */
	&print_output,	  &hooks_output,	&socket_output,
	&listen_output,	  &alertmanager_output, &systemd_output,
};

struct outputs {
	size_t count;
	void *each[G_N_ELEMENTS(kinds)];
};

struct outputs *outputs_new(struct monitor *monitor)
{
	struct outputs *outputs = g_new0(struct outputs, 1);

	outputs->count = monitor->mode == MONITOR_SILENT ? 0 : G_N_ELEMENTS(kinds);
	for (size_t i = 0; i < outputs->count; i++)
		outputs->each[i] = kinds[i]->open(monitor);
	return outputs;
}

void outputs_free(struct outputs *outputs)
{
	for (size_t i = outputs->count; i-- > 0;)
		kinds[i]->close(outputs->each[i]);
	g_free(outputs);
}

bool outputs_configure(struct outputs *outputs, struct failure *failure)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->configure && !kinds[i]->configure(outputs->each[i], failure))
			return false;
	return true;
}

void outputs_deliver(struct outputs *outputs, const struct session *session, json_t *record)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->deliver)
			kinds[i]->deliver(outputs->each[i], session, record);
}

void outputs_summarize(struct outputs *outputs, const json_t *record)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->summarize)
			kinds[i]->summarize(outputs->each[i], record);
}

void outputs_advance(struct outputs *outputs, const struct session *session, bool ending)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->advance)
			kinds[i]->advance(outputs->each[i], session, ending);
}

size_t outputs_backlog(struct outputs *outputs)
{
	size_t backlog = 0;

	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->backlog)
			backlog += kinds[i]->backlog(outputs->each[i]);
	return backlog;
}
