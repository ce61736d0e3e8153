/* What the probes in the kernel and their reader agree on. Both are built from one source. */
#pragma once

#include <stdint.h>

enum record_kind {
	RECORD_SWITCH = 1,
	RECORD_WAKING,
	RECORD_WAKEUP,
	RECORD_WAKEUP_NEW,
	RECORD_MIGRATE,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_FACTS,
	RECORD_STATE,
	RECORD_STACK,
	RECORD_IRQ_ENTRY,
	RECORD_IRQ_EXIT,
	RECORD_VECTOR_ENTRY,
	RECORD_VECTOR_EXIT,
	RECORD_SOFTIRQ_ENTRY,
	RECORD_SOFTIRQ_EXIT,
	RECORD_KVM_ENTRY,
	RECORD_KVM_EXIT,
	RECORD_KIND_COUNT,
};

/* Each record begins with this, and some are no more. All sizes are multiples of 8. */
struct record_head {
	uint64_t time; /* CLOCK_MONOTONIC, in ns */
	uint8_t kind;
	/*
	 * A switch's enum switch_reason, a state's enum found_state, a vector's enum
	 * interrupt_vector, a KVM exit's enum kvm_isa, a stack's depth, or whether facts are a
	 * vCPU's.
	 */
	uint8_t detail;
	uint8_t priority, next_priority; /* biased_priority */
	int32_t number;			 /* a thread's id, an interrupt's number or a vCPU's id */
};

/* A thread's name as the kernel has it: anything may follow its terminator. */
struct record_comm {
	uint64_t halves[2];
};

struct switch_record {
	struct record_head prev;
	int32_t prev_pid, next_tid;
	struct record_comm prev_comm, next_comm;
};

/* Wake-ups, migration, fork, exit and state. */
struct task_record {
	struct record_head record;
	int32_t pid, cpu;
	struct record_comm comm;
};

struct facts_record {
	struct record_head record;
	int32_t pid, vcpu_index;
	struct record_comm comm;
	uint64_t cgroup;
};

struct exec_record {
	struct record_head record;
	int32_t old_tid;
	char filename[484];
};

struct stack_record {
	struct record_head record;
	uint64_t frames[32];
};

struct irq_record {
	struct record_head record;
	char name[48];
};

struct kvm_exit_record {
	struct record_head record;
	uint32_t reason, unused;
};

#define RECORD_SIZE_LIMIT sizeof(struct exec_record)
#define FINGERPRINT_COUNT 512

/*
 * One CPU's memory, which the reader maps. `data` is a ring with no lock, for the probes that run
 * with interrupts off. Positions only grow. A record is written whole at its position modulo the
 * ring's size, and so may reach past the end by up to RECORD_SIZE_LIMIT. There is such a ring only
 * if the build says that STORES_ARE_ORDERED, so that a record is seen before the head that covers
 * it.
 */
struct cpu_buffer {
	uint64_t head;	 /* where the next record goes */
	uint64_t lost;	 /* records that found this ring or the CPU's other one full */
	uint64_t stacks; /* taken since `stacks_since` */
	uint64_t stacks_since;
	_Alignas(64) uint64_t tail; /* the reader's: the first byte that it still needs */
	/* Of the facts last recorded for a thread, by its id modulo the count. */
	_Alignas(64) uint64_t fingerprints[FINGERPRINT_COUNT];
	uint8_t data[];
};

/* Fixed before the probes are loaded. */
struct probe_settings {
	uint64_t ring_mask; /* the size of `data`'s ring, which is a power of two, less 1 */
};
