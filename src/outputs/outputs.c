#include "src/outputs/outputs.h"

#include "src/outputs/hooks.h"
#include "src/outputs/metrics/listen.h"
#include "src/outputs/print.h"

/* Nothing else refers to these, so they have no headers. */
extern const struct output_kind incident_output, alertmanager_output;

/* Closed in reverse, so that printing, which also carries the log, outlasts those that log. */
static const struct output_kind *const kinds[] = {
	&print_output, &hooks_output, &incident_output, &listen_output, &alertmanager_output,
};

struct outputs {
	size_t count;
	void *each[G_N_ELEMENTS(kinds)];
};

#define FOR_OUTPUTS_WITH(outputs, member)             \
	for (size_t i = 0; i < (outputs)->count; i++) \
		if (kinds[i]->member)

void outputs_list_options(GPtrArray *groups)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		g_ptr_array_add(groups, (gpointer) &kinds[i]->options);
}

struct outputs *outputs_new(const struct output_context *context)
{
	struct outputs *outputs = g_new0(struct outputs, 1);

	outputs->count = context ? G_N_ELEMENTS(kinds) : 0;
	for (size_t i = 0; i < outputs->count; i++)
		kinds[i]->open(outputs->each[i] = g_malloc0(kinds[i]->size), context);
	return outputs;
}

void outputs_free(struct outputs *outputs)
{
	for (size_t i = outputs->count; i-- > 0;) {
		kinds[i]->close(outputs->each[i]);
		g_free(outputs->each[i]);
	}
	g_free(outputs);
}

bool outputs_configure(struct outputs *outputs, const struct settings *settings,
		       struct failure *failure)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (!kinds[i]->configure(outputs->each[i],
					 settings_of(settings, &kinds[i]->options), failure))
			return false;
	return true;
}

static char *name_incident(void *context, const struct view *view, const struct record *record)
{
	struct outputs *outputs = context;
	char *stem = NULL;

	FOR_OUTPUTS_WITH (outputs, name_incident)
		stem = stem ? stem : kinds[i]->name_incident(outputs->each[i], view, record);
	return stem;
}

static void deliver(void *context, const struct view *view, const struct record *record)
{
	struct outputs *outputs = context;

	FOR_OUTPUTS_WITH (outputs, deliver)
		kinds[i]->deliver(outputs->each[i], view, record);
}

struct alert_sink outputs_sink(struct outputs *outputs)
{
	return (struct alert_sink){ name_incident, deliver, outputs };
}

void outputs_advance(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, advance)
		kinds[i]->advance(outputs->each[i], view);
}

void outputs_session_ending(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, session_ending)
		kinds[i]->session_ending(outputs->each[i], view);
}

void outputs_session_ended(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, session_ended)
		kinds[i]->session_ended(outputs->each[i], view);
}

size_t outputs_backlog(const struct outputs *outputs)
{
	size_t backlog = 0;

	FOR_OUTPUTS_WITH (outputs, backlog)
		backlog += kinds[i]->backlog(outputs->each[i]);
	return backlog;
}
