/* Blame on a crowded CPU, against a count of every millisecond. */
#include "providers/explain/crowd.h"
#include "tests/unit/providers/script.h"

#define FIRST_TID 1001
#define HOG_TID 900
#define MOST_VCPUS 60
#define SLEEPER 5 /* this vCPU is in and out of the crowd */
#define LENGTH_MS 1000

struct scene {
	struct host *host;
	int count;
	int64_t steal[MOST_VCPUS][CULPRIT_KIND_COUNT], caused[MOST_VCPUS];
	int64_t held_from_first[MOST_VCPUS], hog_held_from_first;
	struct blame blame; /* of the first vCPU, a tick at a time */
	int crowded_ticks;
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

	scene->crowded_ticks += model_cpu(model, 0)->crowd != NULL;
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
	assert_int_equal(scene.crowded_ticks, LENGTH_MS / 100);
	for (int i = 0; i < count; i++) {
		const struct vcpu *vcpu = script_thread(host, FIRST_TID + i)->vcpu;

		assert_memory_equal(vcpu->steal_by_kind, scene.steal[i], sizeof(scene.steal[i]));
		assert_int_equal(vcpu->caused, scene.caused[i]);
	}
	assert_memory_equal(scene.blame.by_kind, scene.steal[0], sizeof(scene.steal[0]));
	blame_rank(&scene.blame);
	assert_int_equal(scene.blame.culprits[0].tid, HOG_TID);
	assert_int_equal(scene.blame.culprits[0].amount, scene.hog_held_from_first);
	for (size_t i = 1; i < scene.blame.count; i++) {
		const struct culprit *culprit = &scene.blame.culprits[i];
		const int64_t held = scene.held_from_first[culprit->tid - FIRST_TID];

		assert_int_in_range(culprit->amount, count < CULPRIT_LIMIT ? held : 0, held);
	}
	blame_release(&scene.blame);
}

static void a_crowd_that_a_blame_has_room_for_is_exact(void **state)
{
	check(*state, CROWD_WAITERS + 8);
}

static void a_larger_one_has_exact_totals_and_its_hog(void **state)
{
	check(*state, MOST_VCPUS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(a_crowd_that_a_blame_has_room_for_is_exact),
		script_test(a_larger_one_has_exact_totals_and_its_hog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
