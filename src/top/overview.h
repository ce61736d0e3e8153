/* What `top` knows: the latest `status` answer, and the steal that earlier ones reported. */
#pragma once

#include "src/util/json.h"

#define TREND_LENGTH 60
#define TREND_UNKNOWN (-1.0F)

/* Steal in percent at each refresh, oldest first. */
struct trend {
	float percent[TREND_LENGTH];
	size_t count;
};

/* Valid when zeroed. */
struct overview {
	json_t *answer;	     /* NULL until there is one */
	GPtrArray *sessions; /* of the answer, those in trouble first; likewise */
	GHashTable *trends;
};

/* Takes the answer over. Trends of what it does not list are forgotten. */
void overview_update(struct overview *overview, json_t *answer);
void overview_release(struct overview *overview);

guint overview_count(const struct overview *overview);

/* Of a subject, or with NULL of the session's worst. Both have to be from the latest answer. */
const struct trend *overview_trend(const struct overview *overview, const json_t *session,
				   const json_t *subject);

/* HOST/SESSION, for g_free(). */
char *status_name(const json_t *session);
/* The same, but unique: two relays may each have a session of one name. */
char *status_key(const json_t *session);

/* Its vCPUs or, if it has none, its containers; and the worst of those, or NULL. */
const json_t *status_subjects(const json_t *session);
const json_t *status_worst(const json_t *session);

bool status_is_container(const json_t *subject);
/* Its guest's or its container's name, for g_free(). */
char *status_subject(const json_t *subject);
/* A container's delay counts as steal. */
double status_steal(const json_t *subject);

/* What its rules cannot see: an array, or NULL from an older watcher. */
const json_t *status_blind_spots(const json_t *session);

/* Whether its figures are old, because it is down or silent. */
bool status_is_stale(const json_t *session);
