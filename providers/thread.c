#include "providers/host.h"

#define LEAF_COUNT (TID_LIMIT / THREAD_LEAF_SIZE)
#define COMM_WORDS (sizeof(struct comm) / sizeof(uint64_t))
/* At the limit, this share of the table is evicted at once, so that the search is rare. */
#define EVICTION_SHARE 16

static void reset(struct host *host, struct thread *thread)
{
	thread->serial = ++host->threads.serials;
	thread->since = host->now;
	thread->pid = thread->cpu = thread->last_run_cpu = ID_UNKNOWN;
	thread->exiting = false;
	thread->slices = 0;
	thread->moved_at = 0;
	memset(thread->spent, 0, sizeof(thread->spent));
}

/* An exited thread is only history, so it counts against the history's memory. */
void thread_retire(struct host *host, struct thread *thread)
{
	series_seal(&host->history, &thread->states, host->now);
	series_seal(&host->history, &thread->old_comms, host->now);
	thread->exit_link.data = thread;
	g_queue_push_tail_link(&host->threads.exited, &thread->exit_link);
	host->history.bytes += sizeof(*thread);
}

static void unretire(struct host *host, struct thread *thread)
{
	if (!thread->exit_link.data)
		return;
	g_queue_unlink(&host->threads.exited, &thread->exit_link);
	thread->exit_link.data = NULL;
	host->history.bytes -= sizeof(*thread);
}

void thread_renew(struct host *host, struct thread *thread)
{
	unretire(host, thread);
	thread_rename(host, thread, &(struct comm){ 0 });
	reset(host, thread);
}

static void forget(struct host *host, struct thread *thread)
{
	struct thread_leaf **leaf = &host->threads.leaves[thread->tid / THREAD_LEAF_SIZE];

	unretire(host, thread);
	vcpu_detach(host, thread);
	callstack_detach(thread);
	series_release(&host->history, &thread->states);
	series_release(&host->history, &thread->old_comms);
	(*leaf)->threads[thread->tid % THREAD_LEAF_SIZE] = NULL;
	if (--(*leaf)->count == 0)
		g_clear_pointer(leaf, g_free);
	host->threads.count--;
	g_free(thread);
}

void thread_table_forget_exited(struct host *host)
{
	struct thread_table *table = &host->threads;
	struct thread *thread;

	while ((thread = g_queue_peek_head(&table->exited)) && thread->since < host->history.start)
		forget(host, thread);
}

static gint compare_idleness(gconstpointer a, gconstpointer b)
{
	const struct thread *left = *(struct thread *const *) a;
	const struct thread *right = *(struct thread *const *) b;

	if ((left->state == THREAD_EXITED) != (right->state == THREAD_EXITED))
		return left->state == THREAD_EXITED ? -1 : 1;
	return (left->since > right->since) - (left->since < right->since);
}

/* Forgets the exited threads first, then those that have done nothing for longest. */
void thread_table_evict(struct host *host)
{
	struct thread_table *table = &host->threads;
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	for (struct thread *thread = thread_table_after(table, 0); thread;
	     thread = thread_table_after(table, thread->tid))
		if (thread->state != THREAD_RUNNING)
			g_ptr_array_add(candidates, thread);
	g_ptr_array_sort(candidates, compare_idleness);
	for (size_t i = 0; i < MIN(candidates->len, table->limit / EVICTION_SHARE + 1); i++) {
		struct thread *thread = candidates->pdata[i];

		if (thread->state == THREAD_EXITED) {
			host->history.start = MAX(host->history.start, thread->since);
		} else {
			status_forget(host, thread);
			table->evicted++;
		}
		forget(host, thread);
	}
}

struct thread *thread_table_add(struct host *host, int32_t tid)
{
	struct thread_table *table = &host->threads;
	struct thread *thread = g_new0(struct thread, 1);

	if (!table->leaves)
		table->leaves = g_new0(struct thread_leaf *, LEAF_COUNT);

	struct thread_leaf **leaf = &table->leaves[tid / THREAD_LEAF_SIZE];

	if (!*leaf)
		*leaf = g_new0(struct thread_leaf, 1);
	(*leaf)->threads[tid % THREAD_LEAF_SIZE] = thread;
	(*leaf)->count++;
	table->count++;
	thread->tid = tid;
	reset(host, thread);
	return thread;
}

struct thread *thread_table_after(const struct thread_table *table, int32_t tid)
{
	while (table->leaves && ++tid < TID_LIMIT) {
		const struct thread_leaf *leaf = table->leaves[tid / THREAD_LEAF_SIZE];

		if (!leaf)
			tid |= THREAD_LEAF_SIZE - 1;
		else if (leaf->threads[tid % THREAD_LEAF_SIZE])
			return leaf->threads[tid % THREAD_LEAF_SIZE];
	}
	return NULL;
}

void thread_table_release(struct host *host)
{
	struct thread *thread;

	for (int32_t tid = 0; (thread = thread_table_after(&host->threads, tid));) {
		tid = thread->tid;
		forget(host, thread);
	}
	g_free(host->threads.leaves);
}

void thread_rename(struct host *host, struct thread *thread, const struct comm *comm)
{
	if (comm_equal(&thread->comm, comm))
		return;
	if (thread->comm.text[0])
		memcpy(series_append_with(&host->history, &thread->old_comms, host->now, 0,
					  COMM_WORDS),
		       &thread->comm, sizeof(thread->comm));
	thread->comm = *comm;
}

struct comm thread_comm_at(const struct thread *thread, int64_t time)
{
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
