/* Replies of expected and unexpected sizes, through a socket, in pieces of any size. */
#include "live/relay/viewer/inbox.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#define INDEX_SIZE 64
#define INDEX_STATUS_AT 56
#define PACKET_REFUSED 3

struct exchange {
	struct viewer_request request;
	size_t data_at, count; /* in the bytes of all replies */
};

struct wire {
	int ends[2];
	struct inbox *inbox;
	GByteArray *bytes; /* of all replies */
	GArray *exchanges;
	guint answered;
};

static int open_wire(void **state)
{
	struct wire *wire = g_new0(struct wire, 1);

	*state = wire;
	wire->inbox = inbox_new();
	wire->bytes = g_byte_array_new();
	wire->exchanges = g_array_new(FALSE, FALSE, sizeof(struct exchange));
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, wire->ends);
}

static int close_wire(void **state)
{
	struct wire *wire = *state;

	inbox_free(wire->inbox);
	g_byte_array_unref(wire->bytes);
	g_array_unref(wire->exchanges);
	close(wire->ends[0]);
	close(wire->ends[1]);
	g_free(wire);
	return 0;
}

static void put_32(GByteArray *bytes, size_t value)
{
	const uint32_t word = GUINT32_TO_BE((uint32_t) value);

	g_byte_array_append(bytes, (const guint8 *) &word, sizeof(word));
}

/* Asks for `length` bytes, and prepares a reply with `count`. An index has its id as its offset. */
static void ask(struct wire *wire, enum viewer_command command, uint32_t length, size_t count)
{
	struct exchange exchange = { { command, wire->exchanges->len, .length = length },
				     .count = count };

	if (command == VIEWER_NEXT_INDEX) {
		for (size_t at = 0; at < INDEX_SIZE; at += 4)
			put_32(wire->bytes, at == 4 ? exchange.request.id : at == INDEX_STATUS_AT);
	} else if (command == VIEWER_GET_PACKET) {
		put_32(wire->bytes, count ? VIEWER_OK : PACKET_REFUSED);
		put_32(wire->bytes, count);
		put_32(wire->bytes, 0);
	} else {
		put_32(wire->bytes, 0);
		put_32(wire->bytes, count);
		put_32(wire->bytes, count ? VIEWER_OK : METADATA_NOTHING_NEW);
	}
	exchange.data_at = wire->bytes->len;
	for (size_t i = 0; i < count; i++)
		g_byte_array_append(wire->bytes, &(guint8){ (guint8) (wire->bytes->len % 251) }, 1);
	g_array_append_val(wire->exchanges, exchange);
	inbox_expect(wire->inbox, &exchange.request);
}

static void ask_at_random(struct wire *wire, GRand *random)
{
	const int32_t roll = g_rand_int_range(random, 0, 10);
	const uint32_t size =
		(uint32_t) g_rand_int_range(random, 1, g_rand_boolean(random) ? 100 : 3000);

	if (roll < 4)
		ask(wire, VIEWER_NEXT_INDEX, 0, 0);
	else if (roll < 8)
		ask(wire, VIEWER_GET_PACKET, size, roll < 6 ? size : roll == 6 ? size / 2 : 0);
	else
		ask(wire, VIEWER_GET_METADATA, 0, roll == 8 ? size : 0);
}

static void check_reply(struct wire *wire, const struct viewer_request *request,
			const struct viewer_reply *reply)
{
	const struct exchange *exchange =
		&g_array_index(wire->exchanges, struct exchange, wire->answered++);

	assert_int_equal(request->id, exchange->request.id);
	assert_int_equal(reply->count, exchange->count);
	assert_memory_equal(reply->data, wire->bytes->data + exchange->data_at, reply->count);
	if (request->command == VIEWER_NEXT_INDEX)
		assert_int_equal(reply->index.offset, request->id);
}

/* Sends some of the bytes, and takes all that can be taken. */
static enum inbox_status pass(struct wire *wire, size_t from, size_t length)
{
	enum inbox_status status = INBOX_WAITING;
	struct viewer_request request;
	struct viewer_reply reply;
	bool filled = true;

	assert_int_equal(write(wire->ends[1], wire->bytes->data + from, length), length);
	while (status == INBOX_WAITING && filled &&
	       inbox_read(wire->inbox, wire->ends[0], &filled) > 0)
		while ((status = inbox_take(wire->inbox, &request, &reply)) == INBOX_REPLY)
			check_reply(wire, &request, &reply);
	return status;
}

static void every_reply_arrives_whole_and_in_order(void **state)
{
	struct wire *wire = *state;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t sent = 0;

	for (int round = 0; round < 3000 || sent < wire->bytes->len; round++) {
		const int32_t most = (int32_t[]){ 3, 200, 30000 }[round / 100 % 3];

		for (int more = round % 500 ? g_rand_int_range(random, 0, 3) : 400;
		     round < 3000 && more; more--)
			ask_at_random(wire, random);

		const size_t wanted = (size_t) g_rand_int_range(random, 1, most);
		const size_t length = MIN(wanted, wire->bytes->len - sent);

		assert_int_equal(pass(wire, sent, length), INBOX_WAITING);
		sent += length;
		assert_int_equal(inbox_count(wire->inbox), wire->exchanges->len - wire->answered);
	}
	assert_int_equal(wire->answered, wire->exchanges->len);
	assert_int_equal(inbox_lacking(wire->inbox), 0);
}

static void a_packet_outlasts_its_reply(void **state)
{
	struct wire *wire = *state;
	struct viewer_request request;
	struct viewer_reply packet, index;
	bool filled;

	ask(wire, VIEWER_GET_PACKET, 1000, 1000);
	ask(wire, VIEWER_NEXT_INDEX, 0, 0);
	assert_int_equal(inbox_lacking(wire->inbox), wire->bytes->len);
	assert_int_equal(write(wire->ends[1], wire->bytes->data, wire->bytes->len),
			 wire->bytes->len);
	assert_int_equal(inbox_read(wire->inbox, wire->ends[0], &filled), wire->bytes->len);
	assert_int_equal(inbox_take(wire->inbox, &request, &packet), INBOX_REPLY);
	g_byte_array_ref(packet.buffer);
	assert_int_equal(inbox_take(wire->inbox, &request, &index), INBOX_REPLY);
	request.id = 0;
	request.command = VIEWER_GET_PACKET;
	check_reply(wire, &request, &packet);
	g_byte_array_unref(packet.buffer);
}

static void assert_nonsense_after(struct wire *wire, guint replies)
{
	assert_int_equal(pass(wire, 0, wire->bytes->len), INBOX_NONSENSE);
	assert_int_equal(wire->answered, replies);
}

static void a_byte_after_the_last_reply_is_nonsense(void **state)
{
	struct wire *wire = *state;

	ask(wire, VIEWER_NEXT_INDEX, 0, 0);
	put_32(wire->bytes, 0);
	assert_nonsense_after(wire, 1);
}

static void so_is_one_after_a_refusal(void **state)
{
	struct wire *wire = *state;

	ask(wire, VIEWER_GET_PACKET, 1000, 0);
	put_32(wire->bytes, 0);
	assert_nonsense_after(wire, 1);
}

static void so_is_more_of_a_packet_than_was_asked_for(void **state)
{
	struct wire *wire = *state;

	ask(wire, VIEWER_GET_PACKET, 1000, 1001);
	assert_nonsense_after(wire, 0);
}

#define ON_A_WIRE(test) cmocka_unit_test_setup_teardown(test, open_wire, close_wire)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_A_WIRE(every_reply_arrives_whole_and_in_order),
		ON_A_WIRE(a_packet_outlasts_its_reply),
		ON_A_WIRE(a_byte_after_the_last_reply_is_nonsense),
		ON_A_WIRE(so_is_one_after_a_refusal),
		ON_A_WIRE(so_is_more_of_a_packet_than_was_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
