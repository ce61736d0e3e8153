#include "live/ctf/stream.h"
#include "live/ctf/write/encoder.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PRODUCT_UUID "3b1f6a52-7c0e-4d19-9a64-52e8c1d07f33"
#define CLOCK_OFFSET INT64_C(1700000000000000000)
#define FIRST_CYCLES 1000
#define CPU 3
#define ROUNDS 200

struct fixture {
	struct schema schema;
	struct trace *trace;
	GRand *random;
};

static struct fixture *fixture_new(bool has_cpus)
{
	const struct trace_origin origin = { { 1 },
					     { { 2 } },
					     "h\"v\\\n",
					     "night",
					     .clock_offset = CLOCK_OFFSET,
					     .product_uuid = PRODUCT_UUID };
	struct fixture *self = g_new(struct fixture, 1);
	struct failure failure;

	schema_init(&self->schema, ~(event_set) 0, has_cpus);
	self->trace = trace_new(&(struct call_events){ "", "", "" });
	self->random = g_rand_new_with_seed(11);

	g_autoptr(GBytes) text = schema_declare(&self->schema, &origin);

	assert_int_equal(trace_add_metadata(self->trace, g_bytes_get_data(text, NULL),
					    g_bytes_get_size(text), &failure),
			 METADATA_OK);
	assert_memory_equal(&self->trace->info.boot, &origin.boot, sizeof(origin.boot));
	assert_string_equal(self->trace->metadata.host, origin.host);
	assert_non_null(
		strstr(g_bytes_get_data(text, NULL), "\tproduct_uuid = \"" PRODUCT_UUID "\";\n"));
	return self;
}

static int set_up(void **state)
{
	*state = fixture_new(true);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *self = *state;

	trace_free(self->trace);
	g_rand_free(self->random);
	g_free(self);
	return 0;
}

/* Writes a packet of one event, and reads it back into `stream`. Returns that event. */
static const struct event *round_trip(const struct fixture *self, const struct event *event,
				      const char *text, struct stream *stream)
{
	const struct written_class *class = schema_class_of(&self->schema, event);
	const uint64_t cycles = (uint64_t) (event->time - CLOCK_OFFSET);
	struct encoder encoder = { FIRST_CYCLES, ID_UNKNOWN };
	uint8_t bytes[ENCODED_HEADER_SIZE + ENCODED_EVENT_LIMIT] = { 0 };
	struct packet packet;

	assert_non_null(class);

	const size_t size =
		(size_t) (encoder_put_event(&encoder, bytes + ENCODED_HEADER_SIZE, class,
					    &(struct event_batch){ .text = text }, event, cycles) -
			  bytes);

	assert_true(size <= sizeof(bytes));
	encoder_put_header(
		bytes, &(struct packet_header){ self->trace->info.uuid,
						class->stream == WRITTEN_ON_CPU ? CPU : ID_UNKNOWN,
						FIRST_CYCLES, cycles, size, .size = size });
	assert_true(packet_parse(self->trace, bytes, size, &packet));
	stream_init(stream, self->trace, "", NULL);
	assert_true(stream_open_packet(stream, &packet, NULL));
	stream->had_event = true; /* or its first would be decoded twice */
	stream_begin_run(stream);
	stream_decode(stream, &(struct window){ bytes + ENCODED_HEADER_SIZE, ENCODED_HEADER_SIZE,
						size - ENCODED_HEADER_SIZE });
	assert_false(stream->in_packet || stream->damaged);
	assert_int_equal(stream->lane.run.count, 1);
	return stream->lane.run.events;
}

static void fill_text(GRand *random, const struct wanted_field *field, void *target, GString *text)
{
	const int32_t limit =
		field->store == STORE_COMM ? (int32_t) sizeof(struct comm) : BINDING_TEXT_LIMIT;
	const int32_t length = g_rand_boolean(random) ? limit : g_rand_int_range(random, 0, 12);

	g_string_truncate(text, 0);
	for (int32_t i = 0; i < length; i++)
		g_string_append_c(text,
				  (char) g_rand_int_range(random, field->store < STORE_BYTES, 256));
	if (field->store == STORE_COMM)
		memcpy(target, text->str, text->len);
	else
		*(struct event_text *) target = (struct event_text){ 0, (uint32_t) length };
}

/* Gives the field any value that it can have. Returns its size in the event. */
static size_t fill(GRand *random, const struct wanted_field *field, struct event *event,
		   GString *text)
{
	static const uint8_t reasons[] = { SWITCH_RUNNABLE, SWITCH_BLOCKED, SWITCH_UNINTERRUPTIBLE,
					   SWITCH_EXITED };
	const uint32_t words[] = { g_rand_int(random), g_rand_int(random) };
	uint8_t *target = (uint8_t *) event + field->offset;
	g_autoptr(GString) comm = g_string_new(NULL);

	switch (field->store) {
	case STORE_32:
		memcpy(target, words, 4);
		return 4;
	case STORE_64:
		memcpy(target, words, 8);
		return 8;
	case STORE_COMM:
		fill_text(random, field, target, comm);
		return sizeof(struct comm);
	case STORE_TEXT:
	case STORE_BYTES:
	case STORE_FRAMES:
		fill_text(random, field, target, text);
		return sizeof(struct event_text);
	case STORE_STATE:
		*target = reasons[words[0] % sizeof(reasons)];
		return 1;
	default:
		*target = (uint8_t) (words[0] % (field->store == STORE_FLAG ? 2 : 142));
		return 1;
	}
}

static void check_kind(const struct fixture *self, enum event_kind kind)
{
	const struct wanted_field *fields = binding_fields_of(kind);
	const bool is_vector = kind == EVENT_VECTOR_ENTRY || kind == EVENT_VECTOR_EXIT;
	g_autoptr(GString) text = g_string_new(NULL);
	struct event event = { CLOCK_OFFSET + FIRST_CYCLES, CPU, kind, .channel = 0 };
	size_t sizes[BINDING_FIELD_LIMIT] = { 0 };
	struct stream stream;

	/* Now within the reach of a short header, and now beyond it. */
	event.time += g_rand_int_range(self->random, 0, 2 << SHORT_TIME_BITS);
	if (is_vector)
		event.interrupt.vector =
			(enum interrupt_vector) g_rand_int_range(self->random, 0, VECTOR_COUNT);
	for (size_t i = 0; fields[i].name; i++)
		sizes[i] = fill(self->random, &fields[i], &event, text);
	if (kind == EVENT_EXIT || kind == EVENT_FREE)
		event.task.target_cpu = ID_UNKNOWN;

	const struct event *read = round_trip(self, &event, text->str, &stream);

	assert_int_equal(read->kind, kind);
	assert_int_equal(read->time, event.time);
	assert_int_equal(read->cpu,
			 event_traits[kind].domain == DOMAIN_KERNEL || kind == EVENT_THREAD_STATE
				 ? CPU
				 : ID_UNKNOWN);
	if (is_vector)
		assert_int_equal(read->interrupt.vector, event.interrupt.vector);
	for (size_t i = 0; fields[i].name; i++)
		assert_memory_equal((const char *) read + fields[i].offset,
				    (const char *) &event + fields[i].offset, sizes[i]);
	assert_true(g_string_equal(stream.lane.run.text, text));
	stream_clear(&stream);
}

static void every_kind_comes_back_as_it_was(void **state)
{
	const struct fixture *self = *state;
	const event_set kinds = event_kinds_in(DOMAIN_KERNEL) | event_kinds_in(DOMAIN_HOST);

	assert_int_equal(self->trace->info.event_kinds, kinds);
	assert_true(trace_is_kernel(&self->trace->info));
	for (enum event_kind kind = 0; kind != EVENT_KIND_COUNT; kind++)
		for (int round = 0; kinds & EVENT_BIT(kind) && round < ROUNDS; round++)
			check_kind(self, kind);
}

static void a_trace_without_cpus_is_an_inventory(void **state)
{
	struct fixture *self = fixture_new(false);

	(void) state;
	assert_int_equal(self->trace->info.event_kinds, event_kinds_in(DOMAIN_HOST));
	assert_true(self->trace->info.inventory);
	assert_false(self->trace->info.user_space);
	check_kind(self, EVENT_GUEST);
	tear_down((void **) &self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(every_kind_comes_back_as_it_was, set_up, tear_down),
		cmocka_unit_test(a_trace_without_cpus_is_an_inventory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
