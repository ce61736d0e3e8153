/* What a hypervisor's command line says of its guest. Nothing else of the line is kept. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Nameless and without a UUID when zeroed. */
struct nameplate {
	char name[256];
	uint64_t uuid_high, uuid_low;
};

/* Whether a trace's boot id is this machine's: in any other, the pids are other processes'. */
bool nameplate_host_is_local(const uint8_t boot_id[16]);

/*
 * Reads it under `proc`. False if `tid` is no thread of that process: in a container, or after an
 * exit, the numbers are not those of /proc.
 *
 * This takes the process's memory-map lock, which a starved or swapping guest can hold for long.
 */
bool nameplate_read(const char *proc, int32_t pid, int32_t tid, struct nameplate *nameplate);
/* From a command line: `size` bytes of arguments, each ended by a zero byte. */
struct nameplate nameplate_parse(const char *command_line, size_t size);
