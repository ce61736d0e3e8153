/* Time under a quota, told from time lost to a neighbour by samples of the kernel's total. */
#include "tests/unit/providers/told.h"
#include "tests/unit/src/rig.h"

#define VCPU 11
#define OTHER 5
#define PARENT 2
#define GUEST 3

/* In each 100 ms the vCPU runs for 20 ms, and OTHER has its CPU for the rest. */
struct scene {
	struct rig rig;
	int64_t ms;
	int64_t total_ms;     /* the kernel's count for PARENT */
	int64_t sampled_from; /* the inventory is up to a second late in noticing */
};

static void open_scene(struct scene *scene, const char *setting)
{
	*scene = (struct scene){ 0 };
	rig_open(&scene->rig, (const char *[]){ setting, NULL });

	struct host *host = scene->rig.host;

	host->model.interest.totals = true;
	tell_cgroup(host, 0, 1, "/", 0);
	tell_cgroup(host, 0, PARENT, "/tenant", 20);
	tell_cgroup(host, 0, GUEST, "/tenant/web", 0);
	tell_throttling(host, 0, PARENT, 0);
	tell_thread(host, 0, VCPU, 10, GUEST, 0);
	tell_thread(host, 0, OTHER, OTHER, 1, ID_UNKNOWN);
	tell_guest(host, 0, 10, "web", 0);
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, VCPU);
}

/* `throttled_ms` of each period's wait are the quota's. */
static void play(struct scene *scene, int64_t until_ms, int64_t throttled_ms)
{
	struct host *host = scene->rig.host;

	for (; scene->ms < until_ms; scene->ms += 100) {
		if (scene->ms % 200 == 0 && scene->ms >= scene->sampled_from)
			tell_throttling(host, scene->ms + 10, PARENT, scene->total_ms);
		script_switch(host, scene->ms + 20, 0, VCPU, SWITCH_RUNNABLE, OTHER);
		script_switch(host, scene->ms + 100, 0, OTHER, SWITCH_RUNNABLE, VCPU);
		scene->total_ms += throttled_ms;
	}
}

static int64_t held_by(const json_t *blamed, int32_t tid)
{
	const json_t *culprits = json_object_get(blamed, "culprits");

	for (size_t i = 0; i < json_array_size(culprits); i++)
		if (json_get_integer(json_array_get(culprits, i), "tid", -1) == tid)
			return json_get_integer(json_array_get(culprits, i), "held_ns", 0);
	return 0;
}

static const json_t *first_record(const struct scene *scene, const char *words)
{
	const json_t *record = json_array_get(scene->rig.records, 0);
	const char *summary = json_get_text(record, "summary", "");

	if (!strstr(summary, words))
		fail_msg("'%s' lacks '%s'", summary, words);
	return record;
}

static void a_bystander_is_not_blamed_however_late_the_first_sample(void **state)
{
	struct scene scene;

	(void) state;
	for (int64_t late = 0; late <= 1000; late += 200) {
		open_scene(&scene, NULL);
		scene.sampled_from = late;
		play(&scene, 3000, 80);

		const json_t *record = first_record(
			&scene, "; the quota of /tenant (20 ms in each 100 ms) held it back");

		assert_string_equal(json_get_text(record, "cause", ""), "idle_cpu");
		assert_string_equal(json_get_text(record, "throttled_by", ""), "/tenant");
		assert_int_equal(json_get_integer(record, "throttled_ns", 0), held_by(record, 0));
		assert_int_equal(held_by(record, OTHER), 0);
		assert_int_equal(
			script_thread(scene.rig.host, VCPU)->vcpu->steal_by_kind[CULPRIT_HOST_TASK],
			0);
		rig_close(&scene.rig);
	}
}

static void a_neighbour_is_blamed_while_the_quota_is_not_reached(void **state)
{
	struct scene scene;

	(void) state;
	open_scene(&scene, NULL);
	scene.sampled_from = INT64_MAX;
	play(&scene, 3000, 0);

	const json_t *record = first_record(&scene, "; t5 (5) held it");

	assert_int_equal(json_get_integer(record, "throttled_ns", -1), 0);
	assert_true(json_is_null(json_object_get(record, "throttled_by")));
	assert_true(held_by(record, OTHER) >= MS(1600));
	rig_close(&scene.rig);
}

static void a_lesser_quota_is_named_beside_the_neighbour(void **state)
{
	struct scene scene;

	(void) state;
	open_scene(&scene, NULL);
	play(&scene, 3000, 24);
	first_record(&scene, "t5 (5) held it; 3");
	first_record(&scene, "% of the wait was due to the quota of /tenant");
	rig_close(&scene.rig);
}

static void answers_have_the_kernels_total(void **state)
{
	struct scene scene;

	(void) state;
	open_scene(&scene, NULL);
	play(&scene, 1000, 0);
	play(&scene, 3000, 80);
	play(&scene, 6000, 0);

	g_autoptr(json_t) vcpus = rig_ask(&scene.rig, json_pack("{ss}", "question", "vcpus"));
	g_autoptr(json_t) why =
		rig_ask(&scene.rig, json_pack("{ss si}", "question", "why", "tid", VCPU));
	const json_t *vcpu = json_array_get(json_object_get(vcpus, "vcpus"), 0);
	const json_t *cause = json_array_get(json_object_get(why, "causes"), 1);

	assert_int_equal(json_get_integer(vcpu, "throttled_ns", 0), MS(1600));
	assert_int_equal(held_by(vcpu, OTHER), MS(3200));
	assert_string_equal(json_get_text(cause, "kind", ""), "throttled");
	assert_string_equal(json_get_text(cause, "throttled_by", ""), "/tenant");
	assert_int_equal(json_get_integer(cause, "ns", 0), MS(1600));
	rig_close(&scene.rig);
}

/* The kernel counts a throttle only once it has ended, which is after the alert. */
static void a_first_long_throttle_is_foreseen_only_if_the_quota_was_spent(void **state)
{
	struct scene scene;

	(void) state;
	for (int spent = 0; spent < 2; spent++) {
		open_scene(&scene, NULL);
		script_event(scene.rig.host,
			     (struct event){ AT(0), ID_UNKNOWN, EVENT_CGROUP,
					     .cgroup = { { 0, 7 }, PARENT, 200000, 1000000 } },
			     "/tenant");
		script_switch(scene.rig.host, spent ? 200 : 50, 0, VCPU, SWITCH_RUNNABLE, OTHER);
		script_time(scene.rig.host, 600);
		first_record(&scene, spent ? "the quota of /tenant" : "t5 (5) held it");
		rig_close(&scene.rig);
	}
}

static void without_an_inventory_throttling_is_unknown(void **state)
{
	struct scene scene = { 0 };

	(void) state;
	rig_open(&scene.rig, (const char *[]){ NULL });
	script_task(scene.rig.host, 0, EVENT_THREAD_DUMP, VCPU, 10, "CPU 0/KVM");
	script_switch(scene.rig.host, 0, 0, VCPU, SWITCH_RUNNABLE, OTHER);
	script_time(scene.rig.host, 600);
	assert_true(json_is_null(json_object_get(first_record(&scene, "t5"), "throttled_ns")));
	rig_close(&scene.rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bystander_is_not_blamed_however_late_the_first_sample),
		cmocka_unit_test(a_neighbour_is_blamed_while_the_quota_is_not_reached),
		cmocka_unit_test(a_lesser_quota_is_named_beside_the_neighbour),
		cmocka_unit_test(answers_have_the_kernels_total),
		cmocka_unit_test(a_first_long_throttle_is_foreseen_only_if_the_quota_was_spent),
		cmocka_unit_test(without_an_inventory_throttling_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
