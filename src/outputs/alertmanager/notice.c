#include "src/outputs/alertmanager/notice.h"

#include "live/system/clock.h"
#include "src/render/render.h"
#include "src/render/sentence.h"

/* Alertmanager takes only strings. What is unknown or empty is left out. */
static void copy_fields(json_t *object, GHashTable *fields, const char *const *keys)
{
	for (; *keys; keys++)
		if (g_hash_table_contains(fields, *keys))
			json_put(object, *keys, json_string(g_hash_table_lookup(fields, *keys)));
}

/* As a silence would name it: a guest by its name, and any other thread by its own. */
static const char *culprit_of(const json_t *record)
{
	const json_t *culprit = json_array_get(json_object_get(record, "culprits"), 0);
	const char *comm = json_get_text(culprit, "comm", "");

	return strcmp(json_get_text(culprit, "kind", ""), culprit_kind_name(CULPRIT_OTHER_VM)) != 0
		       ? comm
		       : json_get_text(culprit, "vm", comm);
}

/* A vCPU goes by guest and index, which a silence can name and a restart does not change. */
static json_t *labels_of(const struct record *record)
{
	g_autoptr(json_t) object = render_record(record);
	g_autoptr(GHashTable) fields = render_fields(object);
	json_t *labels = json_pack("{ss}", "alertname", record->kind->name);

	copy_fields(labels, fields,
		    (const char *[]){ "name", "severity", "host", "boot", "session", "vm",
				      "vm_uuid", "vcpu", "function", "url", "cause", NULL });
	if (*culprit_of(object))
		json_put(labels, "culprit", json_text(culprit_of(object)));
	if (record->evidence.kind == EVIDENCE_DELAY)
		copy_fields(labels, fields, (const char *[]){ "cgroup", "container", NULL });
	else if (!json_object_get(labels, "vm") || !json_object_get(labels, "vcpu"))
		copy_fields(labels, fields, (const char *[]){ "tid", "comm", NULL });
	/* Every watcher's own relay has the same URL. */
	if (record->kind->clock == ON_WALL_TIME)
		json_put(labels, "watcher", json_text(g_get_host_name()));
	return labels;
}

struct notice *notice_new(const struct record *record)
{
	struct notice *notice = g_rc_box_new0(struct notice);
	const int64_t now = clock_wall_ns(), age = record->time - record->since;

	notice->labels = labels_of(record);
	notice->key = json_line(notice->labels);
	notice->firing = record_ref(record);
	notice->starts_at = now - CLAMP(age, 0, now);
	return notice;
}

static void notice_clear(gpointer data)
{
	struct notice *notice = data;

	json_decref(notice->labels);
	record_unref(notice->firing);
	record_unref(notice->current);
	record_unref(notice->resolved);
	g_free(notice->key);
}

void notice_unref(gpointer notice)
{
	g_rc_box_release_full(notice, notice_clear);
}

void notice_resolve(struct notice *notice, const struct record *record)
{
	notice->resolved = record_ref(record);
	notice->ends_at = clock_wall_ns();
}

void notice_set_copy(struct notice *notice, unsigned copy)
{
	json_put(notice->labels, "copy", json_sprintf("%u", copy));
	g_free(notice->key);
	notice->key = json_line(notice->labels);
}

static json_t *annotations_of(const struct record *record)
{
	g_autoptr(json_t) object = render_record(record);
	g_autoptr(GHashTable) fields = render_fields(object);
	g_autofree char *culprits = sentence_culprits(&record->evidence);
	json_t *annotations = json_object();

	copy_fields(annotations, fields,
		    (const char *[]){ "summary", "cause", "value", "threshold", "unit", "peak",
				      "reason", "id", "since", "time", "vm_pid", "tid", "cgroup",
				      "container", "ended", "lasted_ns", NULL });
	if (*culprits)
		json_put(annotations, "culprits", json_text(culprits));
	if (record->incident)
		json_object_update_new(annotations,
				       json_pack("{ss+ ss+}", "incident", record->incident,
						 INCIDENT_SVG, "incident_trace", record->incident,
						 INCIDENT_TRACE));
	return annotations;
}

/* The clock may have been set back since, and Alertmanager refuses an end before the start. */
json_t *notice_json(const struct notice *notice, bool as_resolved)
{
	const int64_t now = clock_wall_ns();
	const int64_t ends_at =
		as_resolved ? MIN(notice->ends_at, now) : now + NOTICE_LIFETIME_S * NS_PER_S;
	const struct record *latest = notice->current ? notice->current : notice->firing;

	return json_pack("{sO so so so}", "labels", notice->labels, "annotations",
			 annotations_of(as_resolved ? notice->resolved : latest), "startsAt",
			 json_time(MIN(notice->starts_at, MIN(now, ends_at))), "endsAt",
			 json_time(ends_at));
}
