/* Records, summaries and the parts of answers, as JSON. What is returned is the caller's. */
#pragma once

#include "src/alerts/alert.h"
#include "src/util/json.h"

json_t *render_record(const struct record *record);
/* The same keys with their values as text, leaving out lists and whatever is unknown or empty. */
GHashTable *render_fields(json_t *object);
/* The records of a scope's firing alerts: up to `limit` are appended. Returns how many it has. */
size_t render_firing(json_t *array, const struct scope *scope, bool current, size_t limit);
/* A session's totals. */
json_t *render_summary(const struct view *view);

/* An object with `host` and `session`. */
json_t *render_session(const struct view *view);
/* The view_host_label() of a rendered record or session. For g_free(). */
char *render_host_label(const json_t *object);
/* Likewise: an object's container as people list it, or else its cgroup. */
char *render_cgroup_label(const json_t *object);
/* Likewise: a culprit as a vCPU, a thread or, if that is wanted, its container. */
char *render_culprit_label(const json_t *culprit, bool by_cgroup);
/* Adds `cgroup` and `container`, which are null for NULL, and returns the object. */
json_t *render_cgroup(json_t *object, const struct cgroup *cgroup);
/* An object with `vm`, `vm_pid`, `vcpu`, `tid`, `vm_uuid`, `cgroup` and `container`. */
json_t *render_vcpu(const struct view *view, const struct vcpu *vcpu);
/* An object with `culprits`, `throttled_ns` and `throttled_by`. Releases the blame. */
json_t *render_blame(const struct view *view, struct blame *blame, bool has_cgroup);
/* The same for the waits in (from, to] of the victim, which may be NULL. */
json_t *render_waits(const struct view *view, const struct thread *victim, int64_t from,
		     int64_t to);
/* The stack at `time`, outermost frame first. */
json_t *render_stack(const struct view *view, const struct callstack *stack, int64_t time);
