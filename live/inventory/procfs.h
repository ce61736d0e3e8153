/*
 * The kernel's small files, under a folder that is open. Paths are printf() formats. Whatever is
 * read may have gone a moment before, so no failure is an error.
 */
#pragma once

#include "providers/event.h"

#include <glib.h>

#define PROCFS_PATH(first) G_GNUC_PRINTF(first, (first) + 1)

/* The start of a file or a link's target, ended by a zero byte. */
struct page {
	char text[4096];
};

bool procfs_read(int folder, struct page *page, const char *path, ...) PROCFS_PATH(3);
bool procfs_read_link(int folder, struct page *page, const char *path, ...) PROCFS_PATH(3);
bool procfs_has(int folder, const char *path, ...) PROCFS_PATH(2);
/* The int32_t that name a folder's entries, or that are a file's lines. Unref the array. */
GArray *procfs_list(int folder, const char *path, ...) PROCFS_PATH(2);
GArray *procfs_read_list(int folder, const char *path, ...) PROCFS_PATH(2);

/* What follows `key` on the line that begins with it, without blanks; or NULL. */
const char *page_find(const struct page *page, const char *key);
/* The same as a number, which is 0 if there is no such line. */
uint64_t page_number(const struct page *page, const char *key);

struct task_stat {
	struct comm comm;
	bool ended; /* it is a zombie */
	bool in_kernel;
	biased_priority priority;
	uint64_t threads;
	uint64_t started, guest_time; /* in clock ticks */
};

/* Of one thread, or of the whole process if `tid` is ID_UNKNOWN. */
bool procfs_read_stat(int proc, int32_t pid, int32_t tid, struct task_stat *stat);
