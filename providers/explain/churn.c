#include "providers/explain/churn.h"

#include "providers/sched/running.h"
#include "providers/sched/status.h"

#include <stdlib.h>

static struct status uncut_status_at(const struct sched *sched, const struct thread *thread,
				     int64_t time)
{
	struct status_cursor cursor = status_seek_uncut(sched, thread, time);
	struct status status;

	return status_next(&cursor, &status) && status.from <= time ? status : (struct status){ 0 };
}

static void count_pair(struct churn *churn, const struct waker *waker, const struct thread *woken)
{
	struct wake_pair *pair = churn->pairs;

	while (pair < churn->pairs + churn->count &&
	       (pair->waker != waker->thread || pair->source != waker->source ||
		pair->woken != woken))
		pair++;
	if (pair == churn->pairs + CHURN_PAIR_LIMIT)
		return;
	if (pair == churn->pairs + churn->count)
		churn->pairs[churn->count++] =
			(struct wake_pair){ waker->thread, waker->source, woken, 0 };
	pair->count++;
}

static void count_arrival(const struct sleeps *sleeps, const struct thread *thread, int64_t time,
			  struct churn *churn)
{
	const struct status wait = uncut_status_at(sleeps->sched, thread, time - 1);
	const struct status sleep = wait.state == THREAD_WOKEN
					    ? uncut_status_at(sleeps->sched, thread, wait.from - 1)
					    : wait;

	if (sleep.state != THREAD_BLOCKED)
		return;

	const struct waker waker = sleeps_waker(sleeps, thread, sleep.from, sleep.to);

	churn->wakeups++;
	if (waker.thread || waker.source)
		count_pair(churn, &waker, thread);
}

static void count_departure(const struct sched *sched, const struct thread *thread, int64_t time,
			    struct churn *churn)
{
	const enum thread_state state = status_at(sched, thread, time).state;

	churn->forced += state == THREAD_PREEMPTED;
	churn->voluntary += state != THREAD_PREEMPTED && state != THREAD_UNKNOWN;
}

static int compare_pairs(const void *a, const void *b)
{
	const struct wake_pair *left = a, *right = b;

	if (left->count != right->count)
		return left->count > right->count ? -1 : 1;
	return left->woken->tid - right->woken->tid;
}

/* Doubles a short stretch up to now until it has half of the limit. */
static int64_t sample_start(const struct model *model, const struct cpu *cpu)
{
	int64_t length = NS_PER_S / 1024;

	while (length < NS_PER_S / 2 &&
	       running_switches(cpu, model->now - length, model->now) < CHURN_SWITCH_LIMIT / 2)
		length *= 2;
	return MAX(model->now - length, model->history.start);
}

void churn_of(const struct sleeps *sleeps, const struct cpu *cpu, struct churn *churn)
{
	const struct model *model = sleeps->sched->model;
	struct series_cursor cursor =
		series_seek(&cpu->running.tenures, sample_start(model, cpu), model->now);
	const struct thread *before = NULL;
	struct span span;

	*churn = (struct churn){ 0 };
	for (int i = 0; i < CHURN_SWITCH_LIMIT && series_next(&cursor, &span); i++) {
		const struct tenure tenure = tenure_of(model, &span);

		if (span.entered && tenure.switched && before)
			count_departure(sleeps->sched, before, span.from, churn);
		if (span.entered && tenure.switched && tenure.thread)
			count_arrival(sleeps, tenure.thread, span.from, churn);
		before = tenure.known ? tenure.thread : NULL;
	}
	qsort(churn->pairs, churn->count, sizeof(*churn->pairs), compare_pairs);
}
