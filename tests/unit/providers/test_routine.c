/*
 * The short way and the whole machine must agree. Two hosts get the same seeded schedule, but for
 * what follows the end of each name. Where that keeps changing, no switch or wake-up is routine.
 */
#include "tests/unit/providers/script.h"

#define SEEDS 10
#define EVENTS 20000
#define TIDS 9
#define CPUS 3

struct schedule {
	GRand *random;
	int64_t time;
	int32_t running[CPUS];
	int32_t waits_on[TIDS]; /* ID_UNKNOWN unless it is waiting */
	bool asleep[TIDS];
};

static int32_t pick(struct schedule *schedule, int32_t count)
{
	return g_rand_int_range(schedule->random, 0, count);
}

static struct comm name_of(struct schedule *schedule, int32_t tid)
{
	g_autofree char *name = g_strdup_printf(tid % 2 ? "vcpu%d" : "task%d", tid);

	return comm_from(pick(schedule, 500) ? name : "renamed");
}

static void fill_switch(struct schedule *schedule, struct event *event, int32_t next)
{
	const int32_t prev = schedule->running[event->cpu];

	event->kind = EVENT_SWITCH;
	event->sched_switch = (__typeof__(event->sched_switch)){
		name_of(schedule, prev),
		name_of(schedule, next),
		prev,
		next,
		pick(schedule, 2) ? ID_UNKNOWN : 1 + prev / 4,
		(enum switch_reason) pick(schedule,
					  pick(schedule, 100) ? SWITCH_EXITED : SWITCH_EXITED + 1),
		(biased_priority) pick(schedule, 140),
		(biased_priority) pick(schedule, 140)
	};
	schedule->asleep[prev] = prev && event->sched_switch.reason >= SWITCH_BLOCKED;
	schedule->waits_on[prev] = schedule->asleep[prev] ? ID_UNKNOWN : event->cpu;
	schedule->waits_on[next] = ID_UNKNOWN;
	schedule->running[event->cpu] = next;
}

/* Mostly what a kernel would emit. */
static struct event next_event(struct schedule *schedule)
{
	const int32_t tid = pick(schedule, TIDS);
	struct event event = { .time = schedule->time += pick(schedule, 500000),
			       .cpu = pick(schedule, CPUS) };

	if (!pick(schedule, 1000)) {
		event.kind = EVENT_LOSS;
		event.loss.until = event.time + MS(5);
	} else if (schedule->asleep[tid]) {
		event.kind = pick(schedule, 2) ? EVENT_WAKING : EVENT_WAKEUP;
		event.task.comm = name_of(schedule, tid);
		event.task.tid = tid;
		event.task.target_cpu = schedule->waits_on[tid] = pick(schedule, CPUS);
		schedule->asleep[tid] = event.kind == EVENT_WAKING;
	} else if (schedule->waits_on[tid] != ID_UNKNOWN && pick(schedule, 20)) {
		event.cpu = schedule->waits_on[tid];
		fill_switch(schedule, &event, tid);
	} else {
		fill_switch(schedule, &event, pick(schedule, 20) ? 0 : tid);
	}
	return event;
}

static struct event with_leftovers(struct event event, int32_t count)
{
	const size_t at = sizeof(struct comm) - sizeof(count);

	if (event.kind == EVENT_SWITCH) {
		memcpy(event.sched_switch.prev_comm.text + at, &count, sizeof(count));
		memcpy(event.sched_switch.next_comm.text + at, &count, sizeof(count));
	} else if (event.kind != EVENT_LOSS) {
		memcpy(event.task.comm.text + at, &count, sizeof(count));
	}
	return event;
}

static void assert_same_series(const struct series *a, const struct series *b)
{
	struct series_cursor left = series_seek_uncut(a, 0), right = series_seek_uncut(b, 0);
	struct span x, y;

	while (series_next(&left, &x)) {
		assert_true(series_next(&right, &y));
		assert_int_equal(x.from, y.from);
		assert_int_equal(x.value, y.value);
	}
	assert_false(series_next(&right, &y));
}

static void assert_same_threads(const struct thread *a, const struct thread *b)
{
	assert_memory_equal(&a->comm, &b->comm, sizeof(a->comm));
	assert_memory_equal(a->spent, b->spent, sizeof(a->spent));
	assert_int_equal(a->pid, b->pid);
	assert_int_equal(a->slices, b->slices);
	assert_int_equal(a->priority, b->priority);
	assert_int_equal(a->departures, b->departures);
	assert_int_equal(a->moved_at, b->moved_at);
	assert_same_series(&a->states, &b->states);
	assert_same_series(&a->old_comms, &b->old_comms);
	assert_int_equal(!a->sleeps, !b->sleeps);
	assert_same_series(&a->wakers, &b->wakers);
	assert_int_equal(!a->vcpu, !b->vcpu);
	if (a->vcpu)
		assert_same_series(&a->vcpu->modes, &b->vcpu->modes);
}

static void assert_same_models(const struct model *a, const struct model *b)
{
	assert_int_equal(a->used_events, b->used_events);
	assert_int_equal(a->threads.count, b->threads.count);
	for (const struct thread *each = NULL; (each = threads_next(&a->threads, each));)
		assert_same_threads(each, threads_find_life(&b->threads, each->tid, each->serial));
	for (int32_t id = 0; id < CPUS; id++) {
		assert_int_equal(a->cpus[id]->events, b->cpus[id]->events);
		assert_int_equal(a->cpus[id]->switches, b->cpus[id]->switches);
		assert_same_series(&a->cpus[id]->running.tenures, &b->cpus[id]->running.tenures);
	}
}

static void both_ways_agree(void **state)
{
	const struct history_limits limits = { 60 * NS_PER_S, SIZE_MAX, .floor = 0 };

	(void) state;
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct schedule schedule = { .random = random, .time = SCRIPT_START };
		struct host *routine = host_new(&limits, NULL, NULL);
		struct host *whole = host_new(&limits, NULL, NULL);

		routine->model.kinds = whole->model.kinds =
			seed % 3 ? UINT64_MAX
				 : ~(EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_MIGRATE));
		routine->model.interest.long_wait = whole->model.interest.long_wait = MS(4);
		for (int32_t i = 1; i <= EVENTS; i++) {
			const struct event event = next_event(&schedule);

			script_event(routine, event, NULL);
			script_event(whole, with_leftovers(event, i), NULL);
			assert_int_equal(routine->sched.waits.ended->len,
					 whole->sched.waits.ended->len);
		}
		assert_same_models(&routine->model, &whole->model);
		host_free(routine);
		host_free(whole);
	}
}

static void a_folded_waking_counts_as_one_apart(void **state)
{
	const struct history_limits limits = { 60 * NS_PER_S, SIZE_MAX, .floor = 0 };

	(void) state;
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct schedule schedule = { .random = random, .time = SCRIPT_START };
		struct host *folded = host_new(&limits, NULL, NULL);
		struct host *apart = host_new(&limits, NULL, NULL);

		folded->model.kinds = apart->model.kinds = UINT64_MAX;
		for (int32_t i = 1; i <= EVENTS; i++) {
			struct event event = next_event(&schedule), waking = event;
			const bool is_pair = event.kind == EVENT_WAKEUP && pick(&schedule, 4);

			if (is_pair) {
				waking.kind = EVENT_WAKING;
				script_event(apart, waking, NULL);
				event.time = schedule.time += 1 + pick(&schedule, 9000);
			}
			script_event(apart, event, NULL);
			if (is_pair)
				event.task.waking_lead = (uint32_t) (event.time - waking.time);
			script_event(folded, seed % 2 ? with_leftovers(event, i) : event, NULL);
		}
		assert_same_models(&folded->model, &apart->model);
		host_free(folded);
		host_free(apart);
	}
}

static void a_folded_waking_dates_a_new_thread_and_never_goes_back(void **state)
{
	struct host *host = *state;
	struct event event = { AT(10), 0, EVENT_WAKEUP, .task = { .tid = 7, .waking_lead = 300 } };
	struct span span;

	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 5);
	script_event(host, event, NULL);
	assert_int_equal(script_thread(host, 7)->born, AT(10) - 300);
	event.task.waking_lead = 900;
	script_event(host, event, NULL);
	assert_true(series_entry_at(&script_thread(host, 7)->wakers, AT(10), &span));
	assert_int_equal(span.from, AT(10) - 300);
	assert_int_equal(span.to, INT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ways_agree),
		cmocka_unit_test(a_folded_waking_counts_as_one_apart),
		script_test(a_folded_waking_dates_a_new_thread_and_never_goes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
