/*
 * The folder that belongs to one session name. Its lock says that a living schedwatch holds the
 * name, and a private relay writes inside it.
 */
#pragma once

#include "live/system/failure.h"

/* For g_free(). */
char *workspace_path(const char *session);

/*
 * Makes the folder and locks it. Returns the lock, a descriptor that children may share, or -1
 * with `*held` telling whether another process has it.
 */
int workspace_lock(const char *path, bool *held, struct failure *failure);

/* The folder for a private relay's traces, for g_free(). */
char *workspace_relay_path(const char *path);

/* Deletes what the private relay wrote for `session`. */
void workspace_remove_traces(const char *path, const char *session);

/* A note, which outlasts a crash, that a session is being made and may not bear our mark yet. */
void workspace_set_creating(const char *path, bool creating);
bool workspace_is_creating(const char *path);

/* Deletes the folder, unless it holds that note. Call it with the lock held. */
void workspace_remove(const char *path);
