/* Blocking output, for threads and children that may wait. */
#pragma once

#include <stddef.h>

/* Returns 0 or an errno. It waits for as long as it takes, even on a non-blocking descriptor. */
int io_write_all(int fd, const void *data, size_t size);
