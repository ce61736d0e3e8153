/*
 * What /proc says about this machine's guests. Use it only for a session that traces this
 * machine: in any other, the same numbers belong to other processes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether a trace's boot id is this machine's. */
bool guest_host_is_local(const uint8_t boot_id[16]);

/*
 * The name that QEMU or Firecracker was given, for g_free(). NULL if it is unknown, or if `tid` is
 * no thread of that process: in a container, or after an exit, the numbers are not those of /proc.
 *
 * This takes the process's memory-map lock, which a starved or swapping guest can hold for long.
 */
char *guest_name_read(int32_t pid, int32_t tid);
/* The same from a command line: `size` bytes of arguments, each ended by a zero byte. */
char *guest_name_parse(const char *command_line, size_t size);
