#include "live/tracer/plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SWITCH EVENT_BIT(EVENT_SWITCH)
#define WAKING EVENT_BIT(EVENT_WAKING)
#define WAKEUP EVENT_BIT(EVENT_WAKEUP)
#define STACK EVENT_BIT(EVENT_KERNEL_STACK)
#define UNLOAD EVENT_BIT(EVENT_OBJECT_UNLOAD)

static void assert_names(event_set kinds, bool user_space, const char *expected)
{
	char *names = plan_event_list(kinds, user_space);

	assert_string_equal(names, expected);
	g_free(names);
}

static void names_each_domains_events(void **state)
{
	(void) state;
	assert_names(SWITCH | WAKEUP | UNLOAD, false, "sched_switch,sched_wakeup");
	assert_names(
		event_kinds_on(TOPIC_INTERRUPTS), false,
		"x86_irq_vectors_*_entry,x86_irq_vectors_*_exit,sched_waking,irq_handler_entry,"
		"irq_handler_exit,irq_softirq_entry,irq_softirq_exit");
	assert_names(SWITCH | WAKING | WAKEUP | UNLOAD, true, "lttng_ust_lib:unload");
	assert_names(WAKING, false, "sched_waking");
	assert_names(EVENT_BIT(EVENT_TIME) | EVENT_BIT(EVENT_LOSS), false, "");
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const enum event_domain domain = event_traits[kind].domain;
		const bool traced = domain == DOMAIN_KERNEL || domain == DOMAIN_USER;
		const char **names = plan_events(EVENT_BIT(kind), NULL, domain == DOMAIN_USER);

		if (!(EVENT_BIT(kind) & (VECTOR_KINDS | STACK)))
			assert_ptr_equal(names[0],
					 traced ? event_traits[kind].tracepoints[0] : NULL);
		assert_int_equal(plan_domain_count(EVENT_BIT(kind)), traced);
		g_free(names);
	}
}

static void fits_the_kinds_to_the_kernel(void **state)
{
	const char *const tracepoints[] = { "sched_switch", "sched_waking", NULL };
	const event_set wanted = SWITCH | WAKEUP | EVENT_BIT(EVENT_KVM_EXIT) | UNLOAD;

	(void) state;
	assert_int_equal(plan_fit_kernel(wanted, tracepoints), SWITCH | WAKING | UNLOAD);
	assert_int_equal(plan_fit_kernel(SWITCH, tracepoints), SWITCH);
	assert_int_equal(plan_fit_kernel(event_kinds_on(TOPIC_INTERRUPTS), tracepoints),
			 WAKING | STACK);
}

static void stacks_have_a_channel_within_the_same_limits(void **state)
{
	const struct tracer_options options = { .event_kinds = SWITCH | STACK,
						.disk_limit = 64 << 20 };
	struct channel_plan plan;
	struct failure failure;

	(void) state;
	assert_true(plan_same_channels(SWITCH, SWITCH | WAKING));
	assert_false(plan_same_channels(SWITCH, SWITCH | STACK));
	assert_true(plan_channel(&plan, &options, CHANNEL_STACKS, 8, &failure));
	assert_int_equal(2 * plan.file_size * plan.file_count * 8 + plan.inventory_limit,
			 options.disk_limit);
	assert_int_equal(plan_live_timer(&options, 256, 150), 2 * 384000);
}

static void keeps_within_the_disk_limit_or_refuses(void **state)
{
	struct tracer_options options = { .event_kinds = SWITCH | UNLOAD };
	struct channel_plan plan;
	struct failure failure;

	(void) state;
	for (uint32_t cpus = 1; cpus <= 2048; cpus += 7) {
		for (uint64_t mebibytes = 1; mebibytes < 20000; mebibytes *= 3) {
			options.disk_limit = mebibytes << 20;

			const bool fits = plan_channel(&plan, &options,
						       cpus % 2 ? CHANNEL_USER : CHANNEL_KERNEL,
						       cpus, &failure);

			assert_int_equal(fits, mebibytes * 2 >= cpus);
			if (!fits)
				continue;
			assert_int_in_range(2 * plan.file_size * plan.file_count * cpus, 1,
					    options.disk_limit);
			assert_int_in_range(plan.subbuffer_size, 65536, plan.file_size);
			assert_int_equal(plan.subbuffer_size & (plan.subbuffer_size - 1), 0);
		}
	}
	options.disk_limit = 1 << 20;
	assert_false(plan_channel(&plan, &options, CHANNEL_KERNEL, 256, &failure));
	assert_non_null(strstr(failure.message, "128MiB"));
}

static uint64_t relay_bytes(const struct tracer_options *options, uint32_t cpus)
{
	struct channel_plan plan;
	struct failure failure;

	assert_true(plan_channel(&plan, options, CHANNEL_KERNEL, cpus, &failure));
	return plan.file_size * plan.file_count * cpus + plan.inventory_limit;
}

static void a_private_relay_gets_a_small_ring_unless_given_a_limit(void **state)
{
	struct tracer_options options = { .event_kinds = SWITCH };

	(void) state;
	assert_int_equal(relay_bytes(&options, 4), 32 << 20);
	assert_int_equal(relay_bytes(&options, 16), 64 << 20);
	assert_int_equal(relay_bytes(&options, 256), 256 << 20);
	options.memory_limit = 16 << 20;
	assert_int_equal(relay_bytes(&options, 4), 16 << 20);
	options.remote = true;
	assert_int_equal(relay_bytes(&options, 4), 1 << 30);
	options.remote = false;
	options.disk_limit = UINT64_C(2) << 30;
	assert_int_equal(relay_bytes(&options, 4), options.disk_limit);
}

static void stretches_the_live_timer_for_a_large_or_slow_kernel(void **state)
{
	struct tracer_options options = { .event_kinds = SWITCH, .live_timer_us = 100000 };

	(void) state;
	assert_int_equal(plan_live_timer(&options, 64, 150), 100000);
	assert_int_equal(plan_live_timer(&options, 256, 150), 384000);
	assert_int_equal(plan_live_timer(&options, 16, 10000), 1280000);
	assert_int_equal(plan_live_timer(&options, 256, 3000000), STRETCHED_TIMER_LIMIT_US);
	options.event_kinds = UNLOAD;
	assert_int_equal(plan_live_timer(&options, 256, 10000), 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_each_domains_events),
		cmocka_unit_test(fits_the_kinds_to_the_kernel),
		cmocka_unit_test(stacks_have_a_channel_within_the_same_limits),
		cmocka_unit_test(stretches_the_live_timer_for_a_large_or_slow_kernel),
		cmocka_unit_test(keeps_within_the_disk_limit_or_refuses),
		cmocka_unit_test(a_private_relay_gets_a_small_ring_unless_given_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
