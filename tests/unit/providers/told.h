/* The inventory's events, for a script. */
#pragma once

#include "tests/unit/providers/script.h"

/* `quota_ms` is of each 100 ms, or 0. */
void tell_cgroup(struct host *host, int64_t ms, uint64_t id, const char *path, uint64_t quota_ms);
void tell_throttling(struct host *host, int64_t ms, uint64_t id, int64_t total_ms);
void tell_process(struct host *host, int64_t ms, int32_t pid, const char *executable,
		  uint64_t cgroup);
/* `uuid` is its last digits, or 0. */
void tell_guest(struct host *host, int64_t ms, int32_t pid, const char *name, uint64_t uuid);
/* `vcpu` is its index, or ID_UNKNOWN for any other thread. */
void tell_thread(struct host *host, int64_t ms, int32_t tid, int32_t pid, uint64_t cgroup,
		 int32_t vcpu);
