/* Alerts as JSON records, and the parts of records that rules and queries share. */
#ifndef SRC_ALERTS_RECORD_H
#define SRC_ALERTS_RECORD_H

#include "providers/host.h"
#include "src/alerts/alert.h"

#define RECORD_CULPRIT_LIMIT 5

json_t *record_firing(struct alert_set *set, struct alert *alert);
json_t *record_resolved(struct alert_set *set, struct alert *alert, const char *reason);

/* Sets `vm`, `vm_pid`, `vcpu` and `tid`. */
void record_put_vcpu(json_t *record, const struct session *session, const struct vcpu *vcpu);

/* Sets those, or null for a thread that is no vCPU, `comm`, and `stack` if it is known. */
void record_put_thread(json_t *record, const struct session *session, const struct thread *thread);

/* The stack at `time`, outermost frame first. */
json_t *record_stack(const struct session *session, const struct callstack *stack, int64_t time);

/* Ranks the blame and lists its top, with each amount under `amount_key`. */
json_t *record_culprits(const struct session *session, struct blame *blame, const char *amount_key);

/* Phrases for summaries. Text from the trace is made printable. */
void phrase_thread(GString *out, const struct session *session, const struct thread *thread);
void phrase_culprit(GString *out, const struct session *session, const struct culprit *culprit);
void phrase_cpus(GString *out, const struct blame *blame);

/* "; backup (190) held it", for blame that is ranked. */
void phrase_holder(GString *out, const struct session *session, const struct blame *blame);

#endif
