/* The recorder from its rings on, with what real probes wrote: tests/fixtures/rings.bin. */
#include "live/recorder/decode.h"
#include "live/recorder/harvest.h"
#include "src/watch/local_plan.h"
#include "tests/unit/src/rig.h"

#define CPUS 2
#define RINGS ((size_t) CPUS * RINGS_PER_CPU)
#define VCPU_CPU 1
#define PERIOD MS(25)
#define LENGTH MS(1000)

struct scene {
	struct rig rig;
	char *file;
	GBytes *dump;
	struct cpu_rings cpus[CPUS];
	uint64_t heads[RINGS], tails[RINGS], lost[CPUS];
	struct harvest *harvest;
	int64_t start, now; /* on the recorded monotonic clock */
	int64_t newest;	    /* event */
	size_t counts[EVENT_KIND_COUNT];
};

static const uint8_t *next_part(const uint8_t **at, uint64_t *size)
{
	const uint8_t *part = *at + sizeof(*size);

	memcpy(size, *at, sizeof(*size));
	*at = part + *size;
	return part;
}

static int open_scene(void **state)
{
	struct scene *scene = *state = g_new0(struct scene, 1);
	uint64_t size;

	assert_true(g_file_get_contents(FIXTURES "/rings.bin", &scene->file, NULL, NULL));

	const uint8_t *at = (const uint8_t *) scene->file, *dump = next_part(&at, &size);

	scene->dump = g_bytes_new_static(dump, size);
	for (size_t i = 0; i < RINGS; i++) {
		struct cpu_rings *cpu = &scene->cpus[i / RINGS_PER_CPU];

		cpu->lost = &scene->lost[i / RINGS_PER_CPU];
		cpu->rings[i % RINGS_PER_CPU] = (struct ring){ &scene->heads[i], &scene->tails[i],
							       next_part(&at, &scene->heads[i]),
							       UINT32_MAX, i % RINGS_PER_CPU };
	}
	scene->start = scene->now =
		(int64_t) ((const struct record_head *) (const void *) dump)->time;
	scene->harvest = harvest_new(scene->cpus, CPUS, scene->start, SCRIPT_START);
	harvest_add_dump(scene->harvest, scene->dump);
	rig_open(&scene->rig, (const char *[]){ NULL });
	session_describe(
		scene->rig.session,
		&(struct trace_info){ .event_kinds = record_event_kinds(TOPIC_INTERRUPTS) });
	return 0;
}

static int close_scene(void **state)
{
	struct scene *scene = *state;

	rig_close(&scene->rig);
	harvest_free(scene->harvest);
	g_bytes_unref(scene->dump);
	g_free(scene->file);
	g_free(scene);
	return 0;
}

/* Polls as the recorder does, until that long after the start. */
static void play(struct scene *scene, int64_t until)
{
	while (scene->now < scene->start + until) {
		harvest_advance(scene->harvest, scene->now += PERIOD);
		for (struct event_batch batch; harvest_next(scene->harvest, &batch);) {
			for (size_t i = 0; i < batch.count; i++) {
				assert_true(batch.events[i].time >= scene->newest);
				scene->newest = batch.events[i].time;
				scene->counts[batch.events[i].kind]++;
			}
			assert_true(scene->newest <= scene->now + SCRIPT_START);
			session_apply(scene->rig.session, &batch);
		}
	}
}

static const json_t *find_alert(const struct scene *scene, const char *rule)
{
	for (size_t i = 0; i < json_array_size(scene->rig.records); i++)
		if (!strcmp(json_get_text(json_array_get(scene->rig.records, i), "rule", ""), rule))
			return json_array_get(scene->rig.records, i);
	return NULL;
}

static void a_stall_under_way_names_its_culprit(void **state)
{
	struct scene *scene = *state;

	play(scene, LENGTH);

	const json_t *alert = find_alert(scene, "vcpu_stall");
	const json_t *culprit = json_array_get(json_object_get(alert, "culprits"), 0);

	assert_string_equal(json_get_text(alert, "comm", ""), "qemu-system-x86");
	assert_int_equal(json_get_integer(alert, "vcpu", -1), 0);
	assert_true(json_get_time(alert, "since", 0) < SCRIPT_START + scene->start + MS(50));
	assert_string_equal(json_get_text(culprit, "comm", ""), "rt-hog");
	assert_int_equal(json_get_integer(culprit, "priority", 0), -51);
	assert_non_null(strstr(json_get_text(alert, "summary", ""), "real-time task rt-hog"));
	assert_int_equal(json_array_size(scene->rig.records), 1);
}

static void every_record_is_taken_in_order(void **state)
{
	static const enum event_kind kinds[] = {
		EVENT_SWITCH,	    EVENT_WAKING,	EVENT_WAKEUP,	    EVENT_WAKEUP_NEW,
		EVENT_FORK,	    EVENT_EXEC,		EVENT_EXIT,	    EVENT_VECTOR_ENTRY,
		EVENT_SOFTIRQ_EXIT, EVENT_THREAD_FACTS, EVENT_THREAD_STATE,
	};
	struct scene *scene = *state;

	play(scene, 2 * LENGTH);
	assert_memory_equal(scene->tails, scene->heads, sizeof(scene->heads));
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		assert_true(scene->counts[kinds[i]]);
	assert_int_equal(scene->counts[EVENT_LOSS], 0);
	assert_int_equal(scene->rig.host->sched.losses.mismatches, 0);
}

static void overflow_is_a_counted_loss_on_its_cpu(void **state)
{
	struct scene *scene = *state;

	play(scene, MS(100));
	scene->lost[VCPU_CPU] = 7;
	play(scene, LENGTH);

	const json_t *alert = find_alert(scene, "trace_loss");
	g_autoptr(json_t) cpus = json_pack("[i]", VCPU_CPU);

	assert_int_equal(json_get_integer(alert, "lost_events", 0), 7);
	assert_true(json_equal(json_object_get(alert, "cpus"), cpus));
	assert_non_null(strstr(json_get_text(alert, "summary", ""), "the recorder"));
	assert_null(find_alert(scene, "vcpu_stall"));
}

static void a_damaged_ring_is_a_loss_and_holds_nothing_up(void **state)
{
	struct scene *scene = *state;
	const struct ring *ring = &scene->cpus[0].rings[0];

	play(scene, MS(100));
	((struct record_head *) (void *) (ring->data + *ring->tail))->kind = RECORD_KIND_COUNT;
	play(scene, LENGTH);
	assert_int_equal(scene->counts[EVENT_LOSS], 1);
	assert_true(scene->newest > SCRIPT_START + scene->now - PERIOD);
}

static void the_recorder_has_the_kernel_and_lttng_the_calls(void **state)
{
	const struct watch_settings settings = { .local_session = (char[]){ "s" },
						 .local_relay = (char[]){ "net://localhost" },
						 .disk_limit = OPTION_UNSET };
	const struct call_events calls = { 0 };
	struct rig rig;

	(void) state;
	for (int with_calls = 0; with_calls < 2; with_calls++) {
		rig_open(&rig,
			 (const char *[]){ with_calls ? "slow_function.function=f" : NULL, NULL });

		const GPtrArray *rules = rig.monitor.analysis.alerts.rules;
		const struct local_plan ebpf = local_plan(&settings, &calls, rules, TRACER_EBPF);
		const struct local_plan lttng = local_plan(&settings, &calls, rules, TRACER_LTTNG);

		assert_int_equal(local_plan_has_relay(&ebpf), with_calls);
		assert_true(ebpf.recorder_topics & TOPIC_INTERRUPTS);
		assert_false(ebpf.session.event_kinds & EVENT_BIT(EVENT_SWITCH));
		assert_true(lttng.session.event_kinds & EVENT_BIT(EVENT_SWITCH));
		assert_false(lttng.session.event_kinds & EVENT_BIT(EVENT_IRQ_ENTRY));
		rig_close(&rig);
	}
}

#define scene_test(function) cmocka_unit_test_setup_teardown(function, open_scene, close_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		scene_test(a_stall_under_way_names_its_culprit),
		scene_test(every_record_is_taken_in_order),
		scene_test(overflow_is_a_counted_loss_on_its_cpu),
		scene_test(a_damaged_ring_is_a_loss_and_holds_nothing_up),
		cmocka_unit_test(the_recorder_has_the_kernel_and_lttng_the_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
