#include "src/outputs/journal/scribe.h"

#include "live/system/clock.h"
#include "live/system/worker.h"
#include "src/util/log.h"

#include <inttypes.h>

#define BATCH_LIMIT 1024
#define RETRY_S 1.0
/* A disk that takes longer than this holds up nobody. */
#define PATIENCE_S 1.0

struct scribe {
	struct runtime *runtime;
	struct journal *journal;
	void (*written)(void *context, uint64_t count);
	void *context;
	struct worker *worker;
	struct journal_limits limits;

	GQueue waiting;
	size_t bytes;	/* of those, and of the batch under way */
	size_t writing; /* the entries of that batch */
	uint64_t added, drops;
	bool failing, stuck, needs_pruning;
	ev_timer due, patience;
};

struct batch {
	struct job job;
	struct scribe *scribe; /* only for the loop */
	struct journal *journal;
	struct journal_limits limits;
	GQueue entries;
	bool written, needs_pruning;
	struct failure failure;
};

static void write_batch(struct job *job)
{
	struct batch *batch = (struct batch *) job;

	journal_begin(batch->journal);
	for (const GList *link = batch->entries.head; link; link = link->next)
		entry_write(batch->journal, link->data);
	batch->needs_pruning = journal_prune(batch->journal, batch->limits, clock_wall_ns());
	batch->written = journal_end(batch->journal, &batch->failure);
}

static void release_batch(struct job *job)
{
	struct batch *batch = (struct batch *) job;

	g_queue_clear_full(&batch->entries, entry_free);
	journal_unref(batch->journal);
	g_free(batch);
}

static void write_in(struct scribe *scribe, double delay)
{
	if (ev_is_active(&scribe->due) || worker_backlog(scribe->worker) > 1)
		return;
	ev_timer_set(&scribe->due, delay, 0);
	ev_timer_start(scribe->runtime->loop, &scribe->due);
}

static void report_drops(struct scribe *scribe)
{
	if (scribe->drops)
		log_warning("%" PRIu64 " entries were dropped from the journal", scribe->drops);
	scribe->drops = 0;
}

static void put_back(struct scribe *scribe, struct batch *batch)
{
	if (!scribe->runtime->live && !scribe->failing) {
		log_error("%s", batch->failure.message);
		runtime_stop(scribe->runtime, STATUS_FAILED);
	} else if (!scribe->failing) {
		log_warning("%s; alerts go on meanwhile", batch->failure.message);
	}
	while (batch->entries.length)
		g_queue_push_head(&scribe->waiting, g_queue_pop_tail(&batch->entries));
	write_in(scribe, RETRY_S);
}

static void end_batch(struct job *job)
{
	struct batch *batch = (struct batch *) job;
	struct scribe *scribe = batch->scribe;

	ev_timer_stop(scribe->runtime->loop, &scribe->patience);
	if (!batch->written)
		put_back(scribe, batch);
	else if (scribe->failing)
		log_info("the journal is written again");
	for (const GList *link = batch->entries.head; link; link = link->next)
		scribe->bytes -= ((const struct entry *) link->data)->size;
	scribe->writing = 0;
	scribe->stuck = false;
	scribe->failing = !batch->written;
	scribe->needs_pruning = batch->needs_pruning;
	if (batch->written)
		report_drops(scribe);
	if (scribe->waiting.length || scribe->needs_pruning)
		write_in(scribe, 0);
	scribe->written(scribe->context,
			scribe->added - (batch->written ? scribe->waiting.length : 0));
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct scribe *scribe = timer->data;

	(void) events;
	if (worker_backlog(scribe->worker))
		return;

	struct batch *batch = g_new(struct batch, 1);

	*batch = (struct batch){ { write_batch, end_batch, release_batch },
				 scribe,
				 journal_ref(scribe->journal),
				 .limits = scribe->limits };
	while (scribe->waiting.length && batch->entries.length < BATCH_LIMIT)
		g_queue_push_tail(&batch->entries, g_queue_pop_head(&scribe->waiting));
	scribe->writing = batch->entries.length;
	worker_submit(scribe->worker, &batch->job);
	ev_now_update(loop);
	if (scribe->runtime->live)
		ev_timer_again(loop, &scribe->patience);
}

static void on_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct scribe *scribe = timer->data;

	(void) loop, (void) events;
	scribe->stuck = true;
	scribe->written(scribe->context, scribe->added);
}

struct scribe *scribe_open(struct runtime *runtime, struct journal *journal,
			   void (*written)(void *context, uint64_t count), void *context,
			   struct failure *failure)
{
	struct worker *worker = worker_open(runtime->loop, "journal", failure);

	if (!worker)
		return NULL;

	struct scribe *scribe = g_new(struct scribe, 1);

	*scribe = (struct scribe){ runtime, journal_ref(journal), written, context,
				   .worker = worker };
	ev_timer_init(&scribe->due, on_due, 0, 0);
	ev_timer_init(&scribe->patience, on_patience, 0, PATIENCE_S);
	scribe->due.data = scribe->patience.data = scribe;
	return scribe;
}

void scribe_close(struct scribe *scribe)
{
	if (!scribe)
		return;
	ev_timer_stop(scribe->runtime->loop, &scribe->due);
	ev_timer_stop(scribe->runtime->loop, &scribe->patience);
	worker_close(scribe->worker);
	scribe->drops += scribe->waiting.length + scribe->writing;
	report_drops(scribe);
	g_queue_clear_full(&scribe->waiting, entry_free);
	journal_unref(scribe->journal);
	g_free(scribe);
}

void scribe_limit(struct scribe *scribe, struct journal_limits limits)
{
	scribe->limits = limits;
	scribe->needs_pruning = true;
	write_in(scribe, 0);
}

uint64_t scribe_add(struct scribe *scribe, struct entry *entry)
{
	if (scribe->runtime->live && scribe->bytes > SCRIBE_QUEUE_BYTES) {
		scribe->drops++;
		scribe->runtime->counters.journal_drops++;
		entry_free(entry);
		return scribe->added;
	}
	scribe->bytes += entry->size;
	g_queue_push_tail(&scribe->waiting, entry);
	write_in(scribe, scribe->failing ? RETRY_S : 0);
	return ++scribe->added;
}

bool scribe_is_failing(const struct scribe *scribe)
{
	return scribe->failing || scribe->stuck;
}

size_t scribe_backlog(const struct scribe *scribe)
{
	if (scribe->failing)
		return 0;
	return scribe->waiting.length + scribe->writing +
	       (scribe->needs_pruning && !scribe->runtime->live);
}
