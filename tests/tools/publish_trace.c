/* Plays a recording's events through a publisher, and prints what that reports. */
#include "live/ctf/identity.h"
#include "live/publish/publisher.h"
#include "live/reader.h"
#include "src/util/cli.h"

#include <inttypes.h>
#include <stdio.h>

#define STEP_NS (20 * NS_PER_MS)
#define POSSIBLE_CPUS 4

struct player {
	struct publisher_options options;
	double speed;
	int64_t rounds;
	GArray *guests; /* struct event, whose names are in `text` */

	struct source *reader;
	GArray *events;
	GString *text;

	struct publisher *publisher;
	bool playing;
	guint next;
	int64_t time, shift; /* in the recording, and what is added to it in this round */
	int64_t named_at;
};

static struct event *event_at(const struct player *player, guint index)
{
	return &g_array_index(player->events, struct event, index);
}

static struct event_text keep_text(struct player *player, const char *text, size_t length)
{
	const struct event_text span = { (uint32_t) player->text->len, (uint32_t) length };

	g_string_append_c(g_string_append_len(player->text, text, (gssize) length), '\0');
	return span;
}

static void on_described(void *context, const struct trace_info *trace)
{
	struct player *player = context;

	player->options.event_kinds |= trace->event_kinds;
	player->options.boot = trace->boot;
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct player *player = context;

	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		const uint8_t offset = event_traits[event.kind].text_offset;
		struct event_text *span = (struct event_text *) ((char *) &event + offset);

		if (offset)
			*span = keep_text(player, event_text_of(batch, *span), span->length);
		g_array_append_val(player->events, event);
	}
}

static void on_noted(void *context, bool warning, const char *message)
{
	(void) context;
	printf("%s: %s\n", warning ? "warning" : "note", message);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct player *player = context;

	if (end != SOURCE_FINISHED)
		g_error("%s", failure->message);
	source_close(player->reader);
}

/* As an inventory has each guest's threads, for a watcher that has missed the statedump. */
static void add_guests_threads(struct player *player)
{
	const guint count = player->guests->len;

	for (guint i = 0; i < player->events->len; i++) {
		struct event facts = *event_at(player, i);

		for (guint j = 0; j < count && facts.kind == EVENT_THREAD_DUMP; j++) {
			if (g_array_index(player->guests, struct event, j).guest.pid !=
			    facts.task.pid)
				continue;
			facts.kind = EVENT_THREAD_FACTS;
			facts.cpu = ID_UNKNOWN;
			g_array_append_val(player->guests, facts);
			player->options.event_kinds |= EVENT_BIT(EVENT_THREAD_FACTS);
		}
	}
}

static bool load(struct player *player, const char *const *roots, struct failure *failure)
{
	const struct source_sink sink = { .described = on_described,
					  .delivered = on_delivered,
					  .noted = on_noted,
					  .ended = on_ended,
					  .context = player };
	g_autoptr(GPtrArray) recordings = recording_find(roots, failure);
	struct identity identity;

	if (!recordings)
		return false;

	const struct recording *recording = recordings->pdata[0];

	identity_read(recording->directories->pdata[0], &identity);
	player->options.clock_offset = identity.clock.seconds * NS_PER_S + identity.clock.cycles;
	player->reader = reader_open_recording(
		EV_DEFAULT, recording, &(struct reader_options){ .choice = READER_NATIVE }, &sink);
	ev_run(EV_DEFAULT, 0);
	player->time = event_at(player, 0)->time;
	if (!player->options.cpu_count)
		add_guests_threads(player);
	return true;
}

static void write_event(const struct player *player, struct event event, int64_t time)
{
	event.time = time + player->shift;
	if (event.kind == EVENT_LOSS)
		event.loss.until += player->shift;
	publisher_write(player->publisher,
			&(struct event_batch){ &event, 1, player->text->str, 0 });
}

static void advance(struct player *player)
{
	const int64_t end = event_at(player, player->events->len - 1)->time;

	player->time = MIN(player->time + (int64_t) (player->speed * STEP_NS), end);
	for (; player->next < player->events->len; player->next++) {
		const struct event *event = event_at(player, player->next);

		if (event->time > player->time)
			return;
		write_event(player, *event, event->time);
	}
	if (!--player->rounds) {
		player->playing = false;
		puts("played");
		return;
	}
	player->next = 0;
	player->time = event_at(player, 0)->time;
	player->shift += end - player->time;
}

static void on_step(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct player *player = timer->data;

	(void) loop, (void) events;
	if (player->playing && player->time + player->shift - player->named_at >= NS_PER_S / 2) {
		for (guint i = 0; i < player->guests->len; i++)
			write_event(player, g_array_index(player->guests, struct event, i),
				    player->time);
		player->named_at = player->time + player->shift;
	}
	if (player->playing)
		advance(player);
	write_event(player, (struct event){ .kind = EVENT_TIME }, player->time);
}

static void on_ready(void *context, const char *host)
{
	(void) context;
	printf("ready %s\n", host);
}

static void on_failed(void *context, const struct failure *failure)
{
	(void) context;
	printf("failed: %s\n", failure->message);
}

static void on_forgot(void *context)
{
	(void) context;
	puts("forgot");
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct player *player = watcher->data;

	(void) events;
	if (watcher->signum == SIGUSR1)
		player->playing = player->rounds > 0;
	else
		ev_break(loop, EVBREAK_ALL);
}

static void play(struct player *player)
{
	const struct publisher_sink sink = { on_ready, on_failed, on_noted, on_forgot, player };
	ev_signal go = { .data = player }, stop = { .data = player };
	ev_timer step = { .data = player };

	ev_signal_init(&go, on_signal, SIGUSR1);
	ev_signal_init(&stop, on_signal, SIGTERM);
	ev_timer_init(&step, on_step, 0, (double) STEP_NS / NS_PER_S);
	ev_signal_start(EV_DEFAULT, &go);
	ev_signal_start(EV_DEFAULT, &stop);
	ev_timer_start(EV_DEFAULT, &step);
	player->publisher = publisher_open(EV_DEFAULT, &player->options, &sink);
	/* As a recorder has every CPU from the outset. */
	for (guint i = 0; i < player->events->len; i++)
		if (event_at(player, i)->kind == EVENT_STREAM_BEGIN)
			write_event(player, *event_at(player, i), player->time);
	ev_run(EV_DEFAULT, 0);
	printf("dropped %" PRIu64 "\n", publisher_dropped(player->publisher));
	publisher_close(player->publisher);
}

enum {
	RELAY,
	SPEED,
	ROUNDS,
	DISK_LIMIT,
	GUEST,
	INVENTORY
};

static const struct cli_option options[] = {
	[RELAY] = { "relay", "URL", "net://RELAY:CONTROL:DATA", 0 },
	[SPEED] = { "speed", "X", "Trace time for each unit of real time", 0 },
	[ROUNDS] = { "rounds", "N", "Play it this many times over", 0 },
	[DISK_LIMIT] = { "disk-limit", "BYTES", "What it may take on the relay", 0 },
	[GUEST] = { "guest", "PID=NAME", "Name a guest, in each half second", 0 },
	[INVENTORY] = { "inventory", "CREATED", "Only that, beside a session made then", 0 },
	{ 0 },
};

static bool take_option(void *context, size_t index, const char *value, struct failure *failure)
{
	struct player *player = context;
	struct event guest = { .cpu = ID_UNKNOWN, .kind = EVENT_GUEST };
	char *rest;
	const double number = g_ascii_strtod(value, &rest);

	switch (index) {
	case RELAY:
		return url_parse_feed(value, &player->options.control, &player->options.data_port,
				      failure);
	case SPEED:
		player->speed = number;
		break;
	case ROUNDS:
		player->rounds = (int64_t) number;
		break;
	case DISK_LIMIT:
		player->options.disk_limit = (uint64_t) number;
		break;
	case INVENTORY:
		player->options.cpu_count = 0;
		player->options.created = (int64_t) number;
		break;
	default:
		rest += *rest == '=';
		guest.guest.pid = (int32_t) number;
		guest.guest.name = keep_text(player, rest, strlen(rest));
		g_array_append_val(player->guests, guest);
		player->options.event_kinds |= EVENT_BIT(EVENT_GUEST);
	}
	return true;
}

int main(int argc, char **argv)
{
	static const struct cli_command command = {
		.name = "publish_trace",
		.operands = "DIR",
		.description = "Publishes a recording's events as the session hv1/test. It begins\n"
			       "to play at SIGUSR1, and closes the session at SIGTERM.",
		.examples = "  publish_trace --relay net://localhost trace/\n",
		.options = options,
		.take = take_option,
	};
	g_autoptr(GArray) guests = g_array_new(FALSE, FALSE, sizeof(struct event));
	g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
	g_autoptr(GString) text = g_string_new(NULL);
	struct player player = {
		.options = { .session = "test", .host = "hv1", .cpu_count = POSSIBLE_CPUS },
		.speed = 1,
		.rounds = 1,
		.guests = guests,
		.events = events,
		.text = text,
	};
	const char *const *operands = cli_parse(&command, argc, argv, &player);
	struct failure failure = { "nothing to publish; give a directory" };

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (!*operands || !load(&player, operands, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	play(&player);
	return STATUS_OK;
}
