#include "src/outputs/outputs.h"

#include "src/outputs/hooks.h"
#include "src/outputs/journal/filer.h"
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
	void *presets[G_N_ELEMENTS(kinds)];
	struct filer *filer; /* NULL if there are no outputs */
	/* Records on their way to the outputs and the journal, and from that to the recipients. */
	struct pacer unfiled, filed;
};

#define FOR_OUTPUTS_WITH(outputs, member)             \
	for (size_t i = 0; i < (outputs)->count; i++) \
		if (kinds[i]->member)

void outputs_list_options(GPtrArray *groups)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		g_ptr_array_add(groups, (gpointer) &kinds[i]->options);
	g_ptr_array_add(groups, (gpointer) &journal_options);
}

static void list_recipients(void *context, GPtrArray *names)
{
	const struct outputs *outputs = context;

	FOR_OUTPUTS_WITH (outputs, list_recipients)
		kinds[i]->list_recipients(outputs->each[i], names);
}

static void tell_recipients(void *context, void *record)
{
	const struct outputs *outputs = context;

	FOR_OUTPUTS_WITH (outputs, list_recipients)
		kinds[i]->deliver(outputs->each[i], record);
	record_unref(record);
}

/* A disk that has been slow lets thousands through at once. */
static void pass(void *context, const struct record *record)
{
	struct outputs *outputs = context;

	pacer_add(&outputs->filed,
		  (struct errand){ tell_recipients, outputs, (void *) record_ref(record) });
}

static void resume(void *context, const char *recipient, const struct debt *debt)
{
	const struct outputs *outputs = context;

	FOR_OUTPUTS_WITH (outputs, resume)
		kinds[i]->resume(outputs->each[i], recipient, debt->record, debt->has_heard);
}

static void sign(void *filer, const char *recipient, const struct record *record)
{
	filer_sign(filer, recipient, record);
}

static void hand_out(void *context, void *record)
{
	struct outputs *outputs = context;

	for (size_t i = 0; i < outputs->count; i++)
		if (kinds[i]->deliver && !kinds[i]->list_recipients)
			kinds[i]->deliver(outputs->each[i], record);
	if (outputs->filer)
		filer_deliver(outputs->filer, record);
	record_unref(record);
}

static void catch_up(struct outputs *outputs)
{
	pacer_flush(&outputs->unfiled);
	pacer_flush(&outputs->filed);
}

struct outputs *outputs_new(struct output_context *context)
{
	struct outputs *outputs = g_new0(struct outputs, 1);

	if (!context)
		return outputs;
	outputs->count = G_N_ELEMENTS(kinds);
	pacer_init(&outputs->unfiled, context->runtime->live ? context->runtime->loop : NULL);
	pacer_init(&outputs->filed, outputs->unfiled.loop);
	context->records = &outputs->unfiled;
	context->sign = sign;
	context->context = outputs->filer =
		filer_new(context->runtime, context->alerts,
			  &(struct filer_sink){ list_recipients, pass, outputs });
	for (size_t i = 0; i < outputs->count; i++) {
		outputs->presets[i] = options_new(&kinds[i]->options);
		kinds[i]->open(outputs->each[i] = g_malloc0(kinds[i]->size), context);
	}
	return outputs;
}

void outputs_free(struct outputs *outputs)
{
	catch_up(outputs);
	g_clear_pointer(&outputs->filer, filer_free);
	for (size_t i = outputs->count; i-- > 0;) {
		kinds[i]->close(outputs->each[i]);
		options_free(&kinds[i]->options, outputs->presets[i]);
		g_free(outputs->each[i]);
	}
	g_free(outputs);
}

bool outputs_configure(struct outputs *outputs, const struct settings *settings, bool dry_run,
		       struct failure *failure)
{
	static const struct journal_settings no_journal;

	if (!outputs->filer)
		return true;
	catch_up(outputs);
	if (!filer_configure(outputs->filer,
			     dry_run ? &no_journal : settings_of(settings, &journal_options),
			     failure))
		return false;
	for (size_t i = 0; i < outputs->count; i++)
		if (!kinds[i]->configure(outputs->each[i],
					 dry_run && kinds[i]->acts
						 ? outputs->presets[i]
						 : settings_of(settings, &kinds[i]->options),
					 failure))
			return false;
	filer_collect(outputs->filer, resume);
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

static void deliver(void *context, const struct record *record)
{
	struct outputs *outputs = context;

	pacer_add(&outputs->unfiled,
		  (struct errand){ hand_out, outputs, (void *) record_ref(record) });
}

/* It must not overtake its alert's firing, and there will be another. */
static void update(void *context, const struct record *current)
{
	struct outputs *outputs = context;

	if (outputs->unfiled.waiting.length)
		return;
	FOR_OUTPUTS_WITH (outputs, update)
		kinds[i]->update(outputs->each[i], current);
}

static void overhear(void *context, const struct view *view, const struct record *record)
{
	struct outputs *outputs = context;

	if (outputs->filer)
		filer_overhear(outputs->filer, view, record);
}

struct alert_sink outputs_sink(struct outputs *outputs)
{
	return (struct alert_sink){ name_incident, deliver, outputs, update, overhear };
}

void outputs_advance(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, advance)
		kinds[i]->advance(outputs->each[i], view);
	if (outputs->filer)
		filer_advance(outputs->filer, view, false);
}

void outputs_session_ending(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, session_ending)
		kinds[i]->session_ending(outputs->each[i], view);
	if (outputs->filer)
		filer_advance(outputs->filer, view, true);
}

void outputs_session_ended(struct outputs *outputs, const struct view *view)
{
	FOR_OUTPUTS_WITH (outputs, session_ended)
		kinds[i]->session_ended(outputs->each[i], view);
}

static size_t count_on_their_way(const struct outputs *outputs)
{
	return outputs->unfiled.waiting.length + outputs->filed.waiting.length +
	       (outputs->filer ? filer_backlog(outputs->filer) : 0);
}

size_t outputs_backlog(const struct outputs *outputs)
{
	size_t backlog = count_on_their_way(outputs);

	FOR_OUTPUTS_WITH (outputs, backlog)
		backlog += kinds[i]->backlog(outputs->each[i]);
	return backlog;
}

bool outputs_can_hand_over(const struct outputs *outputs)
{
	return outputs->filer && filer_can_hand_over(outputs->filer);
}

void outputs_hurry(struct outputs *outputs, bool hands_over)
{
	catch_up(outputs);
	FOR_OUTPUTS_WITH (outputs, hurry)
		kinds[i]->hurry(outputs->each[i], hands_over);
}

bool outputs_read_history(const struct outputs *outputs)
{
	FOR_OUTPUTS_WITH (outputs, reads_history)
		if (kinds[i]->reads_history(outputs->each[i]))
			return true;
	return false;
}

size_t outputs_owed(const struct outputs *outputs)
{
	size_t owed = count_on_their_way(outputs);

	FOR_OUTPUTS_WITH (outputs, owed)
		owed += kinds[i]->owed(outputs->each[i]);
	return owed;
}
