#include "live/binding.h"
#include "providers/model/kvm.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const struct call_events calls = { "app:enter", "app:leave", "what" };

/* The context is a list such as " tid "comm @pid ": a quote marks text, and @ a context. */
static enum field_shape shape_in_list(const void *list, enum field_scope scope, const char *name)
{
	g_autofree char *integer =
		g_strconcat(scope == SCOPE_CONTEXT ? " @" : " ", name, " ", NULL);
	g_autofree char *text = g_strconcat(" \"", name, " ", NULL);

	if (strstr(list, integer))
		return SHAPE_INTEGER;
	return scope == SCOPE_PAYLOAD && strstr(list, text) ? SHAPE_TEXT : SHAPE_NONE;
}

/* Binds a class, and stores in each integer field the length of that field's name. */
static bool bind(struct binder *binder, const char *name, const char *fields, struct event *event)
{
	const struct class_view view = { name, shape_in_list, fields, 0 };
	struct binding binding;

	binder_survey(binder, &view);
	if (!binder_bind(binder, &view, &binding))
		return false;
	*event = binding.blank;
	for (size_t i = 0; i < binding.field_count; i++)
		if (binding.fields[i].store < STORE_COMM)
			binding_store_integer(&binding, &binding.fields[i], event,
					      strlen(binding.fields[i].name));
	return true;
}

static void decodes_each_encoding_of_prev_state(void **state)
{
	static const struct {
		const char *release;
		int64_t minor, patchlevel;
		uint64_t preempted, idle, parked, exited;
	} cases[] = {
		{ "6.1.0-59-amd64", 13, 9, 256, 128, 64, 16 },
		{ "4.19.0", 10, 12, 256, 128, 64, 32 },
		{ "4.19.0", 9, 15, 256, 128, 64, 32 },
		{ "4.15.0", 10, 11, 4096, 1026, 64, 128 },
		{ "4.18.7", 11, 0, 4096, 1026, 64, 128 },
		{ "4.4.3", 13, 0, 2048, 1026, 512, 64 },
		{ "3.10.0", 5, 0, 1024, 2, 512, 64 },
		{ "3.6.11", 1, 0, 512, 2, 130, 64 },
		{ "custom", 13, 0, 256, 128, 64, 16 },
	};
	struct binder binder;

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct trace_environment environment = {
			"kernel", "lttng-modules", cases[i].release,	NULL,
			2,	  cases[i].minor,  cases[i].patchlevel, NULL,
			NULL
		};

		binder_init(&binder, &environment, &calls);

		const enum state_encoding encoding = binder.encoding;

		assert_int_equal(binding_switch_reason(encoding, 0),
				 g_str_has_prefix(cases[i].release, "6.1")
					 ? SWITCH_RUNNABLE_OR_FROZEN
					 : SWITCH_RUNNABLE);
		assert_int_equal(binding_switch_reason(encoding, 1), SWITCH_BLOCKED);
		assert_int_equal(binding_switch_reason(encoding, 2), SWITCH_UNINTERRUPTIBLE);
		assert_int_equal(binding_switch_reason(encoding, cases[i].preempted),
				 SWITCH_RUNNABLE);
		assert_int_equal(binding_switch_reason(encoding, cases[i].idle),
				 cases[i].idle == 2 ? SWITCH_UNINTERRUPTIBLE : SWITCH_BLOCKED);
		assert_int_equal(binding_switch_reason(encoding, cases[i].parked), SWITCH_BLOCKED);
		assert_int_equal(binding_switch_reason(encoding, cases[i].exited), SWITCH_EXITED);
	}
}

static void binds_by_the_fields_that_are_present(void **state)
{
	struct binder binder;
	struct event event = { 0 };

	(void) state;
	binder_init(&binder, &(struct trace_environment){ 0 }, &calls);
	assert_true(bind(&binder, "sched_switch", " prev_tid next_tid prev_state ", &event));
	assert_int_equal(event.sched_switch.prev_pid, ID_UNKNOWN);
	assert_true(bind(&binder, "sched_switch", " prev_tid next_tid prev_state @pid ", &event));
	assert_int_equal(event.sched_switch.prev_pid, strlen("pid"));
	assert_false(bind(&binder, "sched_switch", " prev_tid \"next_tid prev_state ", &event));

	assert_true(bind(&binder, "sched:sched_process_fork", " child_pid perf_cpu ", &event));
	assert_int_equal(event.task.tid, strlen("child_pid"));
	assert_int_equal(event.task.pid, ID_UNKNOWN);
	assert_int_equal(event.cpu, strlen("perf_cpu"));
	assert_false(bind(&binder, "kvm_set_irq", " gsi ", &event));
}

static void an_exits_reason_is_of_its_architecture_or_unknown(void **state)
{
	struct binder binder;
	struct event event = { 0 };

	(void) state;
	binder_init(&binder, &(struct trace_environment){ 0 }, &calls);
	assert_true(bind(&binder, "kvm_exit", " ret esr_ec vcpu_pc ", &event));
	assert_int_equal(event.kvm.isa, KVM_ISA_ARM64);
	assert_int_equal(event.kvm.reason, strlen("esr_ec"));
	assert_string_equal(kvm_exit_name(kvm_exit_code(event.kvm.isa, 0x24)).text, "data_abort");
	assert_true(kvm_exit_is_halt(kvm_exit_code(event.kvm.isa, 0x01)));
	assert_true(bind(&binder, "kvm_exit", " sepc scause ", &event));
	assert_string_equal(kvm_exit_name(kvm_exit_code(event.kvm.isa, event.kvm.reason)).text,
			    "unknown");
}

static void a_bare_exit_makes_entries_fast(void **state)
{
	struct binder binder;
	struct event event = { 0 };

	(void) state;
	binder_init(&binder, &(struct trace_environment){ .domain = "ust" }, &calls);
	assert_false(bind(&binder, "app:enter", " other ", &event));
	assert_true(bind(&binder, "app:enter", " what @vtid ", &event));
	assert_int_equal(event.call.address, strlen("what"));
	assert_int_equal(event.call.origin.tid, strlen("vtid"));
	assert_false(event.call.fast);
	assert_true(bind(&binder, "app:leave", " ", &event));
	assert_true(bind(&binder, "app:enter", " \"what ", &event));
	assert_true(event.call.fast);
}

static void binds_each_vector_by_lttngs_name_and_by_perfs(void **state)
{
	struct binder binder;
	struct event event = { 0 };

	(void) state;
	binder_init(&binder, &(struct trace_environment){ 0 }, &calls);
	assert_true(bind(&binder, "timer_hrtimer_expire_exit", " hrtimer ", &event));
	assert_int_equal(event.kind, EVENT_VECTOR_EXIT);
	assert_int_equal(event.interrupt.vector, VECTOR_LOCAL_TIMER);
	for (int vector = 0; vector < VECTOR_COUNT; vector++) {
		g_autofree char *name =
			g_strconcat(VECTOR_PREFIX, vector_names[vector], "_entry", NULL);

		assert_true(bind(&binder, name, " vector ", &event));
		assert_int_equal(event.kind, EVENT_VECTOR_ENTRY);
		assert_int_equal(event.interrupt.vector, vector);
	}
	assert_false(bind(&binder, "timer_hrtimer_expire_exit", " hrtimer ", &event));
	assert_true(bind(&binder, "irq_vectors:x86_platform_ipi_exit", " vector ", &event));
	assert_int_equal(event.kind, EVENT_VECTOR_EXIT);
	assert_int_equal(event.interrupt.vector, VECTOR_PLATFORM_IPI);
	assert_false(bind(&binder, "irq_vectors:vector_alloc", " vector ", &event));
	assert_true(bind(&binder, "irq:softirq_entry", " vec ", &event));
	assert_int_equal(event.kind, EVENT_SOFTIRQ_ENTRY);
}

/* A class that has every field that is asked for. */
static enum field_shape shape_for_any(const void *context, enum field_scope scope, const char *name)
{
	(void) context, (void) scope;
	if (!strcmp(name, "build_id") || !strcmp(name, "frames"))
		return SHAPE_BYTES;
	return !strcmp(name, "path") || !strcmp(name, "filename") ? SHAPE_TEXT : SHAPE_INTEGER;
}

static void assert_binds_as(const char *name, enum event_kind kind)
{
	struct binder binder;
	struct binding binding;

	binder_init(&binder, &(struct trace_environment){ 0 }, &calls);
	assert_true(binder_bind(&binder, &(struct class_view){ name, shape_for_any, NULL, 0 },
				&binding));
	assert_int_equal(binding.blank.kind, kind);
	for (size_t i = 0; i < binding.field_count; i++)
		if (binding.fields[i].store >= STORE_TEXT)
			assert_int_equal(binding.fields[i].offset, event_traits[kind].text_offset);
}

static void every_traced_kind_has_a_row_and_a_binding(void **state)
{
	const event_set untraced = EVENT_BIT(EVENT_TIME) | EVENT_BIT(EVENT_SKIPPED) |
				   EVENT_BIT(EVENT_LOSS) | EVENT_BIT(EVENT_STREAM_BEGIN) |
				   EVENT_BIT(EVENT_STREAM_END);

	(void) state;
	assert_int_equal(event_kinds_in(DOMAIN_NONE), untraced);
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const struct event_traits *traits = &event_traits[kind];

		assert_int_equal(!traits->tracepoints[0], traits->domain == DOMAIN_NONE);
		for (size_t i = 0; i < EVENT_TRACEPOINT_LIMIT && traits->tracepoints[i]; i++)
			assert_binds_as(traits->tracepoints[i], kind);
		for (size_t i = 0; traits->aliases && traits->aliases[i]; i++)
			assert_binds_as(traits->aliases[i], kind);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decodes_each_encoding_of_prev_state),
		cmocka_unit_test(binds_by_the_fields_that_are_present),
		cmocka_unit_test(an_exits_reason_is_of_its_architecture_or_unknown),
		cmocka_unit_test(a_bare_exit_makes_entries_fast),
		cmocka_unit_test(binds_each_vector_by_lttngs_name_and_by_perfs),
		cmocka_unit_test(every_traced_kind_has_a_row_and_a_binding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
