#include "src/alerts/record.h"

#include <inttypes.h>

#define TEXT_CHUNK_BYTES 128

static void set_id(struct record *record, const struct view *view, const struct subject *subject)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);
	g_autofree char *identity = g_strdup_printf(
		"%s\n%s\n%s\n%" PRId32 "\n%" PRIu32 "\n%" PRId64, record->name,
		view->host ? host : view->health->url, view->host ? view->session_name : "",
		subject->tid, subject->level, record->since);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);

	g_strlcpy(record->id, digest, sizeof(record->id));
}

static void take_figures(struct record *record, const struct rule_run *run, struct finding *finding)
{
	struct blame blame;

	record->time = run->now;
	record->value = finding->value;
	record->peak = finding->peak;
	record->evidence.texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
	blame_copy(&blame, &finding->blame);
	if (record->kind->blame_rest)
		record->kind->blame_rest(run, finding, &blame);
	name_blame(record->evidence.texts, run->view, &blame, &record->evidence.blame);
	blame_release(&blame);
}

struct record *record_firing(const struct rule_run *run, struct finding *finding)
{
	struct record *record = g_rc_box_new0(struct record);
	struct evidence *evidence = &record->evidence;

	record->kind = run->rule->kind;
	g_strlcpy(record->name, run->rule->name, sizeof(record->name));
	record->severity = run->rule->severity;
	record->since = finding->since;
	record->threshold = finding->threshold;
	set_id(record, run->view, &finding->subject);
	take_figures(record, run, finding);
	record->host = name_text(evidence->texts, run->view->host_name);
	record->session = name_text(evidence->texts, run->view->session_name);
	record->boot = name_text(evidence->texts, run->view->boot);
	evidence->kind = record->kind->evidence;
	evidence->thread = (struct named_thread){ ID_UNKNOWN, ID_UNKNOWN, .vcpu = ID_UNKNOWN };
	record->kind->describe(run, finding, evidence);
	return record;
}

/* Whatever it does not renew stays the first record's. */
const struct record *record_resolved(const struct rule_run *run, struct finding *finding,
				     const struct record *fired, enum resolution resolution)
{
	struct record *record = g_rc_box_new(struct record);

	*record = *fired;

	record->fired = record_ref(fired);
	record->resolution = resolution;
	record->evidence.causes = NULL;
	take_figures(record, run, finding);
	if (record->kind->conclude)
		record->kind->conclude(run, finding, &record->evidence);
	return record;
}

const struct record *record_ref(const struct record *record)
{
	return g_rc_box_acquire((gpointer) record);
}

static void clear(gpointer data)
{
	struct record *record = data;

	g_string_chunk_free(record->evidence.texts);
	g_clear_pointer(&record->evidence.causes, g_array_unref);
	if (record->fired) {
		record_unref(record->fired);
		return;
	}
	g_clear_pointer(&record->evidence.stack, g_array_unref);
	g_free(record->incident);
}

void record_unref(const struct record *record)
{
	if (record)
		g_rc_box_release_full((gpointer) record, clear);
}
