#include "src/top/overview.h"

#include "src/render/render.h"

#include <inttypes.h>

#define STALE_AFTER_NS (3 * NS_PER_S)

char *status_name(const json_t *session)
{
	g_autofree char *host = render_host_label(session);

	return g_strconcat(host ? host : "", "/", json_get_text(session, "session", ""), NULL);
}

const json_t *status_subjects(const json_t *session)
{
	const json_t *containers = json_object_get(session, "containers");

	return containers ? containers : json_object_get(session, "vcpus");
}

const json_t *status_worst(const json_t *session)
{
	return json_array_get(status_subjects(session), 0);
}

bool status_is_container(const json_t *subject)
{
	return json_object_get(subject, "delay_percent");
}

char *status_subject(const json_t *subject)
{
	return status_is_container(subject) ? render_cgroup_label(subject)
					    : g_strdup(json_get_text(subject, "vm", "?"));
}

double status_steal(const json_t *subject)
{
	return json_number_value(json_object_get(
		subject, status_is_container(subject) ? "delay_percent" : "steal_percent"));
}

const json_t *status_blind_spots(const json_t *session)
{
	return json_object_get(session, "blind_spots");
}

bool status_is_stale(const json_t *session)
{
	return json_get_text(session, "problem", NULL) ||
	       json_get_integer(session, "silent_ns", 0) > STALE_AFTER_NS;
}

char *status_key(const json_t *session)
{
	return g_strconcat(json_get_text(session, "url", ""), " ",
			   json_get_text(session, "boot", ""), NULL);
}

static char *trend_key(const json_t *session, const json_t *subject)
{
	g_autofree char *key = status_key(session);

	if (status_is_container(subject))
		return g_strconcat(json_get_text(subject, "cgroup", ""), " ", key, NULL);
	return g_strdup_printf("%" PRId64 " %s", json_get_integer(subject, "tid", ID_UNKNOWN), key);
}

/* Of one subject, or with NULL of the session's worst. */
static void extend_trend(struct overview *overview, GHashTable *old, const json_t *session,
			 const json_t *which)
{
	const json_t *subject = which ? which : status_worst(session);
	char *key = trend_key(session, which);
	const struct trend *before = old ? g_hash_table_lookup(old, key) : NULL;
	struct trend *trend = g_new0(struct trend, 1);
	const bool known =
		!status_is_stale(session) &&
		(json_is_true(json_object_get(subject, "certain")) || status_steal(subject) > 0);

	if (before) {
		trend->count = MIN(before->count, TREND_LENGTH - 1);
		memcpy(trend->percent, before->percent + before->count - trend->count,
		       trend->count * sizeof(*trend->percent));
	}
	trend->percent[trend->count++] = known ? (float) status_steal(subject) : TREND_UNKNOWN;
	g_hash_table_insert(overview->trends, key, trend);
}

static bool is_in_trouble(const json_t *session)
{
	return json_get_integer(session, "firing", 0) || status_is_stale(session);
}

static gint compare_sessions(gconstpointer a, gconstpointer b)
{
	const json_t *left = *(json_t *const *) a, *right = *(json_t *const *) b;
	g_autofree char *left_name = status_name(left);
	g_autofree char *right_name = status_name(right);
	const int order = is_in_trouble(right) - is_in_trouble(left);

	return order ? order : strverscmp(left_name, right_name);
}

void overview_update(struct overview *overview, json_t *answer)
{
	struct overview old = *overview;
	const json_t *sessions = json_object_get(answer, "sessions");

	*overview =
		(struct overview){ answer, g_ptr_array_new(),
				   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
	for (size_t i = 0; i < json_array_size(sessions); i++) {
		json_t *session = json_array_get(sessions, i);
		const json_t *subjects = status_subjects(session);

		g_ptr_array_add(overview->sessions, session);
		extend_trend(overview, old.trends, session, NULL);
		for (size_t j = 0; j < json_array_size(subjects); j++)
			extend_trend(overview, old.trends, session, json_array_get(subjects, j));
	}
	g_ptr_array_sort(overview->sessions, compare_sessions);
	overview_release(&old);
}

void overview_release(struct overview *overview)
{
	if (!overview->answer)
		return;
	g_hash_table_unref(overview->trends);
	g_ptr_array_unref(overview->sessions);
	json_decref(overview->answer);
}

guint overview_count(const struct overview *overview)
{
	return overview->sessions ? overview->sessions->len : 0;
}

const struct trend *overview_trend(const struct overview *overview, const json_t *session,
				   const json_t *subject)
{
	g_autofree char *key = trend_key(session, subject);

	return g_hash_table_lookup(overview->trends, key);
}
