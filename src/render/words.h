/* Threads and CPUs as sentences name them. Text from a trace is made printable. */
#pragma once

#include "src/rules/evidence.h"

/* "backup (190)". */
void words_add_task(GString *out, const struct named_thread *thread);
/* The same, or "web vCPU 0". */
void words_add_thread(GString *out, const struct named_thread *thread);
/* "CPUs 1, 2". */
void words_add_cpus(GString *out, const struct cpu_set *cpus);
