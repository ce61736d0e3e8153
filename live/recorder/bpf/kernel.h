/*
 * The parts of the kernel's types that the probes read. libbpf finds each member in the running
 * kernel by its name, so their order here means nothing. What follows `___` in a type's name only
 * tells two versions of it apart.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800
#define KVM_RUN 0xae80

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct hlist_head {
	struct hlist_node *first;
};

struct preempt_notifier {
	struct preempt_ops *ops;
};

struct thread_info {
	uint32_t cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	/* Some are bytes in Linux 7.2, and libbpf resizes only what is unsigned. */
	unsigned int on_cpu, on_rq, exit_state;
	int prio, pid, tgid;
	char comm[16];
	uint64_t gtime; /* spent in a guest */
	struct css_set *cgroups;
	struct hlist_head preempt_notifiers;
};

struct task_struct___before_5_14 {
	long state;
};

struct task_struct___before_5_16 {
	unsigned int cpu;
};

struct pt_regs___x86 {
	unsigned long si;
};

struct pt_regs___arm64 {
	uint64_t regs[31];
};

struct linux_binprm {
	const char *filename;
};

struct irqaction {
	const char *name;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#define SELDOM(condition) __builtin_expect(!!(condition), 0)
#define HAS_HELPER(name) bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_##name)

/* 0 if it is runnable. It is as wide as a register, which then needs no trimming. */
static __always_inline uint64_t task_state(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return (uint64_t) ((const struct task_struct___before_5_14 *) task)->state;
}

/* The D of ps, which leaves out the kernel's threads that are merely idle. */
static __always_inline bool state_is_uninterruptible(uint64_t state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

static __always_inline int32_t task_cpu(const struct task_struct *task)
{
	const struct task_struct___before_5_16 *old = (const void *) task;

	if (bpf_core_field_exists(old->cpu))
		return (int32_t) old->cpu;
	return bpf_core_field_exists(task->thread_info.cpu) ? (int32_t) task->thread_info.cpu : 0;
}

/* Whether the system call that it is in has KVM_RUN as its second argument, where that shows. */
static __always_inline bool task_calls_kvm_run(struct task_struct *task)
{
	if (!HAS_HELPER(task_pt_regs))
		return false;

	const struct pt_regs___x86 *x86 = (const void *) bpf_task_pt_regs(task);
	const struct pt_regs___arm64 *arm64 = (const void *) x86;

	if (bpf_core_field_exists(x86->si))
		return (uint32_t) BPF_CORE_READ(x86, si) == KVM_RUN;
	return bpf_core_field_exists(arm64->regs) &&
	       (uint32_t) BPF_CORE_READ(arm64, regs[1]) == KVM_RUN;
}

/*
 * The notifier in the vCPU that it is running, or NULL. KVM registers one for each of a vCPU's
 * ioctls, and a monitor's main thread makes some of those too.
 */
static __always_inline const void *task_vcpu(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->preempt_notifiers))
		return NULL;

	const void *notifier = task->preempt_notifiers.first;

	return SELDOM(notifier && !task->gtime) && !task_calls_kvm_run(task) ? NULL : notifier;
}

/*
 * -1 if it is not where it has always been, just after the notifier. KVM's own types cannot be
 * asked: a module's are only for CAP_SYS_ADMIN, and it may not be loaded yet.
 */
static __always_inline int32_t vcpu_index(const void *notifier, int32_t cpu)
{
	struct {
		int32_t cpu, id, index;
	} vcpu;

	if (bpf_probe_read_kernel(&vcpu, sizeof(vcpu),
				  (const char *) notifier +
					  bpf_core_type_size(struct preempt_notifier)))
		return -1;
	return vcpu.cpu == cpu || vcpu.cpu == -1 ? vcpu.index : -1;
}
