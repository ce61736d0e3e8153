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

/* The index in a name that QEMU, Firecracker or Cloud Hypervisor gives a vCPU, or ID_UNKNOWN. */
int32_t kvm_vcpu_index(const struct comm *comm);
