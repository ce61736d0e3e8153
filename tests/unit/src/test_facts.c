/* What the analysis makes of the inventory: guests' names, containers and executables. */
#include "tests/unit/providers/told.h"
#include "tests/unit/src/rig.h"

#define ID "3f4e5d6c7b8a00112233445566778899aabbccddeeff00112233445566778899"
#define UUID "00000000-0000-0000-0000-000000000abc"
#define VCPU 11

static const char *const defaults[] = { NULL };

static const char *text_of(const json_t *object, const char *key)
{
	assert_non_null(json_object_get(object, key));
	return json_get_text(object, key, "null");
}

/* The record of a stall of the thread, which ends 400 ms later. */
static const json_t *stall(struct rig *rig, int64_t ms, int32_t tid, int32_t holder)
{
	script_switch(rig->host, ms, 0, tid, SWITCH_RUNNABLE, holder);
	script_switch(rig->host, ms + 400, 0, holder, SWITCH_BLOCKED, tid);
	assert_int_not_equal(json_array_size(rig->records), 0);
	return json_array_get(rig->records, json_array_size(rig->records) - 1);
}

static const json_t *culprit_of(const json_t *record)
{
	return json_array_get(json_object_get(record, "culprits"), 0);
}

static void containers_are_read_from_paths(void **state)
{
	static const char *const cases[][3] = {
		{ "/", NULL, "/" },
		{ "/batch", NULL, "/batch" },
		{ "/system.slice", NULL, "/system.slice" },
		{ "/system.slice/a.service", "a.service", "/system.slice/a.service" },
		{ "/system.slice/a.service/part", "a.service", "/system.slice/a.service" },
		{ "/user@0.service/b.service", "b.service", "/user@0.service/b.service" },
		{ "/docker-" ID ".scope", ID, "/docker-" ID ".scope" },
		{ "/docker-" ID ".scope/init.scope", ID, "/docker-" ID ".scope" },
		{ "/kubepods/pod1/" ID, ID, "/kubepods/pod1/" ID },
		{ "/p.slice:cri-containerd:" ID, ID, "/p.slice:cri-containerd:" ID },
		{ "/crio-conmon-" ID, NULL, "/crio-conmon-" ID },
		{ "/f" ID, NULL, "/f" ID },
		{ "/lxc.payload.db", "db", "/lxc.payload.db" },
	};
	struct host *host = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		tell_cgroup(host, 0, i + 1, cases[i][0], 0);

		const struct cgroup *cgroup = cgroups_find(&host->model.cgroups, i + 1);

		assert_int_equal(g_strcmp0(cgroup->container, cases[i][1]), 0);
		assert_string_equal(cgroup_workload(cgroup)->path, cases[i][2]);
	}
	tell_cgroup(host, 0, 100, "", 0);
	assert_int_equal(host->model.cgroups.refused, 1);
}

static void an_alert_names_the_guest_and_the_culprits_container(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, defaults);
	tell_thread(rig.host, 0, 5, 4, 3, ID_UNKNOWN); /* before its cgroup is told of */
	tell_cgroup(rig.host, 0, 2, "/web.scope", 0);
	tell_cgroup(rig.host, 0, 3, "/docker-" ID ".scope", 0);
	tell_process(rig.host, 0, 4, "/usr/bin/hog", 0);
	tell_process(rig.host, 0, 10, "/usr/bin/qemu", 2);
	tell_guest(rig.host, 0, 10, "web", 0xabc); /* before it has a vCPU */
	tell_thread(rig.host, 0, VCPU, 10, 0, 0);
	script_switch(rig.host, 0, 0, 0, SWITCH_RUNNABLE, VCPU);
	script_switch(rig.host, 10, 0, VCPU, SWITCH_RUNNABLE, 5);
	script_thread(rig.host, 5)->priority = PRIORITY_BIAS - 51;
	script_time(rig.host, 400);

	const json_t *record = json_array_get(rig.records, 0), *culprit = culprit_of(record);

	assert_string_equal(text_of(record, "vm"), "web");
	assert_string_equal(text_of(record, "vm_uuid"), UUID);
	assert_string_equal(text_of(record, "cgroup"), "/web.scope");
	assert_string_equal(text_of(record, "container"), "web.scope");
	assert_string_equal(text_of(culprit, "container"), ID);
	assert_string_equal(text_of(culprit, "executable"), "/usr/bin/hog");
	assert_string_equal(text_of(culprit, "vm_uuid"), "null");
	assert_int_equal(json_get_integer(culprit, "priority", 0), -51);
	assert_non_null(strstr(text_of(record, "summary"),
			       "; real-time task t5 (5) in container 3f4e5d6c7b8a held it"));
	rig_close(&rig);
}

static void a_guest_goes_by_its_given_name_its_own_its_uuid_or_its_process(void **state)
{
	static const struct {
		const char *setting, *name;
		uint64_t uuid;
		const char *expected;
	} cases[] = {
		{ "guests.10=mine", "web", 0xabc, "mine" },
		{ "guests." UUID "=mine", "web", 0xabc, "mine" },
		{ "vcpu_stall.vm=" UUID, "web", 0xabc, "web" },
		{ NULL, "", 0xabc, UUID },
		{ NULL, "", 0, "pid-10" },
	};
	struct rig rig;

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		rig_open(&rig, (const char *[]){ cases[i].setting, NULL });
		tell_thread(rig.host, 0, VCPU, 10, 0, 0);
		tell_guest(rig.host, 0, 10, cases[i].name, cases[i].uuid);
		assert_string_equal(text_of(stall(&rig, 10, VCPU, 5), "vm"), cases[i].expected);
		rig_close(&rig);
	}
}

static void a_stall_at_the_start_waits_a_moment_for_its_guests_name(void **state)
{
	struct rig rig;

	(void) state;
	for (int told = 0; told < 2; told++) {
		rig_open(&rig, defaults);
		rig.host->model.kinds |= EVENT_BIT(EVENT_GUEST);
		tell_thread(rig.host, 0, VCPU, 10, 0, 0);
		script_switch(rig.host, 0, 0, VCPU, SWITCH_RUNNABLE, 5);
		if (told)
			tell_guest(rig.host, 390, 10, "web", 0);
		script_time(rig.host, told ? 401 : 1201);
		assert_string_equal(text_of(json_array_get(rig.records, 0), "vm"),
				    told ? "web" : "pid-10");
		rig_close(&rig);
	}
}

static void run_program(struct host *host, int64_t ms, int32_t tid, const char *path)
{
	script_event(host,
		     (struct event){ AT(ms), 0, EVENT_EXEC,
				     .exec = { { 0, (uint32_t) strlen(path) }, tid, tid } },
		     path);
}

static void forks_and_execs_fill_in_for_the_inventory(void **state)
{
	struct host *host = *state;

	script_task(host, 0, EVENT_THREAD_DUMP, 4, 4, "sh");
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 4);
	tell_cgroup(host, 0, 2, "/cron.service", 0);
	tell_process(host, 0, 4, "/usr/bin/dash", 2);
	script_task(host, 1, EVENT_FORK, 5, 5, "sh");
	assert_string_equal(script_thread(host, 5)->program->executable, "/usr/bin/dash");
	run_program(host, 2, 5, "/usr/bin/gzip");
	assert_string_equal(script_thread(host, 5)->program->executable, "/usr/bin/gzip");
	assert_string_equal(thread_cgroup(script_thread(host, 5))->path, "/cron.service");

	run_program(host, 3, 4, "./job");
	tell_process(host, 4, 4, "/usr/bin/dash", 2);
	assert_null(script_thread(host, 4)->program->executable);
	tell_process(host, 5, 4, "/opt/job", 2);
	assert_string_equal(script_thread(host, 4)->program->executable, "/opt/job");
}

static void version_1_wins_over_the_recorders_version_2(void **state)
{
	struct host *host = *state;

	tell_cgroup(host, 0, CGROUP_V1 | 2, "/vcpu0", 0);
	tell_thread(host, 0, VCPU, 10, CGROUP_V1 | 2, 0);
	tell_thread(host, 1, VCPU, 10, 2, 0);
	assert_string_equal(thread_cgroup(script_thread(host, VCPU))->path, "/vcpu0");
}

static void what_is_no_longer_told_of_lasts_only_while_it_is_held(void **state)
{
	struct host *host = *state;

	tell_cgroup(host, 0, 2, "/held", 0);
	tell_cgroup(host, 0, 3, "/gone", 0);
	tell_process(host, 0, 4, "/held", 2);
	tell_process(host, 0, 5, "/gone", 3);
	script_task(host, 0, EVENT_THREAD_DUMP, 4, 4, "held");
	script_time(host, 100000);
	assert_non_null(programs_find(&host->model.programs, 5));
	tell_cgroup(host, 100000, 1, "/", 0);
	script_time(host, 100200);
	assert_null(programs_find(&host->model.programs, 5));
	assert_null(cgroups_find(&host->model.cgroups, 3));
	tell_process(host, 100200, 4, "/held", 1);
	assert_string_equal(thread_cgroup(script_thread(host, 4))->path, "/");
	assert_null(cgroups_find(&host->model.cgroups, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(containers_are_read_from_paths),
		cmocka_unit_test(an_alert_names_the_guest_and_the_culprits_container),
		cmocka_unit_test(a_guest_goes_by_its_given_name_its_own_its_uuid_or_its_process),
		cmocka_unit_test(a_stall_at_the_start_waits_a_moment_for_its_guests_name),
		script_test(forks_and_execs_fill_in_for_the_inventory),
		script_test(version_1_wins_over_the_recorders_version_2),
		script_test(what_is_no_longer_told_of_lasts_only_while_it_is_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
