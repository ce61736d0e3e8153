#include "providers/model/thread.h"

#define LEAF_COUNT (TID_LIMIT / THREAD_LEAF_SIZE)
#define COMM_WORDS (sizeof(struct comm) / sizeof(uint64_t))
/* At the limit, this share of the table is evicted at once, so that the search is rare. */
#define EVICTION_SHARE 16

void threads_init(struct threads *threads, struct history *history)
{
	*threads = (struct threads){
		.history = history,
		.leaves = g_new0(struct thread_leaf *, LEAF_COUNT),
		.by_ref = g_ptr_array_new(),
		.free_refs = g_array_new(FALSE, FALSE, sizeof(thread_ref)),
		.limit = THREAD_LIMIT,
	};
	g_ptr_array_add(threads->by_ref, NULL);
}

void threads_release(struct threads *threads)
{
	g_free(threads->leaves);
	g_ptr_array_unref(threads->by_ref);
	g_array_unref(threads->free_refs);
}

const struct thread *threads_find_at(const struct threads *threads, int32_t tid, int64_t time)
{
	const struct thread *thread = threads_find(threads, tid);

	while (thread && thread->earlier && thread->born > time)
		thread = thread->earlier;
	return thread;
}

const struct thread *threads_find_life(const struct threads *threads, int32_t tid, uint64_t serial)
{
	const struct thread *thread = threads_find(threads, tid);

	while (thread && thread->serial != serial)
		thread = thread->earlier;
	return thread;
}

struct thread *threads_next(const struct threads *threads, const struct thread *before)
{
	for (thread_ref ref = before ? before->ref + 1 : 1; ref < threads->by_ref->len; ref++)
		if (threads->by_ref->pdata[ref])
			return threads->by_ref->pdata[ref];
	return NULL;
}

static thread_ref take_ref(struct threads *threads)
{
	GArray *free_refs = threads->free_refs;

	if (!free_refs->len) {
		g_ptr_array_add(threads->by_ref, NULL);
		return threads->by_ref->len - 1;
	}

	const thread_ref ref = g_array_index(free_refs, thread_ref, free_refs->len - 1);

	g_array_set_size(free_refs, free_refs->len - 1);
	return ref;
}

G_NO_INLINE struct thread *threads_add(struct threads *threads, int32_t tid, int64_t now)
{
	struct thread_leaf **leaf = &threads->leaves[tid / THREAD_LEAF_SIZE];
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){
		.tid = tid,
		.pid = ID_UNKNOWN,
		.ref = take_ref(threads),
		.serial = ++threads->serials,
		.born = now,
		.earlier = threads_find(threads, tid),
		.vcpu_index = ID_UNKNOWN,
		.since = now,
		.cpu = ID_UNKNOWN,
		.last_run_cpu = ID_UNKNOWN,
	};
	if (thread->earlier)
		thread->earlier->later = thread;
	if (!*leaf)
		*leaf = g_new0(struct thread_leaf, 1);
	(*leaf)->threads[tid % THREAD_LEAF_SIZE] = thread;
	(*leaf)->count++;
	threads->by_ref->pdata[thread->ref] = thread;
	threads->count++;
	return thread;
}

/* An exited thread is only history, so it counts against the history's memory. */
void threads_retire(struct threads *threads, struct thread *thread, int64_t now)
{
	series_seal(threads->history, &thread->states, now);
	series_seal(threads->history, &thread->old_comms, now);
	thread->exit_link.data = thread;
	g_queue_push_tail_link(&threads->exited, &thread->exit_link);
	threads->history->bytes += sizeof(*thread);
}

void threads_remove(struct threads *threads, struct thread *thread)
{
	struct thread_leaf **leaf = &threads->leaves[thread->tid / THREAD_LEAF_SIZE];

	if (thread->exit_link.data) {
		g_queue_unlink(&threads->exited, &thread->exit_link);
		threads->history->bytes -= sizeof(*thread);
	}
	if (thread->earlier)
		thread->earlier->later = thread->later;
	if (thread->later)
		thread->later->earlier = thread->earlier;
	else
		(*leaf)->threads[thread->tid % THREAD_LEAF_SIZE] = thread->earlier;
	if (--(*leaf)->count == 0)
		g_clear_pointer(leaf, g_free);
	threads->by_ref->pdata[thread->ref] = NULL;
	g_array_append_val(threads->free_refs, thread->ref);
	threads->count--;
	series_release(threads->history, &thread->states);
	series_release(threads->history, &thread->old_comms);
	program_unref(thread->program);
	cgroup_unref(thread->cgroup);
	g_free(thread);
}

static gint compare_idleness(gconstpointer a, gconstpointer b)
{
	const struct thread *left = *(struct thread *const *) a;
	const struct thread *right = *(struct thread *const *) b;

	if ((left->state == THREAD_EXITED) != (right->state == THREAD_EXITED))
		return left->state == THREAD_EXITED ? -1 : 1;
	return (left->since > right->since) - (left->since < right->since);
}

GPtrArray *threads_list_idlest(const struct threads *threads)
{
	GPtrArray *idlest = g_ptr_array_new();

	for (struct thread *thread = NULL; (thread = threads_next(threads, thread));)
		if (thread->state != THREAD_RUNNING)
			g_ptr_array_add(idlest, thread);
	g_ptr_array_sort(idlest, compare_idleness);
	g_ptr_array_set_size(idlest, (gint) MIN(idlest->len, threads->limit / EVICTION_SHARE + 1));
	return idlest;
}

void threads_rename(struct threads *threads, struct thread *thread, const struct comm *comm,
		    int64_t now)
{
	if (thread->comm.text[0])
		memcpy(series_append_with(threads->history, &thread->old_comms, now, 0, COMM_WORDS),
		       &thread->comm, sizeof(thread->comm));
	thread->comm = *comm;
	thread->renamed_at = now;
	thread->is_handler = !memcmp(comm->text, "irq/", strlen("irq/"));
}

struct comm thread_comm_at(const struct thread *thread, int64_t time)
{
	if (time >= thread->renamed_at)
		return thread->comm;

	struct series_cursor cursor = series_seek(&thread->old_comms, time, INT64_MAX);
	struct comm comm = thread->comm;
	struct span rename;

	while (series_next(&cursor, &rename)) {
		if (rename.entered) {
			memcpy(&comm, rename.payload, sizeof(comm));
			break;
		}
	}
	return comm;
}
