/*
 * Takes the inventory into the model: whose program each thread runs and in which cgroup, and what
 * guests are called. Forks and execs fill in for the processes that end before they are read.
 */
#pragma once

#include "providers/provider.h"

struct facts {
	struct model *model;
	int64_t told_at; /* when the inventory last spoke; 0 if the trace has shown none */
	bool version_1;	 /* its cgroups are of that version, and the recorder's are not */
};

extern const struct provider facts_provider;

void facts_init(struct facts *facts, struct model *model);

/* Whether a vCPU's guest is about to be named, as just after it or the watcher has started. */
bool facts_await_guest(const struct facts *facts, const struct thread *vcpu, int64_t found_at);
