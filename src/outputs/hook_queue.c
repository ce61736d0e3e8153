#include "src/outputs/hook_queue.h"

/* One alert, for as long as one of its records waits or runs, or it is dropped and still fires. */
struct errand {
	uint64_t serial;
	const struct record *firing, *resolved; /* those that wait */
	enum severity rank;
	bool is_unheard, is_dropped, is_running;
	GList link; /* in `waiting` if `data` is set */
};

static void free_errand(gpointer data)
{
	struct errand *errand = data;

	record_unref(errand->firing);
	record_unref(errand->resolved);
	g_free(errand);
}

void hook_queue_init(struct hook_queue *queue)
{
	queue->by_alert = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_errand);
}

void hook_queue_release(struct hook_queue *queue)
{
	g_hash_table_unref(queue->by_alert);
}

/* Puts it in line, or else forgets it if nothing more can be due. */
static void settle(struct hook_queue *queue, struct errand *errand)
{
	if (errand->is_running || errand->link.data)
		return;
	if (errand->firing || errand->resolved) {
		errand->link.data = errand;
		g_queue_push_tail_link(&queue->waiting[errand->rank], &errand->link);
	} else if (!errand->is_dropped) {
		g_hash_table_remove(queue->by_alert, &errand->serial);
	}
}

static void leave_line(struct hook_queue *queue, struct errand *errand)
{
	if (errand->link.data)
		g_queue_unlink(&queue->waiting[errand->rank], &errand->link);
	errand->link.data = NULL;
	queue->unheard[errand->rank] -= errand->is_unheard;
	errand->is_unheard = false;
}

static void drop_record(struct hook_queue *queue, const struct record **record)
{
	if (!*record)
		return;
	queue->length--;
	queue->dropped(queue->context, *record);
	record_unref(g_steal_pointer(record));
}

static void drop(struct hook_queue *queue, struct errand *errand)
{
	leave_line(queue, errand);
	errand->is_dropped = !errand->resolved;
	drop_record(queue, &errand->firing);
	drop_record(queue, &errand->resolved);
	settle(queue, errand);
}

/* The newest of the mildest. */
static void drop_one(struct hook_queue *queue)
{
	enum severity rank = SEVERITY_INFO;

	while (!queue->unheard[rank])
		rank++;

	const GList *link = queue->waiting[rank].tail;

	while (!((const struct errand *) link->data)->is_unheard)
		link = link->prev;
	drop(queue, link->data);
}

static size_t count_unheard(const struct hook_queue *queue)
{
	return queue->unheard[SEVERITY_INFO] + queue->unheard[SEVERITY_WARNING] +
	       queue->unheard[SEVERITY_CRITICAL];
}

void hook_queue_add(struct hook_queue *queue, const struct record *record, bool may_have_heard)
{
	struct errand *errand = g_hash_table_lookup(queue->by_alert, &record->serial);

	if (!errand) {
		errand = g_new(struct errand, 1);
		*errand =
			(struct errand){ record->serial,
					 .rank = queue->is_live ? record->severity : SEVERITY_INFO,
					 .is_unheard = !record->fired && !may_have_heard };
		queue->unheard[errand->rank] += errand->is_unheard;
		g_hash_table_insert(queue->by_alert, &errand->serial, errand);
	}
	*(record->fired ? &errand->resolved : &errand->firing) = record_ref(record);
	queue->length++;
	if (errand->is_dropped)
		drop(queue, errand);
	else
		settle(queue, errand);
	if (queue->is_live && count_unheard(queue) > HOOK_QUEUE_LIMIT)
		drop_one(queue);
}

const struct record *hook_queue_take(struct hook_queue *queue, enum severity least)
{
	for (int rank = SEVERITY_CRITICAL; rank >= (int) least; rank--) {
		struct errand *errand = g_queue_peek_head(&queue->waiting[rank]);

		if (!errand)
			continue;
		leave_line(queue, errand);
		errand->is_running = true;
		queue->length--;
		return errand->firing ? g_steal_pointer(&errand->firing)
				      : g_steal_pointer(&errand->resolved);
	}
	return NULL;
}

void hook_queue_done(struct hook_queue *queue, const struct record *record)
{
	struct errand *errand = g_hash_table_lookup(queue->by_alert, &record->serial);

	errand->is_running = false;
	settle(queue, errand);
}

void hook_queue_drop_unheard(struct hook_queue *queue)
{
	for (int rank = SEVERITY_INFO; rank <= SEVERITY_CRITICAL; rank++) {
		for (const GList *link = queue->waiting[rank].head, *next; link; link = next) {
			next = link->next;
			if (((const struct errand *) link->data)->is_unheard)
				drop(queue, link->data);
		}
	}
}
