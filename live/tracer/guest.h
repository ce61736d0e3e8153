/*
 * What /proc says about this machine's guests. Use it only for a session that traces this
 * machine: in any other, the same numbers belong to other processes.
 */
#ifndef LIVE_TRACER_GUEST_H
#define LIVE_TRACER_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether a trace's boot id is this machine's. */
bool guest_host_is_local(const uint8_t boot_id[16]);

/*
 * The name that QEMU or Firecracker was given, for g_free(), or NULL if it is unknown.
 *
 * Reading a command line takes the process's memory-map lock, which a starved or swapping guest
 * can hold for long. So another thread reads it, and this waits 50 ms at most. An answer that
 * comes later is kept for the next call, which does not wait. Call it from one thread only.
 */
char *guest_name_of(int32_t pid);

/* The same from a command line: `size` bytes of arguments, each ended by a zero byte. */
char *guest_name_parse(const char *command_line, size_t size);

/* The process that a thread belongs to, or ID_UNKNOWN if it is gone. Takes no such lock. */
int32_t guest_pid_of_thread(int32_t tid);

#endif
