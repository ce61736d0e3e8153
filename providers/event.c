#include "providers/event.h"

#define TEXT_AT(member) offsetof(struct event, member)
#define ALIASES(...)              \
	(const char *const[])     \
	{                         \
		__VA_ARGS__, NULL \
	}

_Static_assert(EVENT_KIND_COUNT <= 64, "an event_set has a bit for each kind");

/* clang-format off */
const struct event_traits event_traits[EVENT_KIND_COUNT] = {
	[EVENT_SWITCH] = { DOMAIN_KERNEL, ABOUT_SWITCH, TOPIC_SWITCHES,
		.tracepoints = { "sched_switch" } },
	[EVENT_WAKING] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_INTERRUPTS,
		.tracepoints = { "sched_waking" } },
	[EVENT_WAKEUP] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_WAITS,
		.tracepoints = { "sched_wakeup" } },
	[EVENT_WAKEUP_NEW] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_WAITS,
		.tracepoints = { "sched_wakeup_new" } },
	[EVENT_MIGRATE] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_WAITS,
		.tracepoints = { "sched_migrate_task" } },
	[EVENT_FORK] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_WAITS,
		.tracepoints = { "sched_process_fork" } },
	[EVENT_EXEC] = { DOMAIN_KERNEL, ABOUT_EXEC, TOPIC_WAITS, TEXT_AT(exec.filename),
		.tracepoints = { "sched_process_exec" } },
	[EVENT_EXIT] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_WAITS,
		.tracepoints = { "sched_process_exit" } },
	[EVENT_FREE] = { DOMAIN_KERNEL, ABOUT_PAST_TASK,
		.tracepoints = { "sched_process_free" } },
	[EVENT_THREAD_DUMP] = { DOMAIN_KERNEL, ABOUT_TASK, TOPIC_PROCESSES, .lasting = true,
		.tracepoints = { "lttng_statedump_process_state" } },
	[EVENT_THREAD_FACTS] = { DOMAIN_HOST, ABOUT_TASK, .lasting = true,
		.tracepoints = { "schedwatch_thread" } },
	[EVENT_THREAD_STATE] = { DOMAIN_HOST, ABOUT_TASK,
		.tracepoints = { "schedwatch_thread_state" } },
	[EVENT_KERNEL_STACK] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		TEXT_AT(kernel_stack.frames), .tracepoints = { "schedwatch_kernel_stack" } },
	[EVENT_IRQ_ENTRY] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS, TEXT_AT(interrupt.name),
		.tracepoints = { "irq_handler_entry" } },
	[EVENT_IRQ_EXIT] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		.tracepoints = { "irq_handler_exit" } },
	/* Each of `vector_names` has such a pair. */
	[EVENT_VECTOR_ENTRY] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		.tracepoints = { VECTOR_PREFIX "local_timer_entry" } },
	[EVENT_VECTOR_EXIT] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		.tracepoints = { VECTOR_PREFIX "local_timer_exit" } },
	[EVENT_SOFTIRQ_ENTRY] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		.tracepoints = { "irq_softirq_entry" }, ALIASES("softirq_entry") },
	[EVENT_SOFTIRQ_EXIT] = { DOMAIN_KERNEL, ABOUT_NOBODY, TOPIC_INTERRUPTS,
		.tracepoints = { "irq_softirq_exit" }, ALIASES("softirq_exit") },
	[EVENT_KVM_ENTRY] = { DOMAIN_KERNEL, ABOUT_RUNNING, TOPIC_KVM,
		.tracepoints = { "kvm_x86_entry" }, ALIASES("kvm_entry") },
	[EVENT_KVM_EXIT] = { DOMAIN_KERNEL, ABOUT_RUNNING, TOPIC_KVM,
		.tracepoints = { "kvm_x86_exit" }, ALIASES("kvm_exit") },
	[EVENT_KVM_OTHER] = { DOMAIN_KERNEL, ABOUT_RUNNING, TOPIC_VCPUS,
		.tracepoints = { "kvm_userspace_exit" },
		ALIASES("kvm_vcpu_wakeup", "kvm_halt_poll_ns", "kvm_mmio", "kvm_fpu", "kvm_x86_pio",
			"kvm_x86_cpuid", "kvm_x86_hypercall", "kvm_x86_page_fault",
			"kvm_x86_inj_virq", "kvm_x86_emulate_insn") },
	[EVENT_CALL_ENTRY] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(call.name),
		.tracepoints = { "lttng_ust_cyg_profile:func_entry",
				 "lttng_ust_cyg_profile_fast:func_entry" } },
	[EVENT_CALL_EXIT] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(call.name),
		.tracepoints = { "lttng_ust_cyg_profile:func_exit",
				 "lttng_ust_cyg_profile_fast:func_exit" } },
	[EVENT_OBJECT_LOAD] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(object.data), true,
		.tracepoints = { "lttng_ust_statedump:bin_info", "lttng_ust_lib:load" },
		ALIASES("lttng_ust_statedump:soinfo") },
	[EVENT_OBJECT_BUILD_ID] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(object.data), true,
		.tracepoints = { "lttng_ust_statedump:build_id", "lttng_ust_lib:build_id" } },
	[EVENT_OBJECT_DEBUG_LINK] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(object.data), true,
		.tracepoints = { "lttng_ust_statedump:debug_link", "lttng_ust_lib:debug_link" } },
	[EVENT_OBJECT_UNLOAD] = { DOMAIN_USER, ABOUT_ORIGIN, TOPIC_CALLS, TEXT_AT(object.data), true,
		.tracepoints = { "lttng_ust_lib:unload" } },
	[EVENT_PROCESS] = { DOMAIN_HOST, ABOUT_NOBODY, 0, TEXT_AT(process.executable), true,
		.tracepoints = { "schedwatch_process" } },
	[EVENT_GUEST] = { DOMAIN_HOST, ABOUT_NOBODY, 0, TEXT_AT(guest.name), true,
		.tracepoints = { "schedwatch_guest" } },
	[EVENT_CGROUP] = { DOMAIN_HOST, ABOUT_NOBODY, 0, TEXT_AT(cgroup.path), true,
		.tracepoints = { "schedwatch_cgroup" } },
	[EVENT_THROTTLING] = { DOMAIN_HOST, ABOUT_NOBODY, .lasting = true,
		.tracepoints = { "schedwatch_throttling" } },
};
/* clang-format on */

const char *const vector_names[VECTOR_COUNT] = {
	[VECTOR_LOCAL_TIMER] = "local_timer",
	[VECTOR_RESCHEDULE] = "reschedule",
	[VECTOR_CALL_FUNCTION] = "call_function",
	[VECTOR_CALL_FUNCTION_SINGLE] = "call_function_single",
	[VECTOR_IRQ_WORK] = "irq_work",
	[VECTOR_PLATFORM_IPI] = "ipi",
	[VECTOR_THERMAL] = "thermal_apic",
	[VECTOR_THRESHOLD] = "threshold_apic",
	[VECTOR_DEFERRED_ERROR] = "deferred_error_apic",
	[VECTOR_ERROR] = "error_apic",
	[VECTOR_SPURIOUS] = "spurious_apic",
};

event_set event_kinds_in(enum event_domain domain)
{
	event_set kinds = 0;

	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
		kinds |= event_traits[kind].domain == domain ? EVENT_BIT(kind) : 0;
	return kinds;
}

event_set event_kinds_on(unsigned topics)
{
	event_set kinds = 0;

	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
		kinds |= event_traits[kind].topic & topics ? EVENT_BIT(kind) : 0;
	return kinds;
}
