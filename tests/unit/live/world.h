/* A live session against a simulated relay, on a simulated clock. */
#pragma once

#include "live/relay/viewing.h"
#include "tests/unit/live/synthetic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TIMER (100 * NS_PER_MS)
#define CPUS 2
#define DOMAINS 2

struct fake_packet {
	GByteArray *bytes;
	uint64_t file, offset;
};

/* Each busy stream sends a packet of one event or more on every tick; each idle one a beacon. */
struct fake_stream {
	enum {
		BUSY,
		IDLE,
		SILENT
	} mode;
	GQueue packets;
	GQueue served; /* only the last one's file can be read */
	bool file_is_open;
	uint64_t file_length;
	unsigned extra_events; /* in each packet, at most */
	unsigned sent_events;
	uint64_t sequence, beacon;
	uint32_t discarded;
	int64_t shift; /* added to its times */
	uint32_t event_id;
	bool held;     /* its packets are kept from the viewer */
	bool absent;   /* attaching does not announce it */
	bool unopened; /* it is new, and only attaching can: the relay looks in the wrong folder */
	bool hung_up;
	bool withholds; /* it was closed with packets unread */
};

struct world {
	struct viewing *viewing;
	GQueue requests;
	struct fake_stream streams[DOMAINS * CPUS];
	GString *metadata;
	GString *other_metadata; /* the second domain's, if it differs */
	size_t metadata_sent[DOMAINS];
	bool closed, detached[DOMAINS], told_of_streams;
	int64_t round_trip;
	uint64_t file_packets; /* in each file of a stream's ring */
	GRand *dice;
	unsigned errors; /* that requests for new streams are yet to get */
	int64_t now, next_tick, wake;

	int64_t time; /* delivered, in cycles */
	int64_t worst_delay;
	int64_t lost_until; /* likewise */
	unsigned leaps;	    /* of time, that no loss had covered */
	unsigned events[DOMAINS * CPUS], polls, fetches, refusals, descriptions;
	unsigned detachments, warnings;
	int64_t caught_up_at;
	int64_t sighted; /* in cycles */
	uint64_t disowned;
	struct boot_id other_boot;
	unsigned kinds[EVENT_KIND_COUNT];
	uint64_t trace_events;
	GArray *losses;
};

void tick(struct world *world);
/* A new connection has every stream from its oldest packet, whatever seek it asks for. */
void reconnect(struct world *world);
/* The host goes on while the viewer does nothing. */
void stay_away_for(struct world *world, int64_t duration);
/* The relay's ring keeps only so many packets of each stream. */
void overwrite(struct world *world, guint kept);
void run_for(struct world *world, int64_t duration);
void attach(struct world *world, uint64_t domain);
/* One domain that has been busy for two seconds. */
int set_up(void **state);
int tear_down(void **state);
const struct event *loss_at(const struct world *world, guint index);
uint64_t packets_lost(const struct world *world, int32_t cpu);

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
