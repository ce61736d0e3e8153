/* Blame on a crowded CPU, against a count of every millisecond. */
#include "providers/explain/crew.h"
#include "providers/explain/indexing.h"
#include "tests/unit/providers/told.h"

#define FIRST_TID 1001
#define HOG_TID 900
#define MOST_VCPUS 60
#define SLEEPER 5 /* this vCPU is in and out of the crowd */
#define LENGTH_MS 1000
#define MANY_VCPUS 400
#define LONERS 40 /* units of one thread */
#define SWARM_SIZE 250

struct scene {
	struct host *host;
	int count;
	int64_t steal[MOST_VCPUS][CULPRIT_KIND_COUNT], caused[MOST_VCPUS];
	int64_t held_from_first[MOST_VCPUS], hog_held_from_first;
	struct blame blame; /* of the first vCPU, a tick at a time */
};

/* Each guest has two vCPUs. */
static int32_t pid_of(int vcpu)
{
	return 100 + vcpu / 2;
}

static void on_tick(void *context)
{
	struct scene *scene = context;
	const struct model *model = &scene->host->model;

	/* The others go first, so that the index is there. */
	for (int i = 1; i < scene->count; i++)
		blame_waits_by_kind(&scene->host->sched, script_thread(scene->host, FIRST_TID + i),
				    model->now - TICK_NS, model->now, NULL,
				    (int64_t[CULPRIT_KIND_COUNT]){ 0 });
	blame_waits(&scene->host->sched, script_thread(scene->host, FIRST_TID),
		    model->now - TICK_NS, model->now, NULL, &scene->blame);
}

/* `holder` is a vCPU, or -1 for the hog. */
static void count_millisecond(struct scene *scene, int holder, bool sleeps)
{
	for (int victim = 0; victim < scene->count; victim++) {
		const enum culprit_kind kind = holder < 0 ? CULPRIT_HOST_TASK
					       : pid_of(holder) == pid_of(victim)
						       ? CULPRIT_SAME_VM
						       : CULPRIT_OTHER_VM;

		if (victim == holder || (victim == SLEEPER && sleeps))
			continue;
		scene->steal[victim][kind] += MS(1);
		if (kind == CULPRIT_OTHER_VM)
			scene->caused[holder] += MS(1);
	}
	*(holder < 0 ? &scene->hog_held_from_first : &scene->held_from_first[holder]) += MS(1);
}

static void play(struct scene *scene)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed((guint32) scene->count);
	struct host *host = scene->host;
	int32_t running = HOG_TID;
	bool sleeps = false;

	host->model.interest.totals = true;
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < scene->count; i++) {
		script_task(host, 0, EVENT_THREAD_DUMP, FIRST_TID + i, pid_of(i),
			    i % 2 ? "CPU 1/KVM" : "CPU 0/KVM");
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
	}
	host->on_tick = on_tick;
	host->context = scene;
	for (int ms = 0; ms < LENGTH_MS; ms++) {
		const int holder = ms % 5 ? g_rand_int_range(dice, 0, scene->count) : -1;
		const int32_t next = holder < 0 ? HOG_TID : FIRST_TID + holder;
		const bool dozes_off = running == FIRST_TID + SLEEPER && next != running;

		if (sleeps && holder == SLEEPER)
			script_task(host, ms, EVENT_WAKEUP, next, 0, NULL);
		if (next != running)
			script_switch(host, ms, 0, running,
				      dozes_off ? SWITCH_BLOCKED : SWITCH_RUNNABLE, next);
		sleeps = holder != SLEEPER && (sleeps || dozes_off);
		running = next;
		count_millisecond(scene, holder, sleeps);
	}
	script_time(host, LENGTH_MS + 1);
}

static void check(struct host *host, int count)
{
	struct scene scene = { host, .count = count };

	play(&scene);
	for (int i = 0; i < count; i++) {
		const struct vcpu *vcpu = script_thread(host, FIRST_TID + i)->vcpu;

		assert_memory_equal(vcpu->steal_by_kind, scene.steal[i], sizeof(scene.steal[i]));
		assert_int_equal(vcpu->caused, scene.caused[i]);
	}
	assert_memory_equal(scene.blame.by_kind, scene.steal[0], sizeof(scene.steal[0]));

	const struct culprit *culprit = blame_next(&scene.blame, NULL);

	assert_int_equal(culprit->tid, HOG_TID);
	assert_int_equal(culprit->amount, scene.hog_held_from_first);
	while ((culprit = blame_next(&scene.blame, culprit))) {
		const int64_t held = scene.held_from_first[culprit->tid - FIRST_TID];

		assert_int_in_range(culprit->amount, count < CULPRIT_LIMIT ? held : 0, held);
	}
	blame_release(&scene.blame);
}

static void a_crowd_that_a_blame_has_room_for_is_exact(void **state)
{
	check(*state, 24);
}

static void a_larger_one_has_exact_totals_and_its_hog(void **state)
{
	check(*state, MOST_VCPUS);
}

/* Takes the guests of even pids, a victim's own guest, and nothing else. */
struct choosy {
	struct holder_filter filter;
	size_t verdicts;
};

static bool choose(struct holder_filter *filter, const struct holding *holding)
{
	((struct choosy *) filter)->verdicts++;
	return holding->kind == CULPRIT_SAME_VM ||
	       (holding->kind == CULPRIT_OTHER_VM && holding->thread->pid % 2 == 0);
}

struct inquiry {
	struct host *host;
	struct choosy choosy;
	struct blame blames[MANY_VCPUS];
};

/* It reaches back over several ticks, as a rule with a filter does, and as one must under a quota.
 */
static void inquire(void *context)
{
	struct inquiry *inquiry = context;

	for (int i = 0; i < MANY_VCPUS; i++)
		blame_waits(&inquiry->host->sched, script_thread(inquiry->host, FIRST_TID + i),
			    AT(50 + i % 100), AT(LENGTH_MS - 50 - i % 7), &inquiry->choosy.filter,
			    &inquiry->blames[i]);
}

/* Each vCPU sleeps after its turn, and is woken a little later. */
static void play_sleepers(struct host *host)
{
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < MANY_VCPUS; i++) {
		script_task(host, 0, EVENT_THREAD_DUMP, FIRST_TID + i, pid_of(i),
			    i % 2 ? "CPU 1/KVM" : "CPU 0/KVM");
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
	}
	for (int ms = 1; ms < LENGTH_MS; ms++) {
		script_switch(host, ms, 0, ms > 1 ? FIRST_TID + (ms - 1) * 7 % MANY_VCPUS : HOG_TID,
			      SWITCH_BLOCKED, FIRST_TID + ms * 7 % MANY_VCPUS);
		if (ms > 3)
			script_task(host, ms, EVENT_WAKEUP, FIRST_TID + (ms - 3) * 7 % MANY_VCPUS,
				    0, NULL);
	}
}

static void sleepers_under_a_filter_get_exact_totals_for_little_work(void **state)
{
	g_autofree struct inquiry *indexed = g_new0(struct inquiry, 1);
	g_autofree struct inquiry *walked = g_new0(struct inquiry, 1);
	struct host *host = indexed->host = walked->host = *state;

	indexed->choosy.filter = walked->choosy.filter = (struct holder_filter){ choose, host };
	play_sleepers(host);
	host->on_tick = inquire;
	host->context = indexed;
	script_time(host, LENGTH_MS + 1);
	inquire(walked);
	assert_true(10 * indexed->choosy.verdicts < walked->choosy.verdicts);
	for (int i = 0; i < MANY_VCPUS; i++) {
		const struct blame *blame = &indexed->blames[i];

		assert_memory_equal(blame->by_kind, walked->blames[i].by_kind,
				    sizeof(blame->by_kind));
		assert_true(blame->count > 0 && blame->by_kind[CULPRIT_SAME_VM] > 0);
		for (const struct culprit *each = blame->culprits;
		     each < blame->culprits + blame->count; each++) {
			assert_true(each->pid == pid_of(i) || each->pid % 2 == 0);
			assert_int_not_equal(each->tid, FIRST_TID + i);
			assert_int_in_range(each->amount, 1, MS(3));
		}
		blame_release(&indexed->blames[i]);
		blame_release(&walked->blames[i]);
	}
}

/* Two units of 20 threads each take turns, a millisecond at a time. */
static void workloads_waits_are_exact(void **state)
{
	const int count = 40;
	struct host *host = *state;

	host->model.interest.totals = true;
	tell_cgroup(host, 0, 1, "/", 0);
	tell_cgroup(host, 0, 2, "/a.service", 0);
	tell_cgroup(host, 0, 3, "/b.service", 0);
	script_switch(host, 0, 0, HOG_TID, SWITCH_BLOCKED, FIRST_TID);
	for (int i = 0; i < count; i++) {
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
		tell_thread(host, 0, FIRST_TID + i, FIRST_TID + i, 2 + (uint64_t) i % 2,
			    ID_UNKNOWN);
	}
	for (int ms = 1; ms <= LENGTH_MS + 1; ms++)
		script_switch(host, ms, 0, FIRST_TID + (ms - 1) % count, SWITCH_RUNNABLE,
			      FIRST_TID + ms % count);
	for (int i = 0; i < 2; i++) {
		const int64_t *waits =
			thread_cgroup(script_thread(host, FIRST_TID + i))->spent.waits;

		assert_int_equal(waits[WAIT_FOR_OWN], (count / 2 - 1) * MS(LENGTH_MS / 2));
		assert_int_equal(waits[WAIT_FOR_OTHER], count / 2 * MS(LENGTH_MS / 2));
		assert_int_equal(waits[WAIT_FOR_UNKNOWN], 0);
	}
}

static bool take_any(struct holder_filter *filter, const struct holding *holding)
{
	((struct choosy *) filter)->verdicts++;
	return holding->thread;
}

static const void *cgroup_of(const struct thread *thread, void *unused)
{
	(void) unused;
	return thread_cgroup(thread);
}

/* Each unit waits for all but its own turns, and the hog's, which may be its own too. */
static void check_delays(void *host)
{
	const struct sched *sched = &((const struct host *) host)->sched;
	g_autoptr(GArray) crews = crews_gather(sched->model, 0, cgroup_of, NULL);
	struct choosy choosy = { { take_any, host }, 0 };

	assert_int_equal(crews->len, MANY_VCPUS / 2);
	for (guint i = 0; i < crews->len; i++)
		assert_int_equal(crew_delay(sched, g_array_index(crews, struct crew, i).threads,
					    AT(100), AT(100 + 2 * (MANY_VCPUS + 1)),
					    &choosy.filter),
				 2 * MS(MANY_VCPUS - 2));
	assert_true(choosy.verdicts < crews->len * 2 * MANY_VCPUS / 5);
}

static void units_delays_are_exact_for_little_work(void **state)
{
	struct host *host = *state;
	int32_t running = HOG_TID;

	tell_cgroup(host, 0, 1, "/", 0);
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < MANY_VCPUS; i++) {
		g_autofree char *path = g_strdup_printf("/%d.service", i / 2);

		tell_cgroup(host, 0, 2 + (uint64_t) i / 2, path, 0);
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
		tell_thread(host, 0, FIRST_TID + i, FIRST_TID + i, 2 + (uint64_t) i / 2,
			    ID_UNKNOWN);
	}
	for (int ms = 1; ms < LENGTH_MS; ms++) {
		const int turn = ms % (MANY_VCPUS + 1);
		const int32_t next = turn ? FIRST_TID + turn - 1 : HOG_TID;

		script_switch(host, ms, 0, running, SWITCH_RUNNABLE, next);
		running = next;
	}
	host->on_tick = check_delays;
	host->context = host;
	script_time(host, LENGTH_MS + 1);
}

static void blame_loners(void *context)
{
	const struct host *host = context;

	for (int i = 0; i < LONERS; i++) {
		g_autoptr(GHashTable) crew = g_hash_table_new(NULL, NULL);
		struct blame blame = { .by_cgroup = true };

		g_hash_table_add(crew, script_thread(host, FIRST_TID + i));
		blame_crew(&host->sched, crew, AT(0), AT(LENGTH_MS), NULL, &blame);
		assert_string_equal(blame_next(&blame, NULL)->cgroup->path, "/swarm.service");
		assert_int_equal(blame_next(&blame, NULL)->amount, MS(LENGTH_MS / 2));
		blame_release(&blame);
	}
	assert_non_null(host->model.cpus[0]->indexing);
}

/* The swarm has every other millisecond, yet each of its threads has less than any loner. */
static void a_unit_of_many_small_threads_is_the_culprit(void **state)
{
	struct host *host = *state;
	int32_t running = HOG_TID;

	tell_cgroup(host, 0, 1, "/", 0);
	tell_cgroup(host, 0, 2, "/swarm.service", 0);
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < LONERS + SWARM_SIZE; i++) {
		g_autofree char *path = g_strdup_printf("/%d.service", i);

		if (i < LONERS)
			tell_cgroup(host, 0, 3 + (uint64_t) i, path, 0);
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
		tell_thread(host, 0, FIRST_TID + i, FIRST_TID + i,
			    i < LONERS ? 3 + (uint64_t) i : 2, ID_UNKNOWN);
	}
	for (int ms = 0; ms < LENGTH_MS; ms++) {
		const int32_t next =
			FIRST_TID + (ms % 2 ? ms / 2 % LONERS : LONERS + ms / 2 % SWARM_SIZE);

		script_switch(host, ms, 0, running, SWITCH_RUNNABLE, next);
		running = next;
	}
	host->on_tick = blame_loners;
	host->context = host;
	script_time(host, LENGTH_MS + 1);
}

struct question {
	struct inquiry inquiry;
	int parts;
};

static void ask_about_part(void *context, int64_t from, int64_t to)
{
	struct question *question = context;
	struct inquiry *inquiry = &question->inquiry;

	question->parts++;
	for (int i = 0; i < MANY_VCPUS; i++)
		blame_waits(&inquiry->host->sched, script_thread(inquiry->host, FIRST_TID + i),
			    from, to, &inquiry->choosy.filter, &inquiry->blames[i]);
}

/* In the range the hog has one turn in ten. After it, ten others have far more. */
static void a_question_about_more_than_an_index_holds_is_exact_for_little_work(void **state)
{
	const int asked = 300000, turns = 800000;
	g_autofree struct question *question = g_new0(struct question, 1);
	struct host *host = question->inquiry.host = *state;
	int32_t running = HOG_TID;

	host->model.history.limits = (struct history_limits){ MS(turns), SIZE_MAX, .floor = 0 };
	question->inquiry.choosy.filter = (struct holder_filter){ take_any, host };
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < MANY_VCPUS; i++)
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
	for (int turn = 1; turn < turns; turn++) {
		const int32_t next = turn >= asked ? FIRST_TID + turn % 10
				     : turn % 10   ? FIRST_TID + turn % MANY_VCPUS
						   : HOG_TID;

		script_switch(host, turn, 0, running, SWITCH_RUNNABLE, next);
		running = next;
	}
	indexing_visit(&host->model, AT(0), AT(asked), ask_about_part, question);
	assert_true(question->parts > 1);
	assert_true(question->inquiry.choosy.verdicts < (size_t) asked * MANY_VCPUS / 20);
	assert_null(host->model.cpus[0]->indexing);
	for (int i = 0; i < MANY_VCPUS; i++) {
		struct blame *blame = &question->inquiry.blames[i];

		assert_int_equal(blame_next(blame, NULL)->tid, HOG_TID);
		assert_int_equal(blame_next(blame, NULL)->amount, MS(asked / 10));
		blame_release(blame);
	}
}

static void ask_about_burst(void *context, int64_t from, int64_t to)
{
	struct question *question = context;
	struct host *host = question->inquiry.host;
	struct blame blame = { 0 };

	ask_about_part(question, from, to);
	assert_non_null(host->model.cpus[0]->indexing);
	blame_waits(&host->sched, script_thread(host, FIRST_TID + MANY_VCPUS), from, to,
		    &question->inquiry.choosy.filter, &blame);
	assert_int_equal(blame_next(&blame, NULL)->tid, HOG_TID);
	assert_int_equal(blame_next(&blame, NULL)->amount, MS(20));
	blame_release(&blame);
}

/* One thread waits for 40 ms, half of them for the hog. In all, each of the others has more. */
static void the_hog_of_a_short_wait_in_a_long_range_is_found(void **state)
{
	const int32_t brief = FIRST_TID + MANY_VCPUS;
	const int burst = 5000, length = 20000;
	g_autofree struct question *question = g_new0(struct question, 1);
	struct host *host = question->inquiry.host = *state;
	int32_t running = HOG_TID;

	question->inquiry.choosy.filter = (struct holder_filter){ take_any, host };
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, HOG_TID);
	for (int i = 0; i < MANY_VCPUS; i++)
		script_task(host, 0, EVENT_WAKEUP, FIRST_TID + i, 0, NULL);
	for (int ms = 1; ms <= length; ms++) {
		const bool is_hogs = ms >= burst && ms < burst + 40 && ms % 2 == 0;
		const int32_t next = is_hogs		? HOG_TID
				     : ms == burst + 40 ? brief
							: FIRST_TID + ms % MANY_VCPUS;

		if (ms == burst)
			script_task(host, ms, EVENT_WAKEUP, brief, 0, NULL);
		script_switch(host, ms, 0, running,
			      running == brief ? SWITCH_BLOCKED : SWITCH_RUNNABLE, next);
		running = next;
	}
	indexing_visit(&host->model, AT(0), AT(length), ask_about_burst, question);
	assert_int_equal(question->parts, 1);
	for (int i = 0; i < MANY_VCPUS; i++)
		blame_release(&question->inquiry.blames[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(a_crowd_that_a_blame_has_room_for_is_exact),
		script_test(a_larger_one_has_exact_totals_and_its_hog),
		script_test(workloads_waits_are_exact),
		script_test(sleepers_under_a_filter_get_exact_totals_for_little_work),
		script_test(units_delays_are_exact_for_little_work),
		script_test(a_unit_of_many_small_threads_is_the_culprit),
		script_test(a_question_about_more_than_an_index_holds_is_exact_for_little_work),
		script_test(the_hog_of_a_short_wait_in_a_long_range_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
