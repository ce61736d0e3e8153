/* Providers and questions against brute force over the simulation, with a ring that wraps. */
#include "providers/explain/why.h"
#include "tests/unit/src/rig.h"
#include "tests/unit/src/simulation.h"

#define SEEDS 8
#define MOVES 12000
#define MOVES_BETWEEN_CHECKS 97
#define LIFE_LIMIT 64 /* more than one tid has within the window */
#define RING_BYTES (8 << 10)

struct probe {
	struct rig rig;
	struct simulation simulation;
	int64_t from, to; /* ms */
	int32_t cpu, tid;
	size_t longest_chain;
};

static json_t *ask(const struct probe *probe, const char *question, const char *key, bool range)
{
	json_t *request = json_pack("{ss so}", "question", question, range ? "to" : "at",
				    json_time(AT(probe->to)));

	if (range)
		json_put(request, "from", json_time(AT(probe->from)));
	if (key)
		json_put(request, key, json_integer(*key == 'c' ? probe->cpu : probe->tid));
	return rig_ask(&probe->rig, request);
}

static const struct simulation_thread *truth(const struct probe *probe, int64_t ms, int32_t tid)
{
	return &simulation_at(&probe->simulation, ms)->threads[tid];
}

static int64_t time_in(const struct probe *probe, int32_t tid, enum thread_state state,
		       int64_t from, int64_t to)
{
	int64_t ns = 0;

	for (int64_t ms = from; ms < to; ms++)
		ns += truth(probe, ms, tid)->state == state ? NS_PER_MS : 0;
	return ns;
}

static void check_running(const struct probe *probe)
{
	g_autoptr(json_t) answer = ask(probe, "running", "cpu", false);
	const int32_t tid = simulation_at(&probe->simulation, probe->to)->running[probe->cpu];

	assert_int_equal(json_get_integer(answer, "tid", -1), tid);
	if (tid)
		assert_string_equal(json_get_text(answer, "comm", ""),
				    truth(probe, probe->to, tid)->comm.text);
}

static void check_thread(const struct probe *probe)
{
	static const char *const names[] = { "unknown", "running",   "wait_cpu", "wait_cpu",
					     "blocked", "wait_fork", "exited" };
	g_autoptr(json_t) answer = ask(probe, "thread", "tid", false);
	const struct simulation_thread *thread = truth(probe, probe->to, probe->tid);
	const char *status = json_get_text(answer, "status", "");

	/* One that exited before the window has been forgotten. */
	if (time_in(probe, probe->tid, THREAD_EXITED, probe->from, probe->to + 1) ==
		    MS(probe->to + 1 - probe->from) &&
	    !strcmp(status, "unknown"))
		return;
	assert_string_equal(status, names[thread->state]);
	assert_string_equal(json_get_text(answer, "comm", ""), thread->comm.text);
	assert_int_equal(json_get_integer(answer, "cpu", -1),
			 thread->state == THREAD_RUNNING ? thread->cpu : -1);
}

static void check_stack(const struct probe *probe)
{
	g_autoptr(json_t) answer = ask(probe, "stack", "tid", false);
	const struct simulation_thread *thread = truth(probe, probe->to, probe->tid);
	const json_t *frames = json_object_get(answer, "frames");

	assert_int_equal(json_array_size(frames), thread->depth);
	for (size_t i = 0; i < thread->depth; i++)
		assert_int_equal(
			g_ascii_strtoull(json_get_text(json_array_get(frames, i), "address", ""),
					 NULL, 16),
			thread->frames[i]);
}

static void check_switches(const struct probe *probe)
{
	g_autoptr(json_t) one = ask(probe, "switches", "cpu", true);
	g_autoptr(json_t) all = ask(probe, "switches", NULL, true);
	int64_t on_cpu = 0, on_any = 0;

	for (int64_t ms = probe->from + 1; ms <= probe->to; ms++) {
		on_cpu += simulation_at(&probe->simulation, ms)->switched_cpu == probe->cpu;
		on_any += simulation_at(&probe->simulation, ms)->switched_cpu != ID_UNKNOWN;
	}
	assert_int_equal(json_get_integer(one, "switches", -1), on_cpu);
	assert_int_equal(json_get_integer(all, "switches", -1), on_any);
}

static void check_usage(const struct probe *probe)
{
	g_autoptr(json_t) answer = ask(probe, "usage", NULL, true);
	const json_t *rows = json_object_get(answer, "threads");
	int64_t run[SIMULATION_TIDS] = { 0 }, wait[SIMULATION_TIDS] = { 0 }, largest = INT64_MAX;

	assert_non_null(rows);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const int64_t tid = json_get_integer(json_array_get(rows, i), "tid", 0);
		const int64_t ran = json_get_integer(json_array_get(rows, i), "run_ns", -1);

		/* Each life of a tid has its own row. */
		run[tid] += ran;
		wait[tid] += json_get_integer(json_array_get(rows, i), "wait_ns", -1);
		assert_true(ran <= largest);
		largest = ran;
	}
	for (int32_t tid = 1; tid < SIMULATION_TIDS; tid++) {
		assert_int_equal(run[tid],
				 time_in(probe, tid, THREAD_RUNNING, probe->from, probe->to));
		assert_int_equal(wait[tid],
				 time_in(probe, tid, THREAD_PREEMPTED, probe->from, probe->to) +
					 time_in(probe, tid, THREAD_WOKEN, probe->from, probe->to));
	}
}

static const char *mode_key(const struct simulation_thread *thread)
{
	static const char *const keys[] = { "unknown_ns", "hypervisor_ns", "preempted_ns",
					    "waiting_ns", "blocked_ns" };

	if (thread->in_guest)
		return "guest_ns";
	return thread->state == THREAD_BLOCKED && thread->halted ? "halted_ns"
								 : keys[thread->state];
}

/* Takes each millisecond of the truth out of the answer, which must leave nothing. */
static void check_vcpu(const struct probe *probe, json_t *vcpu, int32_t tid)
{
	const json_t *culprits = json_object_get(vcpu, "culprits");
	const json_t *exits = json_object_get(vcpu, "exits");
	int64_t held[SIMULATION_TIDS][LIFE_LIMIT] = { 0 }, exit_count = 0, most_held = 0;
	const char *key;
	json_t *value;

	for (int64_t ms = probe->from; ms < probe->to; ms++) {
		const struct simulation_thread *thread = truth(probe, ms, tid);

		key = mode_key(thread);
		json_put(vcpu, key, json_integer(json_get_integer(vcpu, key, 0) - NS_PER_MS));
		if (thread->state == THREAD_RUNNING &&
		    simulation_at(&probe->simulation, ms)->interrupts[thread->cpu])
			json_put(vcpu, "interrupt_ns",
				 json_integer(json_get_integer(vcpu, "interrupt_ns", 0) -
					      NS_PER_MS));
		exit_count += simulation_at(&probe->simulation, ms + 1)->exited_vcpu == tid;
		if (state_is_waiting(thread->state)) {
			const int32_t runner =
				simulation_at(&probe->simulation, ms)->running[thread->cpu];
			int64_t *holder =
				&held[runner][truth(probe, ms, runner)->life % LIFE_LIMIT];

			*holder += NS_PER_MS;
			most_held = MAX(most_held, *holder);
		}
	}
	json_object_foreach (vcpu, key, value)
		if (g_str_has_suffix(key, "_ns") && !strstr("run_ns steal_ns", key))
			assert_int_equal(json_integer_value(value), 0);
	assert_int_equal(json_get_integer(exits, "hlt", 0) +
				 json_get_integer(exits, "interrupt", 0),
			 exit_count);
	assert_int_equal(json_get_integer(json_array_get(culprits, 0), "held_ns", 0), most_held);
	for (size_t i = 0; i < json_array_size(culprits); i++) {
		const json_t *culprit = json_array_get(culprits, i);
		const int64_t *lives = held[json_get_integer(culprit, "tid", 0)];
		bool found = false;

		for (size_t life = 0; life < LIFE_LIMIT; life++)
			found |= lives[life] == json_get_integer(culprit, "held_ns", -1);
		assert_true(found);
	}
}

static void check_vcpus(const struct probe *probe)
{
	g_autoptr(json_t) answer = ask(probe, "vcpus", NULL, true);
	const json_t *vcpus = json_object_get(answer, "vcpus");

	assert_int_equal(json_array_size(vcpus), SIMULATION_VCPUS);
	for (int32_t tid = 1; tid <= SIMULATION_VCPUS; tid++)
		check_vcpu(probe, json_array_get(vcpus, (size_t) tid - 1), tid);
}

/* The thread as it was when the sleep that it is in at `ms` ended; NULL if that goes on. */
static const struct simulation_thread *awakening(const struct probe *probe, int64_t ms, int32_t tid,
						 int64_t *when)
{
	for (*when = ms; *when < probe->simulation.moments->len; ++*when)
		if (truth(probe, *when, tid)->state != THREAD_BLOCKED)
			return truth(probe, *when, tid);
	return NULL;
}

/*
 * Appends the cause of one millisecond of the life that the tid had at `lived`, in the form of
 * key_of(). False if that is unknown.
 */
static bool follow(const struct probe *probe, int64_t ms, int32_t tid, int64_t lived, int depth,
		   GString *key)
{
	const struct simulation_thread *life = truth(probe, lived, tid),
				       *thread = truth(probe, ms, tid);
	const struct moment *moment = simulation_at(&probe->simulation, ms);
	const struct simulation_source *source;

	if (!tid || depth > WHY_DEPTH_LIMIT || (!depth && ms < life->born) ||
	    thread->life > life->life)
		return false;
	if (depth)
		g_string_append_printf(key, "%d ", tid);
	if (ms < life->born || thread->state == THREAD_FORKED)
		return follow(probe, ms, life->parent, life->born, depth + 1, key);
	if (thread->state == THREAD_RUNNING) {
		source = simulation_source_on(moment, thread->cpu);
		g_string_append_printf(key, "%s %s -1", source ? "interrupt" : "running",
				       source ? source->name : "");
		return true;
	}
	if (state_is_waiting(thread->state)) {
		g_string_append_printf(key, "preempted  %d", moment->running[thread->cpu]);
		return true;
	}
	if (thread->state != THREAD_BLOCKED || !(thread = awakening(probe, ms, tid, &lived)))
		return false;
	if (!(source = thread->waking_source))
		return follow(probe, ms, thread->waker, lived, depth + 1, key);
	g_string_append_printf(key, "%s %s -1", source->ends, source->name);
	return true;
}

/* "THROUGH... KIND SOURCE HOLDER", for g_free(). */
static char *key_of(const json_t *cause)
{
	const json_t *through = json_object_get(cause, "through");
	const char *kind = json_get_text(cause, "kind", "");
	GString *key = g_string_new(NULL);

	if (!strcmp(kind, "unknown"))
		return g_string_free(g_string_append(key, kind), FALSE);
	for (size_t i = 0; i < json_array_size(through); i++)
		g_string_append_printf(
			key, "%d ", (int) json_get_integer(json_array_get(through, i), "tid", 0));
	g_string_append_printf(key, "%s %s %d", kind, json_get_text(cause, "source", ""),
			       (int) json_get_integer(cause, "tid", -1));
	return g_string_free(key, FALSE);
}

static void add_to(json_t *sums, const char *key, int64_t ns)
{
	json_put(sums, key, json_integer(json_get_integer(sums, key, 0) + ns));
}

/* Every millisecond has its cause, so equal sums also add up to the range. */
static void check_why(struct probe *probe)
{
	g_autoptr(json_t) answer = ask(probe, "why", "tid", true);
	g_autoptr(json_t) ours = json_object();
	g_autoptr(json_t) brute = json_object();
	int64_t largest = INT64_MAX;
	json_t *cause;
	size_t i;

	if (json_object_get(answer, "error")) {
		assert_int_equal(truth(probe, probe->to, probe->tid)->state, THREAD_EXITED);
		return;
	}
	json_array_foreach (json_object_get(answer, "causes"), i, cause) {
		g_autofree char *key = key_of(cause);
		const int64_t ns = json_get_integer(cause, "ns", 0);

		assert_int_in_range(ns, 1, largest);
		largest = ns;
		add_to(ours, key, ns);
		probe->longest_chain = MAX(probe->longest_chain,
					   json_array_size(json_object_get(cause, "through")));
	}
	for (int64_t ms = probe->from; ms < probe->to; ms++) {
		g_autoptr(GString) key = g_string_new(NULL);

		add_to(brute,
		       follow(probe, ms, probe->tid, probe->to, 0, key) ? key->str : "unknown",
		       NS_PER_MS);
	}

	g_autofree char *found = json_dumps(ours, JSON_SORT_KEYS);
	g_autofree char *wanted = json_dumps(brute, JSON_SORT_KEYS);

	assert_string_equal(found, wanted);
}

/* A stall fires from the tick at which a wait is too long, and until a tick sees none such. */
static void check_alerts(const struct probe *probe, int64_t now, int64_t threshold_ms)
{
	g_autoptr(json_t) answer = rig_ask(&probe->rig, json_pack("{ss}", "question", "alerts"));
	const int64_t tick = (now - 1) / 100 * 100;
	size_t stalled = 0;

	for (int32_t tid = 1; tid <= SIMULATION_VCPUS; tid++) {
		bool too_long = false;

		for (int64_t ms = 0, length = 0; ms < tick; ms++) {
			length = state_is_waiting(truth(probe, ms, tid)->state) ? length + 1 : 0;
			too_long |= length > threshold_ms && ms >= tick - 100;
		}
		stalled += too_long;
	}
	assert_int_equal(json_array_size(json_object_get(answer, "alerts")), stalled);
}

/* Over a thread's whole life, however little history is left. */
static void check_totals(const struct probe *probe, int64_t now)
{
	const struct simulation_thread *simulation = truth(probe, now, probe->tid);
	int64_t sum = 0;

	if (simulation->state == THREAD_EXITED)
		return;
	for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
		const int64_t ns = status_total(&probe->rig.host->sched,
						script_thread(probe->rig.host, probe->tid), state);

		assert_int_equal(ns, time_in(probe, probe->tid, state, simulation->born, now));
		sum += ns;
	}
	assert_int_equal(sum, MS(now - simulation->born));
}

static void check_everything(struct probe *probe, int64_t now)
{
	GRand *random = probe->simulation.random;
	const int64_t oldest = (probe->rig.host->model.history.start - SCRIPT_START) / NS_PER_MS;

	probe->from = g_rand_boolean(random)
			      ? oldest
			      : g_rand_int_range(random, (gint32) oldest, (gint32) now + 1);
	probe->to = g_rand_int_range(random, (gint32) probe->from, (gint32) now + 1);
	probe->cpu = g_rand_int_range(random, 0, SIMULATION_CPUS);
	probe->tid = g_rand_int_range(random, 1, SIMULATION_TIDS);
	check_totals(probe, now);
	check_running(probe);
	check_thread(probe);
	check_stack(probe);
	check_switches(probe);
	check_usage(probe);
	check_vcpus(probe);
	check_why(probe);
	check_alerts(probe, now, 40);
	probe->to = oldest - 1;

	g_autoptr(json_t) refusal = ask(probe, "running", "cpu", false);

	assert_non_null(strstr(json_get_text(refusal, "error", ""), "outside the window"));
}

static void every_answer_equals_brute_force(void **state)
{
	static const char *const settings[] = { "vcpu_preemption.enabled=no",
						"vcpu_interrupts.enabled=no",
						"vcpu_stall.above=40ms", "vcpu_stall.clear_after=0",
						NULL };
	size_t longest_chain = 0;

	(void) state;
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		struct probe probe = { 0 };

		rig_open(&probe.rig, settings);
		probe.rig.host->model.history.limits =
			(struct history_limits){ 60 * NS_PER_S, RING_BYTES, .floor = 0 };
		simulation_start(&probe.simulation, probe.rig.host, seed);
		for (int64_t now = 1; now <= MOVES; now++) {
			simulation_move(&probe.simulation);
			if (now % MOVES_BETWEEN_CHECKS == 0)
				check_everything(&probe, now);
		}
		/* The window is a small part of the run, so the ring has wrapped many times. */
		assert_int_in_range(probe.rig.host->model.now - probe.rig.host->model.history.start,
				    MS(50), MS(MOVES / 10));
		longest_chain = MAX(longest_chain, probe.longest_chain);
		simulation_release(&probe.simulation);
		rig_close(&probe.rig);
	}
	assert_true(longest_chain >= 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_answer_equals_brute_force) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
