#include "live/recorder/recorder.h"

#include "live/ctf/identity.h"
#include "live/inventory/inventory.h"
#include "live/recorder/decode.h"
#include "live/recorder/harvest.h"
#include "live/recorder/probes.h"
#include "live/system/clock.h"
#include "live/system/worker.h"

/* Nothing wakes the reader, so it polls: more often while a ring fills. Each divides a tick. */
#define LONGEST_PERIOD_NS (25 * NS_PER_MS)
#define SHORTEST_PERIOD_NS (LONGEST_PERIOD_NS / 16)
#define FILL_TO_HURRY (1.0 / 8)
#define FILL_TO_RELAX (1.0 / 32)
/* How long after a period's end its events have settled, with some to spare. */
#define POLL_LAG_NS (HARVEST_SETTLING_NS + NS_PER_MS / 10)

#define UPKEEP_PERIOD_S 1.0
/* So long, at most, is a reader that has just come without the threads' facts and states. */
#define DUMP_PERIOD_NS (10 * NS_PER_S)
/* NTP slews both clocks alike, so they part only when one is set, or the machine has slept. */
#define CLOCK_STEP_NS NS_PER_S

/* Times are on the monotonic clock. */
struct recorder {
	struct source source;
	struct ev_loop *loop;
	struct source_sink sink;
	unsigned topics, recorded_topics;
	struct worker *worker;
	ev_timer upkeep, poll;

	/* These are set once the probes are in the kernel. */
	struct probes *probes;
	struct harvest *harvest;
	struct inventory *inventory;
	int64_t clock_offset;

	int64_t period;
	bool harvesting;
	int64_t dumped_at; /* when the last dump was asked for; 0 if one is wanted */
	bool dumping;
	bool warned_of_kvm;
};

/* All that blocks: loading the probes if there are none yet, and looking after them. */
struct upkeep {
	struct job job;
	struct recorder *recorder;
	struct probes *probes;
	unsigned topics;
	bool wants_kvm, wants_dump;

	int64_t loaded_at;
	GString *log;
	GBytes *dump;
	bool failed, has_kvm, misses_a_cpu;
	struct failure failure, kvm_failure;
};

static void note(const struct recorder *self, bool warning, const char *message)
{
	self->sink.noted(self->sink.context, warning, message);
}

/* The sink may close the recorder. */
static void end(struct recorder *self, enum source_end how, const struct failure *failure)
{
	ev_timer_stop(self->loop, &self->upkeep);
	ev_timer_stop(self->loop, &self->poll);
	self->sink.ended(self->sink.context, how, failure);
}

/* The least of a few readings, since this thread may be held up between the two clocks. */
static int64_t measure_clock_offset(void)
{
	int64_t offset = INT64_MAX;

	for (int i = 0; i < 3; i++) {
		const int64_t monotonic = clock_monotonic_ns();
		const int64_t wall = clock_wall_ns();

		offset = MIN(offset, wall - monotonic);
	}
	return offset;
}

static void poll_in(struct recorder *self, int64_t delay)
{
	ev_now_update(self->loop);
	ev_timer_stop(self->loop, &self->poll);
	ev_timer_set(&self->poll, (double) delay / NS_PER_S, 0);
	ev_timer_start(self->loop, &self->poll);
}

/* Polls fall just after the ticks of the analysis, so that no alert waits for the next. */
static void poll_after_period(struct recorder *self)
{
	const int64_t settled = clock_monotonic_ns() + self->clock_offset - POLL_LAG_NS;

	poll_in(self, self->period - settled % self->period);
}

static void begin_harvest(struct recorder *self, int64_t now)
{
	const double fill = harvest_advance(self->harvest, now);

	if (fill > FILL_TO_HURRY)
		self->period = MAX(self->period / 4, SHORTEST_PERIOD_NS);
	else if (fill < FILL_TO_RELAX)
		self->period = MIN(self->period * 2, LONGEST_PERIOD_NS);
	self->harvesting = true;
}

static void on_poll(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct recorder *self = timer->data;
	const int64_t now = clock_monotonic_ns();
	struct event_batch batch;

	(void) loop, (void) events;
	/* A dump belongs among the events of its time, so those wait for it a little. */
	if (!self->harvesting && self->dumping && now - self->dumped_at < self->period) {
		poll_after_period(self);
		return;
	}
	if (!self->harvesting)
		begin_harvest(self, now);
	while (harvest_next(self->harvest, &batch)) {
		if (batch.count)
			self->sink.delivered(self->sink.context, &batch);
		if (clock_monotonic_ns() - now > SOURCE_TURN_US * INT64_C(1000)) {
			poll_in(self, 0);
			return;
		}
	}
	self->harvesting = false;
	self->sink.caught_up(self->sink.context);
	poll_after_period(self);
}

static void on_inventory(void *context, const struct event_batch *batch)
{
	const struct recorder *self = context;

	if (!harvest_add_events(self->harvest, batch, clock_monotonic_ns()))
		note(self, false, "a part of the inventory was left out, until it is told again");
}

static void on_inventory_warning(void *context, const char *message)
{
	note(context, true, message);
}

static void describe(const struct recorder *self)
{
	const struct trace_info trace = {
		.boot = identity_of_this_boot(),
		.event_kinds = record_event_kinds(self->recorded_topics) | INVENTORY_KINDS,
	};

	self->sink.described(self->sink.context, &trace);
}

static bool start(struct recorder *self, struct upkeep *upkeep)
{
	const struct inventory_sink sink = { on_inventory, on_inventory_warning, self };

	self->probes = probes_ref(upkeep->probes);
	self->clock_offset = measure_clock_offset();
	self->harvest = harvest_new(self->probes->cpus, self->probes->cpu_count, upkeep->loaded_at,
				    self->clock_offset);
	self->inventory = inventory_open(self->loop, &sink, &upkeep->failure);
	return self->inventory;
}

static void run_upkeep(struct job *job)
{
	struct upkeep *upkeep = (struct upkeep *) job;

	if (!upkeep->probes)
		upkeep->probes = probes_open(upkeep->topics, upkeep->log, &upkeep->failure);
	upkeep->failed = !upkeep->probes;
	if (upkeep->failed)
		return;
	if (upkeep->wants_kvm)
		upkeep->has_kvm = probes_attach_kvm(upkeep->probes, &upkeep->kvm_failure);
	upkeep->loaded_at = clock_monotonic_ns();
	if (upkeep->wants_dump) {
		upkeep->dump = probes_dump(upkeep->probes, &upkeep->failure);
		upkeep->failed = !upkeep->dump;
	}
	upkeep->misses_a_cpu = probes_miss_a_cpu(upkeep->probes);
}

static void note_log(const struct recorder *self, const GString *log)
{
	g_auto(GStrv) lines = g_strsplit(log->str, "\n", 0);

	for (char **line = lines; *line; line++)
		if (**line)
			note(self, false, *line);
}

static void end_upkeep(struct job *job)
{
	struct upkeep *upkeep = (struct upkeep *) job;
	struct recorder *self = upkeep->recorder;
	const bool first = !self->probes;

	self->dumping = false;
	note_log(self, upkeep->log);
	if (upkeep->failed || (first && !start(self, upkeep))) {
		end(self, SOURCE_BROKEN, &upkeep->failure);
		return;
	}
	if (upkeep->misses_a_cpu) {
		note(self, true, "a CPU was added, so recording begins again");
		end(self, SOURCE_FINISHED, NULL);
		return;
	}
	if (upkeep->has_kvm) {
		self->recorded_topics |= TOPIC_KVM;
	} else if (upkeep->wants_kvm && !self->warned_of_kvm) {
		self->warned_of_kvm = true;
		note(self, true, upkeep->kvm_failure.message);
	}
	if (first || upkeep->has_kvm)
		describe(self);
	if (first)
		self->sink.attached(self->sink.context);
	if (upkeep->dump) {
		harvest_add_dump(self->harvest, upkeep->dump);
		poll_in(self, 0);
	}
}

static void release_upkeep(struct job *job)
{
	struct upkeep *upkeep = (struct upkeep *) job;

	probes_unref(upkeep->probes);
	g_bytes_unref(upkeep->dump);
	g_string_free(upkeep->log, TRUE);
	g_free(upkeep);
}

/* After a loss, only a dump tells the state of a thread that has no further event. */
static bool dump_is_due(const struct recorder *self, int64_t now)
{
	return !self->dumped_at || now - self->dumped_at >= DUMP_PERIOD_NS ||
	       harvest_lost_until(self->harvest) >= self->dumped_at;
}

static void submit_upkeep(struct recorder *self)
{
	struct upkeep *upkeep = g_new(struct upkeep, 1);
	const int64_t now = clock_monotonic_ns();

	self->dumping = !self->probes || dump_is_due(self, now);
	if (self->dumping)
		self->dumped_at = now;
	*upkeep = (struct upkeep){
		.job = { run_upkeep, end_upkeep, release_upkeep },
		.recorder = self,
		.probes = self->probes ? probes_ref(self->probes) : NULL,
		.topics = self->topics,
		/* KVM's module may be loaded only with the first guest. */
		.wants_kvm = self->dumping && self->topics & ~self->recorded_topics & TOPIC_KVM,
		.wants_dump = self->dumping,
		.log = g_string_new(NULL),
	};
	worker_submit(self->worker, &upkeep->job);
}

static void on_upkeep(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct recorder *self = timer->data;
	struct failure failure;

	(void) events;
	if (!self->worker)
		self->worker = worker_open(loop, "recorder", &failure);
	if (!self->worker) {
		end(self, SOURCE_BROKEN, &failure);
	} else if (self->probes &&
		   llabs(measure_clock_offset() - self->clock_offset) > CLOCK_STEP_NS) {
		note(self, true, "the clock was set, so recording begins again");
		end(self, SOURCE_FINISHED, NULL);
	} else if (!worker_backlog(self->worker)) {
		submit_upkeep(self);
	}
}

static void close_recorder(struct source *source)
{
	struct recorder *self = (struct recorder *) source;

	ev_timer_stop(self->loop, &self->upkeep);
	ev_timer_stop(self->loop, &self->poll);
	worker_close(self->worker);
	inventory_close(self->inventory);
	harvest_free(self->harvest);
	probes_unref(self->probes);
	g_free(self);
}

struct source *recorder_open(struct ev_loop *loop, unsigned topics, const struct source_sink *sink)
{
	static const struct source_operations operations = { .close = close_recorder };
	struct recorder *self = g_new(struct recorder, 1);

	*self = (struct recorder){
		.source = { &operations, RECORDER_NAME },
		.loop = loop,
		.sink = *sink,
		.topics = topics,
		.recorded_topics = topics & ~(unsigned) TOPIC_KVM,
		.period = LONGEST_PERIOD_NS,
	};
	ev_timer_init(&self->upkeep, on_upkeep, 0, UPKEEP_PERIOD_S);
	ev_timer_init(&self->poll, on_poll, 0, 0);
	self->upkeep.data = self->poll.data = self;
	ev_timer_start(loop, &self->upkeep);
	return &self->source;
}

struct recorder_setting recorder_setting(const struct source *source)
{
	const struct recorder *self = (const struct recorder *) source;

	return (struct recorder_setting){ (uint32_t) self->probes->cpu_count, self->clock_offset };
}

void recorder_repeat(struct source *source)
{
	struct recorder *self = (struct recorder *) source;

	self->dumped_at = 0;
	inventory_send_whole(self->inventory);
	if (!worker_backlog(self->worker))
		submit_upkeep(self);
}
