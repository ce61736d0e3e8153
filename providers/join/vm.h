/* A guest as its host sees it: which thread is behind each of its CPUs, and when that ran. */
#pragma once

#include "providers/vcpu.h"

struct vm {
	const struct sched *sched; /* the host's */
	struct guest *guest;	   /* a reference */
	GArray *vcpus;		   /* by the number of the guest's CPU */
	bool is_known; /* the session that is searched for has lately been linked to it */
};

/* A stretch in which a vCPU was on a CPU, or may have been. */
struct vcpu_run {
	int64_t from, to;
	int64_t next; /* when its next one begins, at the earliest; `to` if it may not have run */
};

/*
 * The host's guests, present and departed, that have enough vCPUs for a session of `cpu_count`
 * CPUs: an array that owns its struct vm.
 */
GArray *vms_list(const struct vcpus *vcpus, int32_t cpu_count);
void vm_copy(struct vm *copy, const struct vm *vm);
void vm_release(struct vm *vm);

/* NULL if none is known, or it has been forgotten. */
const struct thread *vm_vcpu(const struct vm *vm, int32_t cpu);
/* The number of the guest's CPU that a thread is behind, or ID_UNKNOWN. */
int32_t vm_cpu_of(const struct vm *vm, const struct thread *thread);

/* The first run that touches [from, to], with its own ends. False if there is none. */
bool vm_find_run(const struct vm *vm, int32_t cpu, int64_t from, int64_t to, struct vcpu_run *run);
