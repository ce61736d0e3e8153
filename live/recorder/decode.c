#include "live/recorder/decode.h"

static const struct {
	enum event_kind kind;
	uint16_t size;
} kinds[UINT8_MAX + 1] = {
	[RECORD_SWITCH] = { EVENT_SWITCH, sizeof(struct switch_record) },
	[RECORD_WAKING] = { EVENT_WAKING, sizeof(struct task_record) },
	[RECORD_WAKEUP] = { EVENT_WAKEUP, sizeof(struct task_record) },
	[RECORD_WAKEUP_NEW] = { EVENT_WAKEUP_NEW, sizeof(struct task_record) },
	[RECORD_MIGRATE] = { EVENT_MIGRATE, sizeof(struct task_record) },
	[RECORD_FORK] = { EVENT_FORK, sizeof(struct task_record) },
	[RECORD_EXEC] = { EVENT_EXEC, sizeof(struct exec_record) },
	[RECORD_EXIT] = { EVENT_EXIT, sizeof(struct task_record) },
	[RECORD_FACTS] = { EVENT_THREAD_FACTS, sizeof(struct facts_record) },
	[RECORD_STATE] = { EVENT_THREAD_STATE, sizeof(struct task_record) },
	[RECORD_STACK] = { EVENT_KERNEL_STACK, sizeof(struct stack_record) },
	[RECORD_IRQ_ENTRY] = { EVENT_IRQ_ENTRY, sizeof(struct irq_record) },
	[RECORD_IRQ_EXIT] = { EVENT_IRQ_EXIT, sizeof(struct record_head) },
	[RECORD_VECTOR_ENTRY] = { EVENT_VECTOR_ENTRY, sizeof(struct record_head) },
	[RECORD_VECTOR_EXIT] = { EVENT_VECTOR_EXIT, sizeof(struct record_head) },
	[RECORD_SOFTIRQ_ENTRY] = { EVENT_SOFTIRQ_ENTRY, sizeof(struct record_head) },
	[RECORD_SOFTIRQ_EXIT] = { EVENT_SOFTIRQ_EXIT, sizeof(struct record_head) },
	[RECORD_KVM_ENTRY] = { EVENT_KVM_ENTRY, sizeof(struct record_head) },
	[RECORD_KVM_EXIT] = { EVENT_KVM_EXIT, sizeof(struct kvm_exit_record) },
};

event_set record_event_kinds(unsigned topics)
{
	const event_set unwanted = event_kinds_on(~topics & (TOPIC_KVM | TOPIC_INTERRUPTS));
	event_set all = 0;

	for (int kind = RECORD_SWITCH; kind < RECORD_KIND_COUNT; kind++)
		all |= EVENT_BIT(kinds[kind].kind);
	return (all & ~unwanted) | EVENT_BIT(EVENT_KERNEL_STACK);
}

size_t record_size(const struct record_head *record)
{
	return kinds[record->kind].size;
}

static struct event_text add_text(GString *text, const void *bytes, size_t length)
{
	const struct event_text span = { length ? (uint32_t) text->len : 0, (uint32_t) length };

	g_string_append_len(text, bytes, (gssize) length);
	return span;
}

static void decode_facts(const struct facts_record *record, struct event *event)
{
	event->cpu = event->task.target_cpu = ID_UNKNOWN;
	memcpy(&event->task.comm, &record->comm, sizeof(struct comm));
	event->task.tid = record->record.number;
	event->task.pid = record->pid;
	event->task.cgroup = record->cgroup;
	event->task.priority = record->record.priority;
	event->task.is_vcpu = record->record.detail;
	event->task.vcpu_index = record->vcpu_index;
}

static void decode_exec(const struct exec_record *record, struct event *event, GString *text)
{
	event->exec.tid = record->record.number;
	event->exec.old_tid = record->old_tid;
	event->exec.filename = add_text(text, record->filename,
					strnlen(record->filename, sizeof(record->filename)));
}

static void decode_stack(const struct stack_record *record, struct event *event, GString *text)
{
	const size_t depth = MIN(record->record.detail, G_N_ELEMENTS(record->frames));
	uint64_t frames[G_N_ELEMENTS(record->frames)];

	for (size_t i = 0; i < depth; i++)
		frames[i] = GUINT64_TO_LE(record->frames[i]);
	event->kernel_stack.tid = record->record.number;
	event->kernel_stack.frames = add_text(text, frames, depth * sizeof(*frames));
}

static void decode_irq_entry(const struct irq_record *record, struct event *event, GString *text)
{
	event->interrupt.number = record->record.number;
	event->interrupt.name =
		add_text(text, record->name, strnlen(record->name, sizeof(record->name)));
}

void record_decode(const struct record_head *record, int32_t cpu, int64_t clock_offset,
		   struct event *event, GString *text)
{
	const void *whole = record;

	memset(event, 0, sizeof(*event));
	event->time = (int64_t) record->time + clock_offset;
	event->cpu = cpu;
	event->kind = kinds[record->kind].kind;
	switch ((enum record_kind) record->kind) {
	case RECORD_SWITCH:
		record_decode_switch(whole, event);
		break;
	case RECORD_STATE:
		event->cpu = ID_UNKNOWN;
		record_decode_task(whole, event);
		event->task.state = (enum found_state) record->detail;
		break;
	case RECORD_FACTS:
		decode_facts(whole, event);
		break;
	case RECORD_EXEC:
		decode_exec(whole, event, text);
		break;
	case RECORD_STACK:
		decode_stack(whole, event, text);
		break;
	case RECORD_IRQ_ENTRY:
		decode_irq_entry(whole, event, text);
		break;
	case RECORD_VECTOR_ENTRY:
	case RECORD_VECTOR_EXIT:
	case RECORD_IRQ_EXIT:
	case RECORD_SOFTIRQ_ENTRY:
	case RECORD_SOFTIRQ_EXIT:
		event->interrupt.number = record->number;
		event->interrupt.vector = (enum interrupt_vector) record->detail;
		break;
	case RECORD_KVM_ENTRY:
		event->kvm.vcpu_id = record->number;
		break;
	case RECORD_KVM_EXIT:
		event->kvm.reason = ((const struct kvm_exit_record *) whole)->reason;
		event->kvm.isa = record->detail;
		event->kvm.vcpu_id = record->number;
		break;
	default:
		record_decode_task(whole, event);
	}
}
