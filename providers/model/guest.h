/*
 * A guest is a process with vCPUs. It is present until its last vCPU has gone, and then lasts for
 * as long as anything holds a reference: a thread in the history, or an alert that blames it.
 */
#pragma once

#include "providers/model/thread.h"

#define UUID_TEXT_SIZE 37

struct guest {
	int32_t pid;
	uint64_t serial; /* rises with each guest of this host */
	char *name; /* as its host knows it, for g_free(); NULL until that has been found out */
	char uuid[UUID_TEXT_SIZE];	       /* likewise empty */
	char label[sizeof("pid--2147483648")]; /* what it goes by without either */
	GPtrArray *vcpus;		       /* struct thread: those that it has now */
	GList link;
};

/* What the thread that holds a CPU is to one that waits for it. */
enum culprit_kind {
	CULPRIT_UNKNOWN, /* the CPU's running thread was not known */
	CULPRIT_HOST_TASK,
	CULPRIT_OTHER_VM,
	CULPRIT_SAME_VM,
	CULPRIT_IDLE_CPU,
	CULPRIT_KIND_COUNT,
};

struct guests {
	GQueue present; /* oldest first */
	GHashTable *by_pid;
	uint64_t serials;
};

void guests_init(struct guests *guests);
/* Every vCPU has to have left. */
void guests_release(struct guests *guests);
/* The present guest that is this process, or NULL. */
struct guest *guests_find(const struct guests *guests, int32_t pid);

/* The thread is a vCPU from now on, of its process's guest. Call it again if `pid` changes. */
void guests_join(struct guests *guests, struct thread *thread);
/* It was a vCPU until `now`. */
void guests_leave(struct guests *guests, struct thread *thread, int64_t now);
/* It turns out never to have been one, or is about to be forgotten. */
void guests_disown(struct guests *guests, struct thread *thread);

/* One that has only a pid and its label, and holds nothing. */
struct guest guest_of_pid(int32_t pid);
/* An empty name and a UUID of 0 stand for none. */
void guest_identify(struct guest *guest, const char *name, uint64_t uuid_high, uint64_t uuid_low);

/* Both accept NULL, and are safe on any thread. */
struct guest *guest_ref(struct guest *guest);
void guest_unref(struct guest *guest);

/* ID_UNKNOWN for NULL, which stands for the guest of a vCPU whose process is not known. */
static inline int32_t guest_pid(const struct guest *guest)
{
	return guest ? guest->pid : ID_UNKNOWN;
}

/* NULL if it has none that is known, and for NULL. */
static inline const char *guest_uuid(const struct guest *guest)
{
	return guest && guest->uuid[0] ? guest->uuid : NULL;
}

/* A thread that has turned out to be a vCPU was one from its birth. */
static inline bool thread_was_vcpu(const struct thread *thread, int64_t time)
{
	return thread->vcpu_until && time <= thread->vcpu_until;
}

static inline bool thread_is_vcpu(const struct thread *thread)
{
	return thread->vcpu_until == INT64_MAX;
}
