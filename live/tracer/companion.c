#include "live/tracer/companion.h"

#include "live/inventory/inventory.h"
#include "live/system/clock.h"

/* Beyond this, the date has been set since the clock's offset was measured. */
#define OFFSET_TOLERANCE_NS (20 * NS_PER_MS)

struct companion {
	struct ev_loop *loop;
	struct publisher_options options;
	struct companion_sink sink;
	struct publisher *publisher;
	struct inventory *inventory; /* NULL until it has started */
	ev_timer beat;
	bool settled;
	bool failing; /* and that has been said */
};

static int64_t measure_offset(void)
{
	return clock_wall_ns() - clock_monotonic_ns();
}

static int64_t trace_time(const struct companion *self)
{
	return clock_monotonic_ns() + self->options.clock_offset;
}

static void settle(struct companion *self)
{
	if (!self->settled)
		self->sink.settled(self->sink.context);
	self->settled = true;
}

static void on_ready(void *context, const char *host)
{
	struct companion *self = context;

	(void) host;
	self->failing = false;
	companion_repeat(self);
	settle(self);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct companion *self = context;
	g_autofree char *line = g_strconcat("the inventory of guests: ", message, NULL);

	self->sink.noted(self->sink.context, warning, line);
}

static void on_failed(void *context, const struct failure *failure)
{
	struct companion *self = context;

	if (!self->failing)
		on_noted(self, true, failure->message);
	self->failing = true;
	settle(self);
}

static void on_forgot(void *context)
{
	companion_repeat(context);
}

static void open_publisher(struct companion *self)
{
	const struct publisher_sink sink = { on_ready, on_failed, on_noted, on_forgot, self };

	publisher_drop(self->publisher);
	self->options.clock_offset = measure_offset();
	self->publisher = publisher_open(self->loop, &self->options, &sink);
}

static void on_inventory(void *context, const struct event_batch *batch)
{
	const struct companion *self = context;
	g_autofree struct event *events = g_memdup2(batch->events, batch->count * sizeof(*events));
	const int64_t now = trace_time(self);

	for (size_t i = 0; i < batch->count; i++)
		events[i].time = now;
	publisher_hold(self->publisher,
		       &(struct event_batch){ events, batch->count, batch->text, batch->count });
}

static void on_warning(void *context, const char *message)
{
	const struct companion *self = context;

	self->sink.noted(self->sink.context, true, message);
}

static void on_beat(struct ev_loop *loop, ev_timer *timer, int events)
{
	const struct companion *self = timer->data;
	const struct event time = { .time = trace_time(self), .cpu = ID_UNKNOWN };

	(void) loop, (void) events;
	publisher_write(self->publisher, &(struct event_batch){ &time, 1, "", 0 });
}

struct companion *companion_open(struct ev_loop *loop, const struct publisher_options *destination,
				 const struct companion_sink *sink)
{
	struct companion *self = g_new(struct companion, 1);

	*self = (struct companion){ loop, *destination, .sink = *sink };
	self->options.event_kinds = INVENTORY_KINDS;
	self->options.cpu_count = 0;
	ev_timer_init(&self->beat, on_beat, 0, destination->live_timer_us / 1e6);
	self->beat.data = self;
	open_publisher(self);
	return self;
}

void companion_start(struct companion *companion)
{
	const struct inventory_sink sink = { on_inventory, on_warning, companion };
	struct failure failure;

	if (!companion || ev_is_active(&companion->beat))
		return;
	/* LTTng has just measured its own offset, and the two traces' times must agree. */
	if (ABS(measure_offset() - companion->options.clock_offset) > OFFSET_TOLERANCE_NS)
		open_publisher(companion);
	ev_timer_start(companion->loop, &companion->beat);
	companion->inventory = inventory_open(companion->loop, &sink, &failure);
	if (!companion->inventory)
		on_noted(companion, true, failure.message);
}

void companion_repeat(struct companion *companion)
{
	if (companion && companion->inventory)
		inventory_send_whole(companion->inventory);
}

bool companion_is_listed_as(const struct companion *companion, uint64_t id)
{
	return companion && publisher_is_listed_as(companion->publisher, id);
}

void companion_close(struct companion *companion, bool in_order)
{
	if (!companion)
		return;
	ev_timer_stop(companion->loop, &companion->beat);
	inventory_close(companion->inventory);
	(in_order ? publisher_close : publisher_drop)(companion->publisher);
	g_free(companion);
}
