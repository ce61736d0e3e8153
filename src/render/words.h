/* Threads and CPUs as sentences name them. Text from a trace is made printable. */
#pragma once

#include "src/rules/evidence.h"

/* "backup (190)". */
void words_add_task(GString *out, const struct named_thread *thread);
/* "container 3f4e5d6c7b8a", "backup.service" or "cgroup /batch". It has to be known. */
void words_add_cgroup(GString *out, const struct named_cgroup *cgroup);
/* "backup (190) in backup.service", or "web vCPU 0". */
void words_add_thread(GString *out, const struct named_thread *thread);
/* The same after "real-time task", if that is how it came to hold a CPU. */
void words_add_holder(GString *out, const struct named_thread *thread);
/* "the quota of /web (30 ms in each 100 ms)". */
void words_add_quota(GString *out, const struct named_quota *quota);
/* "CPUs 1, 2". */
void words_add_cpus(GString *out, const struct cpu_set *cpus);
