/* Whether a process runs a guest, and which of its threads are the vCPUs, whatever their names. */
#pragma once

#include "live/inventory/procfs.h"

struct found_vcpu {
	int32_t tid;
	int32_t index; /* or ID_UNKNOWN */
	/* It has run its guest, or is about to. Otherwise it only has the name. */
	bool proven;
	uint64_t started;
};

struct hypervisor {
	GArray *vcpus;	/* struct found_vcpu, oldest first; to be unreffed */
	guint expected; /* how many KVM has made for it; 0 if that cannot be read */
};

/* Whether a program of that name is known to run guests. Accepts NULL. */
bool hypervisor_is_known(const char *executable);
/* Reads each of its threads, and its descriptors too if it is `likely` to be one. */
struct hypervisor hypervisor_inspect(int proc, int32_t pid, bool likely);
