/* Child processes that cannot outlive this one. */
#pragma once

#include "live/system/failure.h"

#include <sys/types.h>

/* As argv[0]: run this program again. Its main() picks the child's job from argv[1]. */
#define CHILD_SELF "/proc/self/exe"

struct child_spec {
	const char *const *argv;   /* argv[0] is looked up in PATH */
	char *const *environment;  /* NULL to inherit */
	int input, output, errors; /* become descriptors 0, 1 and 2; -1 for /dev/null */
	int death_signal;	   /* what the child gets when this process dies; 0 for SIGKILL */
};

/*
 * Starts a child in a process group of its own, with default signal handling and no other
 * descriptors. Returns its pid, or -1 if it could not be executed. Call it from the main thread.
 * libev's default loop reaps every child; use an ev_child to learn how one ended.
 */
pid_t child_spawn(const struct child_spec *spec, struct failure *failure);

/* Words for a wait status, such as "exited with status 3". */
void child_describe_status(int status, char *text, size_t size);
