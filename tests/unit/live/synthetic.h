/* Makes small CTF traces in LTTng's layout. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The clock's zero, in ns since the epoch. */
#define SYNTHETIC_EPOCH INT64_C(1700000000000000000)

/* Declares sched_process_exit with id 0 and a 32-bit tid as its only field. */
#define SYNTHETIC_EXIT_EVENT                                            \
	"event { name = \"sched_process_exit\"; id = 0; stream_id = 0;" \
	" fields := struct { u32 _tid; }; };\n"

/* Types u8 to u64 and char, a kernel trace, and stream 0 with compact headers; then `more`. */
GString *synthetic_metadata(const char *more);

/* Times are in cycles. */
GByteArray *synthetic_packet(uint32_t cpu, uint64_t sequence, uint64_t begin, uint64_t end);
/* Uses the short header if `id` fits it, so `time` must then be within 2^27 of the last. */
void synthetic_add_event(GByteArray *packet, uint32_t id, uint64_t time, const void *payload,
			 size_t size);
void synthetic_set_discarded(GByteArray *packet, uint32_t count);
