#include "src/outputs/alertmanager/notice.h"

#include "live/system/clock.h"
#include "src/util/text.h"
#include "src/util/units.h"

#include <inttypes.h>

/* Alertmanager takes only strings. What is unknown or empty is left out. */
static void put_text(json_t *object, const char *key, const json_t *value)
{
	if (json_string_length(value))
		json_put(object, key, json_deep_copy(value));
	else if (json_is_number(value))
		json_put(object, key, json_sprintf("%.15g", json_number_value(value)));
}

static void copy_texts(json_t *object, const json_t *record, const char *const *keys)
{
	for (; *keys; keys++)
		put_text(object, *keys, json_object_get(record, *keys));
}

/* A vCPU goes by guest and index, which a silence can name and a restart does not change. */
static json_t *labels_of(const json_t *record)
{
	const bool named_vcpu = json_is_string(json_object_get(record, "vm")) &&
				json_is_integer(json_object_get(record, "vcpu"));
	json_t *labels = json_object();

	put_text(labels, "alertname", json_object_get(record, "rule"));
	copy_texts(labels, record,
		   (const char *[]){ "name", "severity", "host", "session", "vm", "vcpu",
				     "function", "url", NULL });
	if (!named_vcpu)
		copy_texts(labels, record, (const char *[]){ "tid", "comm", NULL });
	/* Every watcher's own relay has the same URL. */
	if (json_object_get(labels, "url"))
		json_put(labels, "watcher", json_text(g_get_host_name()));
	return labels;
}

/* How long the trouble had lasted when the alert fired. */
static int64_t age_of(const json_t *record)
{
	const int64_t time = json_get_time(record, "time", 0);

	return time ? time - json_get_time(record, "since", time) : 0;
}

struct notice *notice_new(json_t *record)
{
	struct notice *notice = g_rc_box_new0(struct notice);
	const int64_t now = clock_wall_ns(), age = age_of(record);

	notice->labels = labels_of(record);
	notice->key = json_line(notice->labels);
	notice->firing = json_incref(record);
	notice->starts_at = now - CLAMP(age, 0, now);
	return notice;
}

struct notice *notice_ref(struct notice *notice)
{
	return g_rc_box_acquire(notice);
}

static void notice_clear(gpointer data)
{
	struct notice *notice = data;

	json_decref(notice->labels);
	json_decref(notice->firing);
	json_decref(notice->resolved);
	g_free(notice->key);
}

void notice_unref(gpointer notice)
{
	g_rc_box_release_full(notice, notice_clear);
}

void notice_set_copy(struct notice *notice, unsigned copy)
{
	json_put(notice->labels, "copy", json_sprintf("%u", copy));
	g_free(notice->key);
	notice->key = json_line(notice->labels);
}

void notice_resolve(struct notice *notice, json_t *record)
{
	notice->resolved = json_incref(record);
	notice->ends_at = clock_wall_ns();
}

/* "backup (190) 1.0 s, qemu (201) of db 12 ms" */
static json_t *describe_culprits(const json_t *culprits)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(culprits); i++) {
		const json_t *culprit = json_array_get(culprits, i);
		const char *guest = json_get_text(culprit, "vm", NULL);
		const int64_t held = json_get_integer(culprit, "held_ns", -1);

		g_string_append(text, i ? ", " : "");
		text_append_printable(text, json_get_text(culprit, "comm", "a thread"));
		g_string_append_printf(text, " (%" PRId64 ")", json_get_integer(culprit, "tid", 0));
		if (guest) {
			g_string_append(text, " of ");
			text_append_printable(text, guest);
		}
		if (held >= 0)
			g_string_append_printf(text, " %s", units_duration(held).text);
		else
			g_string_append_printf(text, " %" PRId64 " switches",
					       json_get_integer(culprit, "switches", 0));
	}
	return json_text(text->str);
}

static json_t *annotations_of(const json_t *record)
{
	g_autoptr(json_t) culprits = describe_culprits(json_object_get(record, "culprits"));
	const json_t *incident = json_object_get(record, "incident");
	json_t *annotations = json_object();

	copy_texts(annotations, record,
		   (const char *[]){ "summary", "cause", "value", "threshold", "unit", "peak",
				     "reason", "id", "since", "time", "vm_pid", "tid", NULL });
	put_text(annotations, "culprits", culprits);
	put_text(annotations, "incident", json_object_get(incident, "svg"));
	put_text(annotations, "incident_trace", json_object_get(incident, "trace"));
	return annotations;
}

/* The clock may have been set back since, and Alertmanager refuses an end before the start. */
json_t *notice_json(const struct notice *notice, bool as_resolved)
{
	const int64_t now = clock_wall_ns();
	const int64_t ends_at =
		as_resolved ? MIN(notice->ends_at, now) : now + NOTICE_LIFETIME_S * NS_PER_S;

	return json_pack("{sO so so so}", "labels", notice->labels, "annotations",
			 annotations_of(as_resolved ? notice->resolved : notice->firing),
			 "startsAt", json_time(MIN(notice->starts_at, MIN(now, ends_at))), "endsAt",
			 json_time(ends_at));
}
