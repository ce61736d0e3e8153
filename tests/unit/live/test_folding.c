/* Which wakings the decoder folds into their wake-ups. */
#include "live/ctf/decoder.h"
#include "tests/unit/live/synthetic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TASK_EVENT(name, id)                                     \
	"event { name = " #name "; id = " #id "; stream_id = 0;" \
	" fields := struct { char _comm[16]; u32 _tid; u32 _prio; u32 _target_cpu; }; };\n"
#define DECLARATIONS \
	TASK_EVENT(sched_waking, 0) TASK_EVENT(sched_wakeup, 1) TASK_EVENT(sched_wakeup_new, 2)
#define CAPACITY 8

enum {
	WAKING,
	WAKEUP,
	WAKEUP_NEW
};

struct written {
	uint32_t id;
	uint64_t time;
	uint32_t tid;
};

struct reading {
	struct trace *trace;
	struct event events[CAPACITY];
	struct run run;
};

static int set_up(void **state)
{
	g_autoptr(GString) metadata = synthetic_metadata(DECLARATIONS);
	struct reading *self = *state = g_new0(struct reading, 1);
	struct failure failure;

	self->trace = trace_new(&(struct call_events){ 0 });
	self->trace->folds_wakings = true;
	self->run = (struct run){ self->events, .capacity = CAPACITY, .text = g_string_new(NULL) };
	return trace_add_metadata(self->trace, (const uint8_t *) metadata->str, metadata->len,
				  &failure) != METADATA_OK;
}

static int tear_down(void **state)
{
	struct reading *self = *state;

	trace_free(self->trace);
	g_string_free(self->run.text, TRUE);
	g_free(self);
	return 0;
}

/* Decodes a packet of three, whose last `withheld` bytes come late. Returns how many it gave. */
static size_t decode(struct reading *self, const struct written events[3], size_t withheld)
{
	g_autoptr(GByteArray) bytes = synthetic_packet(0, 0, 0, NS_PER_S);
	struct decoder decoder;
	struct packet packet;

	for (uint32_t i = 0; i < 3; i++) {
		const uint32_t fields[] = {
			[4] = GUINT32_TO_LE(events[i].tid), [6] = GUINT32_TO_LE(i)
		};

		synthetic_add_event(bytes, events[i].id, events[i].time, fields, sizeof(fields));
	}

	g_autofree uint8_t *early = g_memdup2(bytes->data, bytes->len - withheld);

	self->run.count = self->run.unused = 0;
	assert_true(packet_parse(self->trace, bytes->data, bytes->len, &packet));
	decoder_start(&decoder, self->trace, &packet);
	decoder_run(&decoder, &(struct window){ early, 0, bytes->len - withheld }, &self->run);
	assert_int_equal(
		decoder_run(&decoder, &(struct window){ bytes->data, 0, bytes->len }, &self->run),
		DECODE_PACKET_END);
	assert_int_equal(self->run.count + self->run.unused, 3);
	return self->run.count;
}

static const struct written pair[] = { { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKEUP, 13, 7 } };

static void a_wakeup_stands_for_the_waking_just_before_it(void **state)
{
	struct reading *self = *state;

	assert_int_equal(decode(self, pair, 0), 2);
	assert_int_equal(self->events[0].task.waking_lead, 0);
	assert_int_equal(self->events[1].kind, EVENT_WAKEUP);
	assert_int_equal(self->events[1].time, SYNTHETIC_EPOCH + 13);
	assert_int_equal(self->events[1].task.tid, 7);
	assert_int_equal(self->events[1].task.target_cpu, 2);
	assert_int_equal(self->events[1].task.waking_lead, 3);
}

static void any_other_waking_stays(void **state)
{
	static const struct written cases[][3] = {
		{ { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKEUP, 13, 8 } },
		{ { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKING, 13, 7 } },
		{ { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKEUP_NEW, 13, 7 } },
		{ { WAKEUP, 5, 4 }, { WAKEUP, 10, 7 }, { WAKEUP, 13, 7 } },
		{ { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKEUP, 10, 7 } },
		{ { WAKEUP, 5, 4 }, { WAKING, 10, 7 }, { WAKEUP, 10 + NS_PER_MS, 7 } },
		{ { WAKING, 10, 7 }, { WAKEUP, 13, 7 }, { WAKEUP, 15, 4 } },
	};
	struct reading *self = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_int_equal(decode(self, cases[i], 0), 3);
		for (size_t each = 0; each < 3; each++) {
			assert_int_equal(self->events[each].time - SYNTHETIC_EPOCH,
					 cases[i][each].time);
			assert_int_equal(self->events[each].task.waking_lead, 0);
		}
	}
}

static void a_wakeup_that_has_not_all_come_is_not_read(void **state)
{
	for (size_t withheld = 1; withheld <= 32; withheld++)
		assert_int_equal(decode(*state, pair, withheld), 3);
}

static void none_is_folded_unasked_or_where_channels_repeat(void **state)
{
	struct reading *self = *state;

	self->trace->info.repeats = true;
	assert_int_equal(decode(self, pair, 0), 3);
	self->trace->info.repeats = self->trace->folds_wakings = false;
	assert_int_equal(decode(self, pair, 0), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_wakeup_stands_for_the_waking_just_before_it,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(any_other_waking_stays, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_wakeup_that_has_not_all_come_is_not_read, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(none_is_folded_unasked_or_where_channels_repeat,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
