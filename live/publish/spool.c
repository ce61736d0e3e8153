#include "live/publish/spool.h"

/* A round is cut, and a shipment is full, at this many bytes. */
#define ROUND_SIZE ((size_t) 1 << 20)
/* What keeping a parcel or a round takes beside its own bytes. */
#define OVERHEAD 32

/* One stream. */
struct outlet {
	struct spooled_stream stream;
	uint32_t index;
	struct encoder encoder;
	struct parcel *open; /* has room for a whole packet */
	uint64_t loss_until; /* 0 unless a loss is under way */

	/* Events that were dropped here and are yet to be told of, and since when. */
	uint64_t owed, owed_since;
};

/* The parcels between two cuts. They are dropped together, so that time can move on over them. */
struct round {
	uint64_t begin, end;
	GPtrArray *parcels;
	guint stream_count;
	size_t size;
};

struct spool {
	struct spool_options options;
	GPtrArray *outlets;	/* the host's first, then in the order of their first events */
	struct outlet **by_cpu; /* NULL where there has been none */
	uint64_t now;
	struct round *open; /* NULL until there has been a time */
	GQueue rounds;
	size_t size; /* of those */
	uint64_t dropped;
};

static struct round *round_new(uint64_t begin)
{
	struct round *round = g_new(struct round, 1);

	*round = (struct round){ begin, begin, g_ptr_array_new_with_free_func(g_free), 0,
				 sizeof(*round) + OVERHEAD };
	return round;
}

static void round_free(void *pointer)
{
	struct round *round = pointer;

	g_clear_pointer(&round->parcels, g_ptr_array_unref);
	g_free(round);
}

static void outlet_free(void *pointer)
{
	struct outlet *outlet = pointer;

	g_free(outlet->open);
	g_free(outlet);
}

static void begin_parcel(struct outlet *outlet, uint64_t begin)
{
	*outlet->open = (struct parcel){ .stream = outlet->index, .begin = begin };
	outlet->encoder.clock = begin;
}

static struct outlet *add_outlet(struct spool *spool, int32_t cpu)
{
	struct outlet *outlet = g_new(struct outlet, 1);

	*outlet = (struct outlet){
		.stream = { cpu, spool->open->begin },
		.index = spool->outlets->len,
		.encoder.running = ID_UNKNOWN,
		.open = g_malloc(sizeof(struct parcel) + spool->options.packet_limit),
	};
	begin_parcel(outlet, outlet->stream.began);
	g_ptr_array_add(spool->outlets, outlet);
	return outlet;
}

/* NULL if there can be no such CPU. */
static struct outlet *outlet_of(struct spool *spool, int32_t cpu)
{
	if ((uint32_t) cpu >= spool->options.cpu_count)
		return NULL;
	if (!spool->by_cpu[cpu])
		spool->by_cpu[cpu] = add_outlet(spool, cpu);
	return spool->by_cpu[cpu];
}

/* A loss is told by the packets that it falls in, so one that goes on leaves a share to the next.
 */
static void seal(struct spool *spool, struct outlet *outlet, uint64_t end)
{
	struct parcel *parcel = outlet->open;
	const size_t size = sizeof(*parcel) + parcel->size;
	const bool losing = outlet->loss_until > end;

	parcel->end = end;
	parcel->lost -= losing && parcel->lost > 1;
	if (parcel->size || parcel->lost) {
		g_ptr_array_add(spool->open->parcels, g_memdup2(parcel, size));
		spool->open->size += size + OVERHEAD;
	}
	begin_parcel(outlet, end);
	parcel->lost = losing;
	if (!losing)
		outlet->loss_until = 0;
}

static inline void end_past_loss(struct spool *spool, struct outlet *outlet)
{
	if (outlet->loss_until && outlet->loss_until < spool->now)
		seal(spool, outlet, outlet->loss_until);
}

static uint64_t cycles_of(const struct spool *spool, int64_t time)
{
	return (uint64_t) MAX(time - spool->options.clock_offset, 1);
}

static void lose(struct spool *spool, struct outlet *outlet, uint64_t count, uint64_t until)
{
	end_past_loss(spool, outlet);
	if (!outlet->loss_until)
		seal(spool, outlet, spool->now);
	outlet->open->lost += MAX(count, 1);
	outlet->loss_until = MAX(outlet->loss_until, MAX(until, spool->now));
	outlet->encoder.running = ID_UNKNOWN;
}

static void write_loss(struct spool *spool, const struct event *event)
{
	const uint64_t count = event->loss.cause == LOSS_EVENTS ? event->loss.count : 0;
	const uint64_t until = cycles_of(spool, event->loss.until);
	struct outlet *outlet = outlet_of(spool, event->cpu);

	if (outlet)
		lose(spool, outlet, count, until);
	for (guint i = 1; event->cpu == ID_UNKNOWN && i < spool->outlets->len; i++)
		lose(spool, spool->outlets->pdata[i], (count + i - 1) / (spool->outlets->len - 1),
		     until);
}

static void write_event(struct spool *spool, const struct written_class *class,
			const struct event_batch *batch, const struct event *event)
{
	const int32_t cpu =
		event->kind == EVENT_THREAD_STATE ? MAX(event->task.target_cpu, 0) : event->cpu;
	struct outlet *outlet =
		class->stream == WRITTEN_ON_CPU ? outlet_of(spool, cpu) : spool->outlets->pdata[0];

	if (!outlet) {
		spool->dropped++;
		return;
	}

	struct parcel *parcel = outlet->open;

	end_past_loss(spool, outlet);
	if (ENCODED_HEADER_SIZE + parcel->size + ENCODED_EVENT_LIMIT > spool->options.packet_limit)
		seal(spool, outlet, spool->now);

	const uint8_t *end = encoder_put_event(&outlet->encoder, parcel->bytes + parcel->size,
					       class, batch, event, spool->now);

	parcel->size = (uint32_t) (end - parcel->bytes);
	parcel->events++;
}

void spool_write(struct spool *spool, const struct event_batch *batch)
{
	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		const struct written_class *class = schema_class_of(spool->options.schema, event);

		spool->now = MAX(spool->now, cycles_of(spool, event->time));
		if (!spool->open) {
			spool->open = round_new(spool->now);
			add_outlet(spool, ID_UNKNOWN);
		}
		if (class)
			write_event(spool, class, batch, event);
		else if (event->kind == EVENT_LOSS && !event->loss.user_space)
			write_loss(spool, event);
		else if (event->kind == EVENT_STREAM_BEGIN)
			outlet_of(spool, event->cpu);
		if (spool->open->size >= ROUND_SIZE)
			spool_cut(spool);
	}
}

/* What is dropped is always older than what is kept. */
static void owe(struct spool *spool, const GPtrArray *parcels)
{
	for (guint i = 0; i < parcels->len; i++) {
		const struct parcel *parcel = parcels->pdata[i];
		struct outlet *outlet = spool->outlets->pdata[parcel->stream];

		outlet->owed_since =
			outlet->owed ? MIN(outlet->owed_since, parcel->begin) : parcel->begin;
		outlet->owed += parcel->events + parcel->lost;
		spool->dropped += parcel->events;
	}
}

static struct round *pop_round(struct spool *spool)
{
	struct round *round = g_queue_pop_head(&spool->rounds);

	spool->size -= round->size;
	return round;
}

void spool_cut(struct spool *spool)
{
	struct round *round = spool->open, *last = g_queue_peek_tail(&spool->rounds);

	if (!round)
		return;
	for (guint i = 0; i < spool->outlets->len; i++) {
		end_past_loss(spool, spool->outlets->pdata[i]);
		seal(spool, spool->outlets->pdata[i], spool->now);
	}
	spool->open = round_new(spool->now);
	if (last && !round->parcels->len) {
		round_free(round);
		round = last;
	} else {
		g_queue_push_tail(&spool->rounds, round);
		spool->size += round->size;
	}
	round->end = spool->now;
	round->stream_count = spool->outlets->len;
	while (spool->size > spool->options.memory_limit && spool->rounds.length > 1) {
		round = pop_round(spool);
		owe(spool, round->parcels);
		round_free(round);
	}
}

/* Each stream's debt becomes an empty packet that lasts until the shipment's own begin. */
static void add_debts(const struct spool *spool, struct shipment *shipment)
{
	const uint64_t end = shipment->begin;

	for (guint i = 0; i < spool->outlets->len; i++) {
		struct outlet *outlet = spool->outlets->pdata[i];
		const struct parcel debt = { i, 0, outlet->owed_since, end, 0, outlet->owed };

		if (!outlet->owed)
			continue;
		g_ptr_array_add(shipment->parcels, g_memdup2(&debt, sizeof(debt)));
		shipment->begin = MIN(shipment->begin, debt.begin);
		shipment->follows_drop = true;
		outlet->owed = 0;
	}
}

struct shipment *spool_take(struct spool *spool)
{
	const struct round *first = g_queue_peek_head(&spool->rounds);

	if (!first)
		return NULL;

	struct shipment *shipment = g_new(struct shipment, 1);

	*shipment = (struct shipment){
		.begin = first->begin,
		.parcels = g_ptr_array_new_with_free_func(g_free),
		.streams = g_array_new(FALSE, FALSE, sizeof(struct spooled_stream)),
	};
	add_debts(spool, shipment);
	for (size_t size = 0; spool->rounds.length && size < ROUND_SIZE;) {
		struct round *round = pop_round(spool);

		for (guint i = shipment->streams->len; i < round->stream_count; i++)
			g_array_append_val(shipment->streams,
					   ((struct outlet *) spool->outlets->pdata[i])->stream);
		g_ptr_array_extend_and_steal(shipment->parcels, g_steal_pointer(&round->parcels));
		shipment->end = round->end;
		size += round->size;
		round_free(round);
	}
	return shipment;
}

void spool_write_off(struct spool *spool, struct shipment *shipment)
{
	owe(spool, shipment->parcels);
	shipment_free(shipment);
}

uint64_t spool_dropped(const struct spool *spool)
{
	return spool->dropped;
}

void shipment_free(struct shipment *shipment)
{
	if (!shipment)
		return;
	g_ptr_array_unref(shipment->parcels);
	g_array_unref(shipment->streams);
	g_free(shipment);
}

struct spool *spool_new(const struct spool_options *options)
{
	struct spool *spool = g_new0(struct spool, 1);

	spool->options = *options;
	spool->outlets = g_ptr_array_new_with_free_func(outlet_free);
	spool->by_cpu = g_new0(struct outlet *, options->cpu_count);
	return spool;
}

void spool_free(struct spool *spool)
{
	g_queue_clear_full(&spool->rounds, round_free);
	g_clear_pointer(&spool->open, round_free);
	g_ptr_array_unref(spool->outlets);
	g_free(spool->by_cpu);
	g_free(spool);
}
