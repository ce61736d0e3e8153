/* What KVM's exit reasons and hypervisors' thread names mean. */
#pragma once

#include "providers/event.h"

/* An exit's instruction set and reason in 15 bits. Never 0. */
uint16_t kvm_exit_code(uint32_t isa, uint32_t reason);
bool kvm_exit_is_halt(uint16_t code);

struct kvm_exit_name {
	char text[24];
};

/* Such as "hlt"; a reason with no name here is its number, such as "0x4a". */
struct kvm_exit_name kvm_exit_name(uint16_t code);

/* The index in a name that a hypervisor gives a vCPU, or ID_UNKNOWN. */
int32_t kvm_vcpu_index(const struct comm *comm);
/*
 * The kernel starts workers inside a guest's process with no fork event. Returns the tid that a
 * worker of that name serves, which may be that of its `creator`; ID_UNKNOWN for any other name.
 */
int32_t kvm_worker_owner(const struct comm *comm, int32_t creator);
