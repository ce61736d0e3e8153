/*
 * The input is a relay's replies, as records: a command, a delay in tenths of a second, a
 * little-endian 16-bit length, and that many bytes, which are padded with zeroes as needed. Each
 * request gets the next record of its command. When they run out the relay closes the session,
 * which must then end. An input of odd length makes the relay a distant one. The input is also
 * read as a list of sessions, in both layouts.
 */
#include "live/relay/viewing.h"
#include "tests/fuzz/check.h"

#define RECORD_HEADER 4
#define REPLY_LIMIT 65536
#define STEP_LIMIT 1000000

struct relay {
	const uint8_t *cursors[VIEWER_DETACH + 1], *end;
	GQueue requests;
	int64_t now;
};

static void queue_request(void *context, const struct viewer_request *request)
{
	struct relay *relay = context;
	uint8_t bytes[VIEWER_REQUEST_SIZE];

	viewer_encode(request, bytes);
	g_queue_push_tail(&relay->requests, g_memdup2(request, sizeof(*request)));
}

static const uint8_t *next_record(struct relay *relay, enum viewer_command command, size_t *length)
{
	const uint8_t **cursor = &relay->cursors[command];

	while (relay->end - *cursor >= RECORD_HEADER) {
		const uint8_t *record = *cursor;

		*length = MIN((size_t) (record[2] | record[3] << 8),
			      (size_t) (relay->end - record - RECORD_HEADER));
		*cursor += RECORD_HEADER + *length;
		if (record[0] == command) {
			relay->now += record[1] * (NS_PER_S / 10);
			return record + RECORD_HEADER;
		}
	}
	return NULL;
}

/* False if the connection would have been dropped. */
static bool answer(struct relay *relay, struct viewing *viewing,
		   const struct viewer_request *request)
{
	struct viewer_reply reply = { .status = INDEX_HANG_UP };
	size_t length;
	const uint8_t *record = next_record(relay, request->command, &length);
	g_autoptr(GBytes) kept = NULL;

	for (size_t size = 0, needed = 1; record && needed > size;) {
		uint8_t *bytes = memcpy(g_malloc0(needed), record, MIN(needed, length));

		size = needed;
		g_bytes_unref(kept);
		kept = g_bytes_new_take(bytes, size);
		needed = viewer_parse(request, bytes, size, &reply);
		if (!needed || needed > REPLY_LIMIT)
			return false;
	}
	viewing_take_reply(viewing, request, &reply, relay->now);
	return true;
}

static void run(struct relay *relay, struct viewing *viewing)
{
	for (size_t steps = 0; !viewing->over; steps++) {
		g_autofree struct viewer_request *request = g_queue_pop_head(&relay->requests);

		g_assert(steps < STEP_LIMIT);
		if (request && !answer(relay, viewing, request))
			return;

		const int64_t wake = viewing_step(viewing, relay->now);

		if (!relay->requests.length && !viewing->over) {
			g_assert(wake != INT64_MAX);
			relay->now = MAX(relay->now, wake);
		}
	}
}

static void parse_as_listing(const uint8_t *data, size_t size, uint32_t minor)
{
	const struct viewer_request request = { VIEWER_LIST, .minor = minor };
	struct viewer_reply reply;
	const size_t needed = viewer_parse(&request, data, size, &reply);

	if (!needed || needed > size)
		return;

	g_autofree struct relay_session *sessions = g_new(struct relay_session, reply.count);

	viewer_sessions(&reply, sessions);
	for (size_t i = 0; i < reply.count; i++)
		g_assert(strlen(sessions[i].host) < HOST_NAME_SIZE &&
			 strlen(sessions[i].name) < SESSION_NAME_SIZE);
}

static void ignore(void *context)
{
	(void) context;
}

static void check_description(void *context, const struct trace_info *trace)
{
	(void) context;
	g_assert(memchr(trace->channel, 0, sizeof(trace->channel)));
}

static void check_note(void *context, bool warning, const char *message)
{
	(void) context, (void) warning;
	g_assert(*message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct relay relay = { .end = data + size, .now = NS_PER_S };
	int64_t newest = 0;
	const struct source_sink sink = { ignore, check_description, check_batch,
					  ignore, check_note,	     .context = &newest };
	struct viewing *viewing = viewing_new("fuzz", &fuzz_calls, &sink, queue_request, &relay);

	for (size_t i = 0; i < G_N_ELEMENTS(relay.cursors); i++)
		relay.cursors[i] = data;
	viewing_set_distance(viewing, size % 2 ? NS_PER_S / 4 : 0);
	for (uint64_t id = 1; id <= 2; id++)
		viewing_attach(viewing, &(struct relay_session){ id, .live_timer_us = 100000 },
			       false);
	run(&relay, viewing);
	g_queue_clear_full(&relay.requests, g_free);
	viewing_free(viewing);
	parse_as_listing(data, size, RELAY_CTF_2_MINOR - 1);
	parse_as_listing(data, size, RELAY_CTF_2_MINOR);
	return 0;
}
