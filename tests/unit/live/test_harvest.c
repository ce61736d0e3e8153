/* The harvest over a ring so small that it often wraps, with each record checked as an event. */
#include "live/recorder/decode.h"
#include "live/recorder/harvest.h"

#include <linux/bpf.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RING_SIZE 8192
#define CLOCK_OFFSET INT64_C(1700000000000000000)
#define STEP_NS 1000
#define ROUNDS 500

struct bench {
	_Alignas(8) uint8_t data[RING_SIZE + BPF_RINGBUF_HDR_SZ + RECORD_SIZE_LIMIT];
	uint64_t head, tail, lost;
	size_t frame;
	struct cpu_rings cpu;
	struct harvest *harvest;
	GRand *random;
	int64_t now;
	GQueue expected; /* struct event */
	size_t losses;
};

static int open_bench(void **state, bool framed)
{
	struct bench *self = *state = g_new0(struct bench, 1);

	self->frame = framed ? BPF_RINGBUF_HDR_SZ : 0;
	self->cpu.lost = &self->lost;
	self->cpu.rings[0] =
		(struct ring){ &self->head, &self->tail, self->data, RING_SIZE - 1, framed };
	self->random = g_rand_new_with_seed(1);
	self->now = NS_PER_S;
	self->harvest = harvest_new(&self->cpu, 1, self->now, CLOCK_OFFSET);
	return 0;
}

static int open_plain(void **state)
{
	return open_bench(state, false);
}

static int open_framed(void **state)
{
	return open_bench(state, true);
}

static int close_bench(void **state)
{
	struct bench *self = *state;

	harvest_free(self->harvest);
	g_queue_clear_full(&self->expected, g_free);
	g_rand_free(self->random);
	g_free(self);
	return 0;
}

/* Writes a record of random contents, and returns its frame. */
static uint32_t *put(struct bench *self, enum record_kind kind)
{
	uint32_t *words = (uint32_t *) (void *) (self->data + self->head % RING_SIZE);
	struct record_head *record = (void *) (words + self->frame / sizeof(*words));
	const size_t size = record_size(&(struct record_head){ .kind = (uint8_t) kind });
	struct event *event = g_new(struct event, 1);

	for (size_t i = 0; i < (self->frame + size) / sizeof(*words); i++)
		words[i] = g_rand_int(self->random) & ~BPF_RINGBUF_BUSY_BIT;
	record->time = (uint64_t) (self->now += STEP_NS);
	record->kind = (uint8_t) kind;
	self->head += self->frame + size;
	record_decode(record, 0, CLOCK_OFFSET, event, NULL);
	g_queue_push_tail(&self->expected, event);
	return words;
}

#define END_OF(member) (offsetof(struct event, member) + sizeof(((struct event *) NULL)->member))

static void check(struct bench *self, const struct event *event)
{
	g_autofree struct event *expected = g_queue_pop_head(&self->expected);
	const size_t end = event->kind == EVENT_SWITCH ? END_OF(sched_switch.next_priority)
						       : END_OF(task.state);

	assert_non_null(expected);
	assert_memory_equal(event, expected, END_OF(channel));
	assert_memory_equal(&event->task, &expected->task, end - offsetof(struct event, task));
}

/* Takes all that was written, but for that many of the newest records. */
static void take(struct bench *self, int64_t too_new)
{
	harvest_advance(self->harvest, self->now - too_new * STEP_NS + 1 + HARVEST_SETTLING_NS);
	for (struct event_batch batch; harvest_next(self->harvest, &batch);)
		for (size_t i = 0; i < batch.count; i++)
			if (event_is_counted(&batch.events[i]))
				check(self, &batch.events[i]);
			else
				self->losses += batch.events[i].kind == EVENT_LOSS;
}

static void streaks_give_what_single_records_do(void **state)
{
	static const enum record_kind common[] = { RECORD_SWITCH, RECORD_WAKING, RECORD_WAKEUP };
	struct bench *self = *state;

	for (int round = 0; round < ROUNDS; round++) {
		const int32_t count = g_rand_int_range(self->random, 4, 120), too_new = round % 4;

		for (int32_t i = 0; i < count; i++)
			put(self, g_rand_int_range(self->random, 0, 50)
					  ? common[g_rand_int(self->random) % G_N_ELEMENTS(common)]
					  : RECORD_SOFTIRQ_EXIT);
		take(self, too_new);
		assert_int_equal(self->expected.length, too_new);
	}
	assert_int_equal(self->losses, 0);
}

static void a_streak_waits_at_a_record_that_is_being_written(void **state)
{
	struct bench *self = *state;

	put(self, RECORD_SWITCH);

	const uint64_t position = self->head;

	*put(self, RECORD_WAKEUP) |= BPF_RINGBUF_BUSY_BIT;
	put(self, RECORD_SWITCH);
	take(self, 0);
	assert_int_equal(self->expected.length, 2);
	assert_int_equal(self->tail, position);
}

static void a_streak_ends_in_a_loss_at_a_record_that_is_cut_short(void **state)
{
	struct bench *self = *state;

	for (int i = 0; i < 3; i++)
		put(self, RECORD_SWITCH);
	self->head -= sizeof(uint64_t);
	take(self, 0);
	assert_int_equal(self->expected.length, 1);
	assert_int_equal(self->losses, 1);
	assert_int_equal(self->tail, self->head);
}

#define bench_test(function, open) cmocka_unit_test_setup_teardown(function, open, close_bench)

int main(void)
{
	const struct CMUnitTest tests[] = {
		bench_test(streaks_give_what_single_records_do, open_plain),
		bench_test(streaks_give_what_single_records_do, open_framed),
		bench_test(a_streak_waits_at_a_record_that_is_being_written, open_framed),
		bench_test(a_streak_ends_in_a_loss_at_a_record_that_is_cut_short, open_plain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
