/*
 * The recorder's half in the kernel. The prefix of a probe's name says what it is for, and so
 * whether the loader attaches it. `arguments` are those of its tracepoint.
 */
#include "live/recorder/bpf/rings.h"
#include "providers/event.h"

/* Walking a stack takes microseconds, so a CPU does no more than this many in a period. */
#define STACK_BUDGET 100
#define STACK_PERIOD_NS (100 * NS_PER_MS)
#define FINGERPRINT_OF_VCPU (1 << 30)

/* The kernel keeps most of its helpers for programs whose licence is compatible with its own. */
const char probes_licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline struct record_comm comm_of(const struct task_struct *task)
{
	return (struct record_comm){ { *(const uint64_t *) &task->comm[0],
				       *(const uint64_t *) &task->comm[sizeof(uint64_t)] } };
}

static __always_inline biased_priority priority_of(const struct task_struct *task)
{
	return (biased_priority) (task->prio + KERNEL_PRIORITY_BIAS);
}

static __always_inline uint64_t cgroup_of(const struct task_struct *task)
{
	return task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline void fill_task(struct task_record *record, const struct task_struct *task,
				      int32_t cpu)
{
	record->record.number = task->pid;
	record->record.priority = priority_of(task);
	record->pid = task->tgid;
	record->cpu = cpu;
	record->comm = comm_of(task);
}

static __always_inline void write_task(struct writer writer, enum record_kind kind,
				       const struct task_struct *task, int32_t cpu)
{
	struct task_record *record = writer_reserve(writer, kind, sizeof(*record));

	if (!record)
		return;
	fill_task(record, task, cpu);
	writer_commit(writer, record, sizeof(*record));
}

static __always_inline void fill_facts(struct facts_record *record, const struct task_struct *task,
				       const void *vcpu)
{
	record->record.number = task->pid;
	record->record.priority = priority_of(task);
	record->record.detail = vcpu || task->gtime;
	record->pid = task->tgid;
	record->vcpu_index = vcpu ? vcpu_index(vcpu, task_cpu(task)) : ID_UNKNOWN;
	record->comm = comm_of(task);
	record->cgroup = cgroup_of(task);
}

/* A change to any one of its id, cgroup, priority and name changes this. */
static __always_inline uint64_t fingerprint_of(const struct task_struct *task, uint32_t tid)
{
	const struct record_comm comm = comm_of(task);

	return (((uint64_t) tid << 40) + (cgroup_of(task) << 8) + (uint32_t) task->prio) ^
	       comm.halves[0] ^ comm.halves[1];
}

/* Records a thread's facts, unless this CPU has done so and they are still the same. */
static __always_inline void review_facts(struct writer writer, struct task_struct *task)
{
	const uint32_t tid = (uint32_t) task->pid;

	if (SELDOM(!writer.buffer) || !tid)
		return;

	const void *vcpu = task_vcpu(task);

	/* A vCPU that is out in its monitor has nothing to add. */
	if (!vcpu && task->gtime)
		return;

	const uint64_t fingerprint = fingerprint_of(task, tid) + (vcpu ? FINGERPRINT_OF_VCPU : 0);
	uint64_t *known = &writer.buffer->fingerprints[tid % FINGERPRINT_COUNT];

	if (!SELDOM(*known != fingerprint))
		return;

	struct facts_record *record = writer_reserve(writer, RECORD_FACTS, sizeof(*record));

	if (!record)
		return;
	fill_facts(record, task, vcpu);
	writer_commit(writer, record, sizeof(*record));
	*known = fingerprint;
}

static __always_inline uint8_t depth_of(long stack_size)
{
	return stack_size > 0 ? (uint8_t) ((uint64_t) stack_size / sizeof(uint64_t)) : 0;
}

static __always_inline void write_stack(struct writer writer, void *context, int32_t tid,
					uint64_t now)
{
	if (now - writer.buffer->stacks_since > STACK_PERIOD_NS) {
		writer.buffer->stacks_since = now;
		writer.buffer->stacks = 0;
	}
	if (writer.buffer->stacks++ >= STACK_BUDGET)
		return;

	struct stack_record *record = writer_reserve(writer, RECORD_STACK, sizeof(*record));

	if (!record)
		return;
	record->record.number = tid;
	record->record.detail =
		depth_of(bpf_get_stack(context, record->frames, sizeof(record->frames), 0));
	writer_commit(writer, record, sizeof(*record));
}

static __always_inline enum switch_reason reason_for(bool preempted, const struct task_struct *task)
{
	const uint64_t state = preempted ? 0 : task_state(task);

	if (!state)
		return SWITCH_RUNNABLE;
	if (!SELDOM(state & (TASK_DEAD | TASK_UNINTERRUPTIBLE)))
		return SWITCH_BLOCKED;
	if (state & TASK_DEAD)
		return SWITCH_EXITED;
	return state_is_uninterruptible(state) ? SWITCH_UNINTERRUPTIBLE : SWITCH_BLOCKED;
}

SEC("tp_btf/sched_switch")
int sched_switch(uint64_t *arguments)
{
	struct task_struct *prev = (void *) arguments[1];
	const struct writer writer = writer_open(INTERRUPTS_OFF);

	if (SELDOM(!writer.buffer))
		return 0;
	review_facts(writer, prev);

	struct switch_record *record = writer_reserve(writer, RECORD_SWITCH, sizeof(*record));

	if (!record)
		return 0;

	const struct task_struct *next = (const void *) arguments[2];
	const enum switch_reason reason = reason_for(arguments[0], prev);
	const uint64_t now = record->prev.time;

	record->prev.detail = reason;
	record->prev.priority = priority_of(prev);
	record->prev.next_priority = priority_of(next);
	record->prev.number = prev->pid;
	record->prev_pid = prev->tgid;
	record->next_tid = next->pid;
	record->prev_comm = comm_of(prev);
	record->next_comm = comm_of(next);
	writer_commit(writer, record, sizeof(*record));
	if (SELDOM(reason == SWITCH_UNINTERRUPTIBLE))
		write_stack(writer, arguments, prev->pid, now);
	return 0;
}

/* Waking the running thread changes nothing, and is the one case that leaves interrupts on. */
static __always_inline int write_wake(enum record_kind kind, const struct task_struct *task)
{
	if ((uint64_t) task != bpf_get_current_task())
		write_task(writer_open(INTERRUPTS_OFF), kind, task, task_cpu(task));
	return 0;
}

SEC("tp_btf/sched_wakeup")
int sched_wakeup(const uint64_t *arguments)
{
	return write_wake(RECORD_WAKEUP, (const void *) arguments[0]);
}

/* Some threads are made with no fork event, but none without this one. */
SEC("tp_btf/sched_wakeup_new")
int sched_wakeup_new(const uint64_t *arguments)
{
	struct task_struct *task = (void *) arguments[0];
	const struct writer writer = writer_open(INTERRUPTS_OFF);

	write_task(writer, RECORD_WAKEUP_NEW, task, task_cpu(task));
	if (writer.buffer)
		writer.buffer->fingerprints[(uint32_t) task->pid % FINGERPRINT_COUNT] = 0;
	review_facts(writer, task);
	return 0;
}

/* The move of a thread that is being woken is left to its wake-up to tell. */
SEC("tp_btf/sched_migrate_task")
int sched_migrate(const uint64_t *arguments)
{
	const struct task_struct *task = (const void *) arguments[0];

	if (task_state(task) != TASK_WAKING)
		write_task(writer_open(INTERRUPTS_OFF), RECORD_MIGRATE, task,
			   (int32_t) arguments[1]);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int sched_fork(const uint64_t *arguments)
{
	write_task(writer_open(INTERRUPTS_ON), RECORD_FORK, (const void *) arguments[1],
		   ID_UNKNOWN);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int sched_exec(const uint64_t *arguments)
{
	const struct task_struct *task = (const void *) arguments[0];
	const struct linux_binprm *program = (const void *) arguments[2];
	const struct writer writer = writer_open(INTERRUPTS_ON);
	struct exec_record *record = writer_reserve(writer, RECORD_EXEC, sizeof(*record));

	if (!record)
		return 0;
	record->record.number = task->pid;
	record->old_tid = (int32_t) arguments[1];
	bpf_probe_read_kernel_str(record->filename, sizeof(record->filename), program->filename);
	writer_commit(writer, record, sizeof(*record));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int sched_exit(const uint64_t *arguments)
{
	write_task(writer_open(INTERRUPTS_ON), RECORD_EXIT, (const void *) arguments[0],
		   ID_UNKNOWN);
	return 0;
}

/* A thread that never leaves its CPU can still change its name, priority or cgroup. */
SEC("tp_btf/hrtimer_expire_entry")
int sched_timer(void)
{
	if (HAS_HELPER(get_current_task_btf))
		review_facts(writer_open(INTERRUPTS_ON), bpf_get_current_task_btf());
	return 0;
}

SEC("tp_btf/sched_waking")
int interrupt_waking(const uint64_t *arguments)
{
	return write_wake(RECORD_WAKING, (const void *) arguments[0]);
}

static __always_inline int write_bare(enum interrupts interrupts, enum record_kind kind,
				      uint8_t detail, uint64_t number)
{
	const struct writer writer = writer_open(interrupts);
	struct record_head *record = writer_reserve(writer, kind, sizeof(*record));

	if (!record)
		return 0;
	record->detail = detail;
	record->number = (int32_t) number;
	writer_commit(writer, record, sizeof(*record));
	return 0;
}

SEC("tp_btf/irq_handler_entry")
int interrupt_irq_entry(const uint64_t *arguments)
{
	const struct irqaction *action = (const void *) arguments[1];
	const struct writer writer = writer_open(INTERRUPTS_OFF);
	struct irq_record *record = writer_reserve(writer, RECORD_IRQ_ENTRY, sizeof(*record));

	if (!record)
		return 0;
	record->record.number = (int32_t) arguments[0];
	bpf_probe_read_kernel_str(record->name, sizeof(record->name), action->name);
	writer_commit(writer, record, sizeof(*record));
	return 0;
}

SEC("tp_btf/irq_handler_exit")
int interrupt_irq_exit(const uint64_t *arguments)
{
	return write_bare(INTERRUPTS_OFF, RECORD_IRQ_EXIT, 0, arguments[0]);
}

SEC("tp_btf/softirq_entry")
int interrupt_softirq_entry(const uint64_t *arguments)
{
	return write_bare(INTERRUPTS_ON, RECORD_SOFTIRQ_ENTRY, 0, arguments[0]);
}

SEC("tp_btf/softirq_exit")
int interrupt_softirq_exit(const uint64_t *arguments)
{
	return write_bare(INTERRUPTS_ON, RECORD_SOFTIRQ_EXIT, 0, arguments[0]);
}

/* These load without the tracepoint's BTF, since a kernel may lack any of them. */
#define VECTOR_PROBES(name, vector)                                                           \
	SEC("raw_tp/" #name "_entry")                                                         \
	int vector_##name##_entry(const uint64_t *arguments)                                  \
	{                                                                                     \
		return write_bare(INTERRUPTS_OFF, RECORD_VECTOR_ENTRY, vector, arguments[0]); \
	}                                                                                     \
	SEC("raw_tp/" #name "_exit")                                                          \
	int vector_##name##_exit(const uint64_t *arguments)                                   \
	{                                                                                     \
		return write_bare(INTERRUPTS_OFF, RECORD_VECTOR_EXIT, vector, arguments[0]);  \
	}

VECTOR_PROBES(local_timer, VECTOR_LOCAL_TIMER)
VECTOR_PROBES(reschedule, VECTOR_RESCHEDULE)
VECTOR_PROBES(call_function, VECTOR_CALL_FUNCTION)
VECTOR_PROBES(call_function_single, VECTOR_CALL_FUNCTION_SINGLE)
VECTOR_PROBES(irq_work, VECTOR_IRQ_WORK)
VECTOR_PROBES(x86_platform_ipi, VECTOR_PLATFORM_IPI)
VECTOR_PROBES(thermal_apic, VECTOR_THERMAL)
VECTOR_PROBES(threshold_apic, VECTOR_THRESHOLD)
VECTOR_PROBES(deferred_error_apic, VECTOR_DEFERRED_ERROR)
VECTOR_PROBES(error_apic, VECTOR_ERROR)
VECTOR_PROBES(spurious_apic, VECTOR_SPURIOUS)

/*
 * An exit's reason is no argument of its tracepoint, so these two read the event that the kernel
 * makes for perf, as 32-bit words. Any result but 0 leaves that event to perf's other users.
 */
#define KEEP_FOR_PERF 1

static __always_inline bool is_x86(void)
{
	return bpf_core_field_exists(((struct pt_regs___x86 *) NULL)->si);
}

SEC("tracepoint/kvm/kvm_entry")
int kvm_entry(const uint32_t *words)
{
	write_bare(INTERRUPTS_ON, RECORD_KVM_ENTRY, 0, is_x86() ? words[2] : (uint32_t) ID_UNKNOWN);
	return KEEP_FOR_PERF;
}

SEC("tracepoint/kvm/kvm_exit")
int kvm_exit(const volatile uint32_t *words)
{
	const struct writer writer = writer_open(INTERRUPTS_ON);
	struct kvm_exit_record *record = writer_reserve(writer, RECORD_KVM_EXIT, sizeof(*record));

	if (!record)
		return KEEP_FOR_PERF;
	record->record.number = ID_UNKNOWN;
	record->record.detail = KVM_ISA_UNKNOWN;
	record->reason = KVM_REASON_UNKNOWN;
	if (is_x86()) {
		record->reason = words[2];
		record->record.detail = (uint8_t) words[6];
		record->record.number = (int32_t) words[14];
	} else if (bpf_core_field_exists(((struct pt_regs___arm64 *) NULL)->regs)) {
		record->reason = words[3];
		record->record.detail = KVM_ISA_ARM64;
	}
	writer_commit(writer, record, sizeof(*record));
	return KEEP_FOR_PERF;
}

/* False if it cannot be told: one that is queued but about to sleep may be either. */
static __always_inline bool find_state(const struct task_struct *task, enum found_state *found)
{
	const uint64_t state = task_state(task);

	if (bpf_core_field_exists(task->on_cpu) && task->on_cpu)
		*found = FOUND_RUNNING;
	else if (task->on_rq && !state)
		*found = FOUND_WAITING;
	else if (!task->on_rq && state && !(state & TASK_NEW))
		*found = state_is_uninterruptible(state) ? FOUND_UNINTERRUPTIBLE : FOUND_BLOCKED;
	else
		return false;
	return true;
}

/* Each is stamped after it has been filled, so that any event that outdates it follows it. */
static __always_inline void dump(struct bpf_iter__task *context, enum record_kind kind,
				 struct record_head *record, uint32_t size)
{
	record->time = bpf_ktime_get_ns();
	record->kind = (uint8_t) kind;
	bpf_seq_write(context->meta->seq, record, size);
}

/* Runs for each thread whenever the reader asks, and interrupts none. */
SEC("iter/task")
int dump_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct facts_record facts = { 0 };
	struct task_record state = { 0 };
	enum found_state found;

	if (!task || task->exit_state)
		return 0;
	fill_facts(&facts, task, task_vcpu(task));
	dump(context, RECORD_FACTS, &facts.record, sizeof(facts));
	if (!find_state(task, &found))
		return 0;
	fill_task(&state, task, task_cpu(task));
	state.record.detail = found;
	dump(context, RECORD_STATE, &state.record, sizeof(state));
	if (found != FOUND_UNINTERRUPTIBLE)
		return 0;

	struct stack_record stack = { .record.number = task->pid };

	stack.record.detail =
		depth_of(bpf_get_task_stack(task, stack.frames, sizeof(stack.frames), 0));
	dump(context, RECORD_STACK, &stack.record, sizeof(stack));
	return 0;
}
