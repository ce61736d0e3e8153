/*
 * One alert as Alertmanager sees it, from firing to resolution. Its times are on this machine's
 * clock: Alertmanager compares them with its own, and a trace's may be years away.
 */
#pragma once

#include "src/alerts/record.h"
#include "src/util/json.h"

/* A firing alert that is not sent again within this time resolves by itself. */
#define NOTICE_LIFETIME_S 120

/* A GLib rc box. */
struct notice {
	json_t *labels;
	char *key; /* equal for equal labels */
	const struct record *firing;
	const struct record *current;  /* with later figures, or NULL */
	const struct record *resolved; /* NULL while it fires */
	int64_t starts_at, ends_at;
};

struct notice *notice_new(const struct record *record);
void notice_unref(gpointer notice);
void notice_resolve(struct notice *notice, const struct record *record);

/* Sets it apart from another alert that is firing under the same labels. */
void notice_set_copy(struct notice *notice, unsigned copy);

/* A new postableAlert of the v2 API. A resolved notice can still be sent as firing. */
json_t *notice_json(const struct notice *notice, bool as_resolved);
