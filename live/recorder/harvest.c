#include "live/recorder/harvest.h"

#include "live/ctf/merge.h"
#include "live/recorder/decode.h"

#include <linux/bpf.h>

/* A record so far ahead is none, and would hold up its ring for ever. */
#define FUTURE_LIMIT_NS (3600 * NS_PER_S)
#define RUN_SIZE 64

struct ring_lane {
	struct lane lane;
	const struct harvest *harvest;
	struct ring ring;
	int32_t cpu;
	struct event mark; /* comes before its next records, unless it is an EVENT_TIME */
	struct event events[RUN_SIZE + 2];
};

/* Events that come from no ring. */
struct queue {
	GArray *events;
	GString *text;
};

struct queue_lane {
	struct lane lane;
	const struct harvest *harvest;
	struct queue waiting, merging;
};

struct harvest {
	const struct cpu_rings *cpus;
	size_t cpu_count;
	uint64_t *lost; /* by CPU: what has been reported */
	int64_t clock_offset;
	int64_t horizon; /* everything before it is in the rings */
	int64_t lost_until;

	struct merge merge;
	bool dry;
	struct ring_lane *ring_lanes; /* RINGS_PER_CPU for each CPU, then the dump's */
	struct queue_lane queue_lane;
	GBytes *dump;
	uint64_t dump_size, dump_position;
};

static size_t ring_lane_count(const struct harvest *harvest)
{
	return harvest->cpu_count * RINGS_PER_CPU + 1;
}

/* Ends the lane's run with its promise, and the one more event that the merge may read. */
static enum lane_state end_run(struct lane *lane, struct event *events, size_t count,
			       int64_t promise)
{
	events[count] = events[count + 1] = (struct event){ .time = promise, .kind = EVENT_TIME };
	lane->head = events;
	return count ? LANE_MOVED : LANE_STARVED;
}

static inline bool frame_is_busy(const uint8_t *frame)
{
	return __atomic_load_n((const uint32_t *) frame, __ATOMIC_ACQUIRE) & BPF_RINGBUF_BUSY_BIT;
}

/* NULL if there is none there yet. */
static inline const struct record_head *record_at(const struct ring *ring, uint64_t position,
						  uint64_t head)
{
	const uint8_t *at = ring->data + (position & ring->mask);

	if (position + sizeof(struct record_head) > head || (ring->framed && frame_is_busy(at)))
		return NULL;
	return (const struct record_head *) (at + (ring->framed ? BPF_RINGBUF_HDR_SZ : 0));
}

/* With its frame. 0 if it is no record. */
static inline uint64_t space_of(const struct ring *ring, const struct record_head *record)
{
	const uint64_t size = record_size(record);

	return size && ring->framed ? size + BPF_RINGBUF_HDR_SZ : size;
}

static struct event loss_on(const struct ring_lane *self, enum loss_cause cause, uint64_t count,
			    int64_t until)
{
	return (struct event){ self->lane.head->time, self->cpu, EVENT_LOSS,
			       .loss = { until + self->harvest->clock_offset, count, cause,
					 false } };
}

/* A state that was read before events were lost may have changed among them. */
static bool is_outdated(const struct ring_lane *self, const struct record_head *record)
{
	return (record->kind == RECORD_STATE || record->kind == RECORD_STACK) &&
	       (int64_t) record->time <= self->harvest->lost_until;
}

/*
 * The hot loop: decodes the switches and wake-ups from `position` on, and returns their size.
 * Its one bound keeps it short of the ring's head, the ring's end and the run's end. `frame` is
 * the size of what precedes each record, and is best a constant.
 */
static inline __attribute__((always_inline)) uint64_t take_streak(const struct ring_lane *self,
								  uint64_t position, uint64_t head,
								  size_t frame, struct event **next)
{
	const uint64_t horizon = (uint64_t) self->harvest->horizon;
	const int64_t offset = self->harvest->clock_offset;
	const int32_t cpu = self->cpu;
	struct event *out = *next;

	if (head - position < frame + COMMON_RECORD_SIZE_LIMIT)
		return 0;

	const uint64_t start = position & self->ring.mask;
	const uint64_t whole = head - position - (frame + COMMON_RECORD_SIZE_LIMIT) + 1;
	const uint64_t room =
		(uint64_t) (self->events + RUN_SIZE - out) * sizeof(struct task_record);
	const uint8_t *first = self->ring.data + start, *at = first;
	const uint8_t *end = first + MIN(MIN(whole, room), self->ring.mask + 1 - start);

	for (; at < end && !(frame && frame_is_busy(at)); out++) {
		const struct record_head *record = (const struct record_head *) (at + frame);
		const size_t size =
			record->time < horizon ? record_decode_common(record, cpu, offset, out) : 0;

		if (!size)
			break;
		at += frame + size;
	}
	*next = out;
	return (uint64_t) (at - first);
}

static inline __attribute__((always_inline)) enum lane_state refill(struct ring_lane *self,
								    bool is_dump)
{
	const struct ring ring = self->ring;
	const int64_t horizon = self->harvest->horizon, offset = self->harvest->clock_offset;
	const uint64_t head = ring.head ? __atomic_load_n(ring.head, __ATOMIC_ACQUIRE) : 0;
	uint64_t position = ring.head ? *ring.tail : 0;
	struct event *out = self->events;
	int64_t promise = horizon;

	g_string_truncate(self->lane.run.text, 0);
	if (self->mark.kind != EVENT_TIME) {
		*out++ = self->mark;
		self->mark.kind = EVENT_TIME;
	}
	for (const struct record_head *record; (record = record_at(&ring, position, head));) {
		const uint64_t streak =
			is_dump || !record_is_common(record) ? 0
			: ring.framed ? take_streak(self, position, head, BPF_RINGBUF_HDR_SZ, &out)
				      : take_streak(self, position, head, 0, &out);

		position += streak;
		if (streak)
			continue;

		const uint64_t space = space_of(&ring, record);

		if (!space || space > head - position ||
		    record->time > (uint64_t) (horizon + FUTURE_LIMIT_NS)) {
			self->mark = loss_on(self, LOSS_DAMAGE, 0, horizon + HARVEST_SETTLING_NS);
			position = head;
			break;
		}
		if ((int64_t) record->time >= horizon || out == self->events + RUN_SIZE) {
			promise = MIN(horizon, (int64_t) record->time);
			break;
		}
		if (!is_dump || !is_outdated(self, record))
			record_decode(record, self->cpu, offset, out++, self->lane.run.text);
		position += space;
	}
	if (ring.head && position != *ring.tail)
		__atomic_store_n(ring.tail, position, __ATOMIC_RELEASE);
	return end_run(&self->lane, self->events, (size_t) (out - self->events), promise + offset);
}

static enum lane_state refill_ring(struct lane *lane)
{
	return refill((struct ring_lane *) lane, false);
}

static enum lane_state refill_dump(struct lane *lane)
{
	return refill((struct ring_lane *) lane, true);
}

static enum lane_state refill_queue(struct lane *lane)
{
	struct queue_lane *self = (struct queue_lane *) lane;
	const struct queue spent = self->merging;
	const guint count = self->waiting.events->len;

	self->merging = self->waiting;
	self->waiting = spent;
	g_array_set_size(spent.events, 0);
	g_string_truncate(spent.text, 0);
	lane->run.text = self->merging.text;
	g_array_set_size(self->merging.events, count + 2);
	return end_run(lane, (struct event *) (void *) self->merging.events->data, count,
		       self->harvest->horizon + self->harvest->clock_offset);
}

static void skip_before(const struct ring *ring, int64_t start)
{
	const uint64_t head = __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
	uint64_t position = *ring->tail;
	const struct record_head *record;

	while ((record = record_at(ring, position, head)) && (int64_t) record->time < start &&
	       space_of(ring, record))
		position += space_of(ring, record);
	__atomic_store_n(ring->tail, position, __ATOMIC_RELEASE);
}

static void open_ring_lanes(struct harvest *harvest)
{
	const int64_t start = harvest->horizon + harvest->clock_offset;

	harvest->ring_lanes = g_new0(struct ring_lane, ring_lane_count(harvest));
	for (size_t i = 0; i < ring_lane_count(harvest); i++) {
		struct ring_lane *self = &harvest->ring_lanes[i];
		const size_t cpu = i / RINGS_PER_CPU;

		self->harvest = harvest;
		self->lane.run.text = g_string_new(NULL);
		end_run(&self->lane, self->events, 0, start);
		/* A stack has to be on some CPU, and a dump's is on none in particular. */
		if (cpu == harvest->cpu_count) {
			self->lane.refill = refill_dump;
			continue;
		}
		self->lane.refill = refill_ring;
		self->cpu = (int32_t) cpu;
		self->ring = harvest->cpus[cpu].rings[i % RINGS_PER_CPU];
		if (self->ring.head)
			skip_before(&self->ring, harvest->horizon);
		if (i % RINGS_PER_CPU)
			self->mark = (struct event){ start, self->cpu, .kind = EVENT_STREAM_BEGIN };
		harvest->lost[cpu] = __atomic_load_n(harvest->cpus[cpu].lost, __ATOMIC_RELAXED);
	}
}

static struct queue queue_new(void)
{
	return (struct queue){ g_array_new(FALSE, FALSE, sizeof(struct event)),
			       g_string_new(NULL) };
}

static void queue_free(struct queue queue)
{
	g_array_unref(queue.events);
	g_string_free(queue.text, TRUE);
}

struct harvest *harvest_new(const struct cpu_rings *cpus, size_t cpu_count, int64_t start,
			    int64_t clock_offset)
{
	struct harvest *harvest = g_new0(struct harvest, 1);
	g_autoptr(GPtrArray) lanes = g_ptr_array_new();

	harvest->cpus = cpus;
	harvest->cpu_count = cpu_count;
	harvest->lost = g_new0(uint64_t, cpu_count);
	harvest->clock_offset = clock_offset;
	harvest->horizon = start;
	harvest->dry = true;
	open_ring_lanes(harvest);
	harvest->queue_lane = (struct queue_lane){
		{ .refill = refill_queue }, harvest, queue_new(), queue_new()
	};
	refill_queue(&harvest->queue_lane.lane);
	for (size_t i = 0; i < ring_lane_count(harvest); i++)
		g_ptr_array_add(lanes, &harvest->ring_lanes[i].lane);
	g_ptr_array_add(lanes, &harvest->queue_lane.lane);
	merge_set_lanes(&harvest->merge, (struct lane *const *) lanes->pdata, lanes->len);
	return harvest;
}

void harvest_free(struct harvest *harvest)
{
	if (!harvest)
		return;
	for (size_t i = 0; i < ring_lane_count(harvest); i++)
		g_string_free(harvest->ring_lanes[i].lane.run.text, TRUE);
	queue_free(harvest->queue_lane.waiting);
	queue_free(harvest->queue_lane.merging);
	merge_clear(&harvest->merge);
	g_bytes_unref(harvest->dump);
	g_free(harvest->ring_lanes);
	g_free(harvest->lost);
	g_free(harvest);
}

static double fill_of(const struct ring *ring)
{
	return ring->head ? (double) (__atomic_load_n(ring->head, __ATOMIC_RELAXED) - *ring->tail) /
				    (double) (ring->mask + 1)
			  : 0;
}

/* The count does not say when records were lost, only that it was since it was last read. */
static void check_loss(struct harvest *harvest, size_t cpu, int64_t now)
{
	const uint64_t lost = __atomic_load_n(harvest->cpus[cpu].lost, __ATOMIC_RELAXED);
	struct ring_lane *first = &harvest->ring_lanes[cpu * RINGS_PER_CPU];

	if (lost == harvest->lost[cpu])
		return;
	harvest->lost_until = now + HARVEST_SETTLING_NS;
	first->mark = loss_on(first, LOSS_EVENTS, lost - harvest->lost[cpu], harvest->lost_until);
	harvest->lost[cpu] = lost;
}

double harvest_advance(struct harvest *harvest, int64_t now)
{
	double fullest = 0;

	harvest->horizon = MAX(harvest->horizon, now - HARVEST_SETTLING_NS);
	harvest->dry = false;
	for (size_t cpu = 0; cpu < harvest->cpu_count; cpu++) {
		check_loss(harvest, cpu, now);
		for (size_t i = 0; i < RINGS_PER_CPU; i++) {
			const double fill = fill_of(&harvest->cpus[cpu].rings[i]);

			fullest = MAX(fullest, fill);
		}
	}
	return fullest;
}

bool harvest_next(struct harvest *harvest, struct event_batch *batch)
{
	if (harvest->dry)
		return false;
	harvest->dry = merge_run(&harvest->merge) != MERGE_MORE;
	if (!merge_take(&harvest->merge, batch))
		*batch = (struct event_batch){ 0 };
	return true;
}

int64_t harvest_lost_until(const struct harvest *harvest)
{
	return harvest->lost_until;
}

void harvest_add_dump(struct harvest *harvest, GBytes *records)
{
	gsize size;
	const uint8_t *data = g_bytes_get_data(records, &size);

	g_bytes_unref(harvest->dump);
	harvest->dump = g_bytes_ref(records);
	harvest->dump_size = size;
	harvest->dump_position = 0;
	harvest->ring_lanes[ring_lane_count(harvest) - 1].ring =
		(struct ring){ &harvest->dump_size, &harvest->dump_position, data, UINT64_MAX,
			       false };
}

bool harvest_add_events(struct harvest *harvest, const struct event_batch *batch, int64_t now)
{
	const struct queue *queue = &harvest->queue_lane.waiting;

	if (queue->events->len + batch->count > HARVEST_QUEUE_LIMIT)
		return false;
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		const uint8_t text_offset = event_traits[event.kind].text_offset;
		struct event_text *span = (struct event_text *) ((char *) &event + text_offset);

		event.time = now + harvest->clock_offset;
		if (text_offset && span->length) {
			const char *text = event_text_of(batch, *span);

			span->offset = (uint32_t) queue->text->len;
			g_string_append_len(queue->text, text, span->length);
		}
		g_array_append_val(queue->events, event);
	}
	return true;
}
