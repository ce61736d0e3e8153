/*
 * What one hook has yet to be told: the gravest alerts first, and each alert's records in order.
 * A resolution is never dropped once its firing has been taken.
 */
#pragma once

#include "src/alerts/record.h"

/* Alerts that wait and that the hook has not heard of. */
#define HOOK_QUEUE_LIMIT 4096

/* Set the first three members, and call hook_queue_init(). */
struct hook_queue {
	bool is_live; /* otherwise it keeps all, in their order */
	void (*dropped)(void *context, const struct record *record);
	void *context;

	GHashTable *by_alert; /* struct errand */
	GQueue waiting[SEVERITY_CRITICAL + 1];
	size_t unheard[SEVERITY_CRITICAL + 1];
	size_t length; /* records */
};

void hook_queue_init(struct hook_queue *queue);
void hook_queue_release(struct hook_queue *queue);

/* `may_have_heard` keeps a firing from being dropped. */
void hook_queue_add(struct hook_queue *queue, const struct record *record, bool may_have_heard);
/* The next record of at least that severity, with its reference; or NULL. */
const struct record *hook_queue_take(struct hook_queue *queue, enum severity least);
/* The hook is done with a record that was taken, so that its alert's next may follow. */
void hook_queue_done(struct hook_queue *queue, const struct record *record);
void hook_queue_drop_unheard(struct hook_queue *queue);
