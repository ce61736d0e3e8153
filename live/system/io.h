/* Work on files that blocks. */
#pragma once

#include <stddef.h>

/* Returns 0 or an errno. It waits for as long as it takes, even on a non-blocking descriptor. */
int io_write_all(int fd, const void *data, size_t size);

/* Deletes as much as it can of `path` and what is in it. Follows no link. */
void tree_remove(const char *path);
