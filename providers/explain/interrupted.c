#include "providers/explain/interrupted.h"

#include "providers/majority.h"
#include "providers/sched/status.h"

#include <stdlib.h>

/* What ksoftirqd was doing is told from the end of a range, up to this much of it. */
#define DAEMON_RANGE_LIMIT_NS (5 * NS_PER_S)

static void charge(struct interrupt_tally *tally, source_id source, int64_t ns)
{
	struct source_share *share = tally->shares, *lightest = share;

	for (; share < tally->shares + tally->count && share->source != source; share++)
		lightest = share->weight < lightest->weight ? share : lightest;
	if (share == tally->shares + TALLY_SOURCE_LIMIT)
		*(share = lightest) = (struct source_share){ source, 0, lightest->weight };
	else if (share == tally->shares + tally->count)
		tally->shares[tally->count++].source = source;
	share->ns += ns;
	share->weight += ns;
	tally->total += ns;
}

static void add_run(const struct interrupts *interrupts, const struct status *run,
		    struct interrupt_tally *tally)
{
	struct series_cursor cursor =
		series_seek(interrupts_of(interrupts, run->cpu), run->from, run->to);

	for (struct span span; series_next(&cursor, &span);) {
		if (span.value && span.to > span.from) {
			charge(tally, (source_id) span.value, span.to - span.from);
			cpu_set_add(&tally->cpus, run->cpu);
		}
	}
}

void interrupted_add(const struct interrupts *interrupts, const struct thread *thread, int64_t from,
		     int64_t to, struct interrupt_tally *tally)
{
	if (!interrupts->cpus->len)
		return;

	struct status_cursor cursor =
		status_seek(interrupts->vcpus->sched, thread,
			    MIN(MAX(from, interrupts->model->history.start), to), to);

	for (struct status status; status_next(&cursor, &status);)
		if (status.state == THREAD_RUNNING)
			add_run(interrupts, &status, tally);
}

static int compare_shares(const void *a, const void *b)
{
	const struct source_share *left = a, *right = b;

	if (left->ns != right->ns)
		return left->ns > right->ns ? -1 : 1;
	return left->source - right->source;
}

void interrupted_rank(struct interrupt_tally *tally)
{
	qsort(tally->shares, tally->count, sizeof(*tally->shares), compare_shares);
}

struct source_share interrupted_daemons_work(const struct interrupts *interrupts,
					     const struct thread *thread, int64_t from, int64_t to)
{
	if (!thread || !g_str_has_prefix(comm_string(&thread->comm).text, "ksoftirqd/"))
		return (struct source_share){ 0 };

	struct interrupt_tally tally = { 0 };

	interrupted_add(interrupts, thread, MAX(from, to - DAEMON_RANGE_LIMIT_NS), to, &tally);
	interrupted_rank(&tally);
	for (size_t i = 0; i < tally.count; i++)
		if (source_at(&interrupts->sources, tally.shares[i].source)->kind ==
		    INTERRUPT_SOFTIRQ)
			return tally.shares[i];
	return (struct source_share){ 0 };
}

/* A blame may outlast the history, so each walk votes, and a majority always wins. */
static void vote(struct culprit *culprit, struct source_share work)
{
	if (majority_overturns(&culprit->softirq_lead, work.source == culprit->softirq, work.ns))
		culprit->softirq = work.source;
}

void interrupted_blame_waits(const struct interrupts *interrupts, const struct thread *victim,
			     int64_t from, int64_t to, struct holder_filter *filter,
			     struct blame *blame)
{
	blame_waits(interrupts->vcpus->sched, victim, from, to, filter, blame);
	for (size_t i = 0; interrupts->cpus->len && i < blame->count; i++) {
		struct culprit *each = &blame->culprits[i];

		if (each->last_seen > from)
			vote(each,
			     interrupted_daemons_work(interrupts,
						      threads_deref(&interrupts->model->threads,
								    each->ref, each->last_seen),
						      from, each->last_seen));
	}
}
