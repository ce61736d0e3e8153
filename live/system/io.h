/* Blocking output, for threads and children that may wait. */
#ifndef LIVE_SYSTEM_IO_H
#define LIVE_SYSTEM_IO_H

#include <stddef.h>

/* Returns 0 or an errno. It waits for as long as it takes, even on a non-blocking descriptor. */
int io_write_all(int fd, const void *data, size_t size);

#endif
