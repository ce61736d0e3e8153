/*
 * The folder that belongs to one session name. Its lock says that a living schedwatch holds the
 * name, and a private relay writes inside it, or else in its counterpart in memory.
 */
#pragma once

#include "live/system/failure.h"

#include <stdint.h>

/* For g_free(). */
char *workspace_path(const char *session);

/*
 * Makes the folder and locks it. Returns the lock, a descriptor that children may share, or -1
 * with `*held` telling whether another process has it.
 */
int workspace_lock(const char *path, bool *held, struct failure *failure);

/*
 * The folder for a private relay's traces, for g_free(). `in_memory`, it is under /run or
 * $XDG_RUNTIME_DIR, unless this user has no such place.
 */
char *workspace_relay_path(const char *path, bool in_memory);

/* How many bytes a relay may take in memory; 0 if it would not be there. */
uint64_t workspace_memory_limit(void);

/* Deletes all that a private relay has written, wherever that was. */
void workspace_remove_relay(const char *path);

/* Deletes what the private relay wrote for `session` in its folder. */
void workspace_remove_traces(const char *relay_path, const char *session);

/* A note, which outlasts a crash, that a session is being made and may not bear our mark yet. */
void workspace_set_creating(const char *path, bool creating);
bool workspace_is_creating(const char *path);

/* Deletes the folder, unless it holds that note. Call it with the lock held. */
void workspace_remove(const char *path);
