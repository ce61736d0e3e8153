/* Causes, interrupts and churn, in words and as JSON. Text from a trace is made printable. */
#pragma once

#include "src/rules/evidence.h"
#include "src/util/json.h"

/* `causes` holds struct named_cause. */

/* The one most worth telling of, or NULL if there is none. */
const struct named_cause *causes_root(const GArray *causes);
/* "waiting on flusher (222), which was kept off CPU 2 by gzip (226)". */
void causes_add_story(GString *out, const struct named_cause *cause);
/* The root cause of a range that long, as a sentence. For g_free(). */
char *causes_summary(const struct named_thread *subject, const GArray *causes, int64_t range);
json_t *causes_json(const GArray *causes);

/* "; mostly the NET_RX softirq, so ...", or nothing if there is no source. */
void causes_add_interrupts(GString *out, const struct named_interrupts *interrupts);
json_t *causes_json_sources(const struct named_interrupts *interrupts);
/* "the NET_RX softirq, so steer ...". */
void causes_add_remedy(GString *out, const struct named_source *source);

/*
 * "; 98% were voluntary, and a (1) wakes b (2)", or as much of that as is known. `named` has the
 * serials of the threads that the sentence has just named, or zeroes.
 */
void causes_add_churn(GString *out, const struct named_churn *churn, const uint64_t named[2]);
void causes_put_churn(json_t *object, const struct named_churn *churn);

/* These take struct named_frame. " in F": the innermost that is not part of going to sleep. */
void causes_add_place(GString *out, const GArray *frames);
json_t *causes_json_frames(const GArray *frames);
