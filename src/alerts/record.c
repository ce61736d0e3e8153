#include "src/alerts/record.h"

#include "src/rules/inside.h"
#include "src/rules/kinds.h"

#include <inttypes.h>

#define TEXT_CHUNK_BYTES 256
#define PLACE_END '\t'

static uint64_t next_serial(void)
{
	static uint64_t serials;

	return ++serials;
}

char *record_place_of(const struct view *view)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	return g_strconcat(view->host ? host : view->health->url, "\n",
			   view->host ? view->session_name : "", NULL);
}

char *record_place(const struct record *record)
{
	const char *end = strrchr(record->key, PLACE_END);

	return g_strndup(record->key, end ? (size_t) (end - record->key) : 0);
}

/* A call's instance is its time. That of any other subject is only this watcher's. */
static char *key_at(const char *place, const struct rule_run *run, const struct subject *subject)
{
	return g_strdup_printf("%s%c%s %" PRId32 " %" PRIu32 " %" PRId64, place, PLACE_END,
			       run->rule->name, subject->tid, subject->level,
			       run->rule->kind->evidence == EVIDENCE_CALL ? subject->instance : 0);
}

char *record_key_of(const struct rule_run *run, const struct finding *finding)
{
	g_autofree char *place = record_place_of(run->view);

	return key_at(place, run, &finding->subject);
}

static void set_id(struct record *record, const char *place, const struct subject *subject)
{
	g_autofree char *identity =
		g_strdup_printf("%s\n%s\n%" PRId32 "\n%" PRIu32 "\n%" PRId64, record->name, place,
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
	record->evidence.inside = inside_of_finding(record->evidence.texts, run, finding);
}

struct record *record_firing(const struct rule_run *run, struct finding *finding)
{
	struct record *record = g_rc_box_new0(struct record);
	struct evidence *evidence = &record->evidence;
	g_autofree char *place = record_place_of(run->view);
	g_autofree char *key = key_at(place, run, &finding->subject);

	record->serial = next_serial();
	record->kind = run->rule->kind;
	g_strlcpy(record->name, run->rule->name, sizeof(record->name));
	record->severity = run->rule->severity;
	record->since = finding->since;
	record->threshold = finding->threshold;
	set_id(record, place, &finding->subject);
	take_figures(record, run, finding);
	record->key = name_text(evidence->texts, key);
	record->host = name_text(evidence->texts, run->view->host_name);
	record->session = name_text(evidence->texts, run->view->session_name);
	record->boot = name_text(evidence->texts, run->view->boot);
	evidence->kind = record->kind->evidence;
	evidence->thread = (struct named_thread){ ID_UNKNOWN, ID_UNKNOWN, .vcpu = ID_UNKNOWN };
	record->kind->describe(run, finding, evidence);
	return record;
}

static struct record *record_again(const struct rule_run *run, struct finding *finding,
				   const struct record *fired)
{
	struct record *record = record_firing(run, finding);

	memcpy(record->id, fired->id, sizeof(record->id));
	record->serial = fired->serial;
	record->severity = fired->severity;
	record->time = fired->time;
	record->since = fired->since;
	record->incident = g_strdup(fired->incident);
	record->late = fired->late;
	return record;
}

const struct record *record_current(const struct rule_run *run, struct finding *finding,
				    const struct record *fired)
{
	return record_again(run, finding, fired);
}

struct record *record_adopted(const struct rule_run *run, struct finding *finding,
			      const struct record *carried)
{
	struct record *record = record_again(run, finding, carried);

	record->told = json_incref(carried->told);
	return record;
}

/* Whatever it does not renew stays the first record's. */
static struct record *record_after(const struct record *fired, enum resolution resolution)
{
	struct record *record = g_rc_box_new(struct record);

	*record = *fired;
	record->fired = record_ref(fired);
	record->resolution = resolution;
	record->told = NULL;
	record->evidence.texts = NULL;
	record->evidence.causes = NULL;
	record->evidence.inside = NULL;
	return record;
}

struct record *record_resolved(const struct rule_run *run, struct finding *finding,
			       const struct record *fired, enum resolution resolution)
{
	struct record *record = record_after(fired, resolution);

	take_figures(record, run, finding);
	if (record->kind->conclude)
		record->kind->conclude(run, finding, &record->evidence);
	return record;
}

const struct record *record_closed(const struct record *fired, int64_t time,
				   enum resolution resolution)
{
	struct record *record = record_after(fired, resolution);

	record->time = time;
	record->late = false;
	return record;
}

static struct record *restore_firing(const struct rule_kind *kind, const json_t *told)
{
	const char *svg = json_get_text(json_object_get(told, "incident"), "svg", "");
	struct record *record = g_rc_box_new0(struct record);
	GStringChunk *texts = record->evidence.texts = g_string_chunk_new(TEXT_CHUNK_BYTES);

	g_strlcpy(record->id, json_get_text(told, "id", ""), sizeof(record->id));
	g_strlcpy(record->name, json_get_text(told, "name", ""), sizeof(record->name));
	record->serial = next_serial();
	record->kind = kind;
	while (record->severity < SEVERITY_CRITICAL &&
	       strcmp(severity_name(record->severity), json_get_text(told, "severity", "")) != 0)
		record->severity++;
	record->host = name_text(texts, json_get_text(told, "host", NULL));
	record->session = name_text(texts, json_get_text(told, "session", NULL));
	record->boot = name_text(texts, json_get_text(told, "boot", NULL));
	record->since = json_get_time(told, "since", 0);
	record->late = json_is_true(json_object_get(told, "late"));
	if (g_str_has_suffix(svg, INCIDENT_SVG))
		record->incident = g_strndup(svg, strlen(svg) - strlen(INCIDENT_SVG));
	record->evidence.kind = kind->evidence;
	record->evidence.thread.tid = (int32_t) json_get_integer(told, "tid", ID_UNKNOWN);
	return record;
}

const struct record *record_restored(json_t *told, const char *key, const char *subject,
				     const struct record *fired)
{
	const struct rule_kind *const *kind = rule_kinds;

	while (*kind && strcmp((*kind)->name, json_get_text(told, "rule", "")) != 0)
		kind++;
	if (!*kind)
		return NULL;

	struct record *record =
		fired ? record_after(fired, RESOLVED_RECOVERED) : restore_firing(*kind, told);

	record->time = json_get_time(told, "time", 0);
	record->told = json_incref(told);
	if (!fired) {
		record->key = name_text(record->evidence.texts, key);
		record->subject = name_text(record->evidence.texts, subject);
	}
	return record;
}

const struct record *record_ref(const struct record *record)
{
	return g_rc_box_acquire((gpointer) record);
}

static void clear(gpointer data)
{
	struct record *record = data;

	json_decref(record->told);
	g_clear_pointer(&record->evidence.texts, g_string_chunk_free);
	g_clear_pointer(&record->evidence.causes, g_array_unref);
	g_free(record->evidence.inside);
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
