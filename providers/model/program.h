/*
 * What the inventory says of a process, from a fork or an exec until the next exec. Like a cgroup,
 * it is listed while it is told of, and lasts for as long as anything holds a reference.
 */
#pragma once

#include "providers/model/cgroup.h"

#define PROGRAM_LIMIT 262144

struct program {
	int32_t pid;
	char *executable;      /* an interned GRefString, or NULL */
	bool is_told;	       /* that is the inventory's word, and not an exec's or a fork's */
	char *outdated;	       /* what the inventory said before the exec; likewise */
	struct cgroup *cgroup; /* or NULL */
	bool is_guest;	       /* the next three have been read */
	char *guest_name;
	uint64_t uuid_high, uuid_low;

	int64_t told_at;
	GList link;	    /* in programs.listed if `data` is set */
	GHashTable *by_pid; /* the table that it is in, until another takes its pid */
};

struct programs {
	GHashTable *by_pid;
	GQueue listed;	  /* by when they were last told of */
	uint64_t evicted; /* at the limit */
};

void programs_init(struct programs *programs);
void programs_release(struct programs *programs);

/* The newest of that pid, or NULL. */
struct program *programs_find(const struct programs *programs, int32_t pid);
/* Both return a reference: to a new one that takes the pid over, and to one found or added. */
struct program *programs_add(struct programs *programs, int32_t pid);
struct program *programs_get(struct programs *programs, int32_t pid);
/* The inventory has told of it. */
struct program *programs_list(struct programs *programs, int32_t pid, int64_t now);
/* Those that were last told of before `time` are taken to be gone. */
void programs_expire(struct programs *programs, int64_t time);

/* `path` is NULL if it is not known. */
void program_set_executable(struct program *program, const char *path);

/* Both accept NULL. */
struct program *program_ref(const struct program *program);
void program_unref(struct program *program);
