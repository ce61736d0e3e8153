#include "live/replay/replay.h"

#include "live/relay/feed.h"
#include "live/relay/listing.h"
#include "live/replay/tape.h"
#include "live/system/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* Well within the time after which a watcher, by default, says that a session is down. */
#define SIGN_OF_LIFE_NS (3 * NS_PER_S)

/* A tracer closes its streams one after another, well within this time. */
#define EARLY_END_NS (100 * NS_PER_MS)

#define VIEWER_POLL_S 0.02

/* A stream that is being played. */
struct track {
	const struct tape_stream *stream;
	struct feed_stream *target; /* NULL once it is closed */
	guint next;		    /* the index of its next packet */
};

/* At `time`, the track's next packet is due. */
struct cue {
	int64_t time;
	struct track *track;
};

struct player {
	const struct replay_options *options;
	struct feed *feed;
	struct track *tracks;
	guint track_count;
	GArray *cues;		    /* struct cue, in order */
	int64_t first, last;	    /* the trace time that the packets span */
	int64_t started, next_tick; /* by clock_monotonic_ns() */
};

static void announce(const struct replay_options *options, enum replay_stage stage)
{
	if (options->reached)
		options->reached(options->context, stage);
}

static const struct tape_packet *packet_at(const struct track *track, guint index)
{
	return &g_array_index(track->stream->packets, struct tape_packet, index);
}

/* A packet that a crash left open has no end. */
static uint64_t packet_end(const struct tape_packet *packet)
{
	return packet->end >= packet->begin && packet->end <= INT64_MAX ? packet->end
									: packet->begin;
}

static int compare_cues(const void *left, const void *right)
{
	const struct cue *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

static void add_cues(struct player *player, struct track *track)
{
	const struct tape_trace *trace = track->stream->trace;

	for (guint i = 0; i < track->stream->packets->len; i++) {
		const int64_t begin = tape_time(trace, packet_at(track, i)->begin);
		const int64_t end = tape_time(trace, packet_end(packet_at(track, i)));
		const struct cue cue = { player->options->early ? begin : end, track };

		g_array_append_val(player->cues, cue);
		/* A ring holds far more of that than of the events that it accompanies. */
		if (identity_is_inventory_stream(&trace->identity, track->stream->name))
			continue;
		player->first = MIN(player->first, begin);
		player->last = MAX(player->last, end);
	}
}

static void offer(struct player *player, const struct tape *tape)
{
	for (guint i = 0; i < tape->traces->len; i++) {
		const struct tape_trace *trace = tape->traces->pdata[i];

		feed_add_trace(player->feed, trace->name, trace->metadata);
	}
	for (guint i = 0; i < player->track_count; i++) {
		struct track *track = &player->tracks[i];

		track->stream = tape->streams->pdata[i];
		track->target = feed_add_stream(
			player->feed, &(struct feed_layout){ .folder = track->stream->trace->name,
							     .name = track->stream->name });
		add_cues(player, track);
	}
	g_array_sort(player->cues, compare_cues);
	feed_publish(player->feed);
}

/* The number of the session's viewers, or -1. */
static int64_t count_viewers(struct listing *listing, uint64_t id, const char *name,
			     struct failure *failure)
{
	g_autofree struct relay_session *sessions = NULL;
	size_t count;

	if (!listing_await(listing, &sessions, &count, failure))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (sessions[i].id == id && !strcmp(sessions[i].name, name))
			return sessions[i].viewers;
	failure_set(
		failure,
		"the live port does not list the session; give the same relay's with --live-port");
	return -1;
}

static void on_stop(struct ev_loop *loop, ev_io *io, int events)
{
	(void) events;
	*(bool *) io->data = true;
	ev_break(loop, EVBREAK_ALL);
}

/* Also returns true when told to stop. */
static bool await_viewer(const struct replay_options *options, uint64_t id, struct failure *failure)
{
	struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
	struct relay_address live = options->control;
	bool stopped = false;
	ev_io stop = { .data = &stopped };
	int64_t viewers = 0;

	live.port = options->live_port;
	ev_io_init(&stop, on_stop, options->stop_fd, EV_READ);
	if (options->stop_fd >= 0)
		ev_io_start(loop, &stop);

	struct listing *listing = listing_open(loop, &live, VIEWER_POLL_S, NULL);

	while (!viewers && !stopped)
		viewers = count_viewers(listing, id, options->session, failure);
	listing_close(listing);
	ev_loop_destroy(loop);
	return stopped || viewers > 0 ||
	       failure_set(failure, "cannot wait for a viewer: %s", failure->message);
}

static void send_content(struct feed *feed, const struct tape_packet *packet)
{
	const uint64_t size = (packet->content_size + 7) / 8;
	const int fd = open(packet->path, O_RDONLY | O_CLOEXEC);
	struct failure failure;
	char buffer[1 << 16];

	for (uint64_t done = 0; done < size;) {
		const ssize_t count = fd < 0 ? -1
					     : pread(fd, buffer, MIN(sizeof(buffer), size - done),
						     (off_t) (packet->offset + done));

		if (count <= 0) {
			failure_set(&failure, "cannot read %s: %s; check the recording",
				    packet->path, count ? strerror(errno) : "it has shrunk");
			feed_fail(feed, &failure);
			break;
		}
		feed_content(feed, buffer, (size_t) count);
		done += (uint64_t) count;
	}
	if (fd >= 0)
		close(fd);
}

static void send_next_packet(struct feed *feed, struct track *track)
{
	const struct tape_packet *packet = packet_at(track, track->next);
	const struct feed_index index = {
		.size = packet->size,
		.content_size = packet->content_size,
		.begin = packet->begin,
		.end = packet->end,
		.discarded = packet->discarded,
		.class_id = packet->class_id,
		.instance_id = packet->instance_id,
		.sequence = packet->sequence == TAPE_ABSENT ? track->next : packet->sequence,
	};

	feed_begin_packet(feed, track->target, &index);
	send_content(feed, packet);
	feed_end_packet(feed, track->target, &index);
	track->next++;
}

static bool follows_loss(const struct tape_packet *packet, const struct tape_packet *previous)
{
	return packet->discarded != previous->discarded ||
	       (packet->sequence != TAPE_ABSENT && packet->sequence != previous->sequence + 1);
}

/* What the live timer does for a stream with nothing to send. A loss is not inactivity. */
static void send_beacon(struct feed *feed, const struct track *track, int64_t time)
{
	if (!track->next || !track->target)
		return;

	const struct tape_packet *previous = packet_at(track, track->next - 1);
	uint64_t cycles = tape_cycles(track->stream->trace, time);

	if (track->next < track->stream->packets->len) {
		const struct tape_packet *next = packet_at(track, track->next);

		cycles = follows_loss(next, previous) ? 0 : MIN(cycles, next->begin);
	}
	if (cycles > packet_end(previous))
		feed_beacon(feed, track->target, cycles);
}

/* False if the replay should end. */
static bool nap(const struct player *player, int64_t duration)
{
	struct pollfd stop = { player->options->stop_fd, POLLIN, 0 };
	const struct timespec limit = { duration / NS_PER_S, duration % NS_PER_S };

	return feed_settle(player->feed, NULL) && ppoll(&stop, 1, &limit, NULL) <= 0;
}

/* Keeps the live timer going until `deadline`. No beacon passes the trace time `horizon`. */
static bool idle_until(struct player *player, int64_t deadline, int64_t horizon)
{
	const double speed = player->options->speed;

	for (;;) {
		const int64_t now = clock_monotonic_ns();

		if (now >= player->next_tick) {
			const double played = (double) (now - player->started) * speed;
			const int64_t time =
				speed > 0 && played < (double) (horizon - player->first)
					? player->first + (int64_t) played
					: horizon;

			for (guint i = 0; i < player->track_count; i++)
				send_beacon(player->feed, &player->tracks[i], time);
			player->next_tick = clock_monotonic_ns() +
					    player->options->live_timer_us * INT64_C(1000);
		}
		if (!nap(player, MAX(0, MIN(deadline, player->next_tick) - now)))
			return false;
		if (now >= deadline)
			return true;
	}
}

static int64_t deadline_of(const struct player *player, int64_t time)
{
	const double speed = player->options->speed;
	const double delay =
		speed > 0 && time > player->first ? (double) (time - player->first) / speed : 0;

	return player->started + (int64_t) MIN(delay, (double) TIME_LIMIT);
}

/*
 * Past the end, time would bring alerts on waits that the recording merely cut short. So it moves
 * only by a nanosecond now and then, which keeps a watcher from taking the host for frozen.
 */
static void hold(struct player *player)
{
	const int64_t end = clock_monotonic_ns() + MIN(player->options->hold_ns, TIME_LIMIT);
	int64_t horizon = player->last;

	while (idle_until(player, MIN(end, clock_monotonic_ns() + SIGN_OF_LIFE_NS), horizon++) &&
	       clock_monotonic_ns() < end)
		continue;
}

/* As after a crash. Beacons would vouch for that CPU, and stretch its last waits into stalls. */
static bool has_ended_early(const struct player *player, const struct track *track)
{
	const struct tape_trace *trace = track->stream->trace;

	return track->next == track->stream->packets->len && identity_is_kernel(&trace->identity) &&
	       !identity_is_inventory_stream(&trace->identity, track->stream->name) &&
	       tape_time(trace, packet_end(packet_at(track, track->next - 1))) <
		       player->last - EARLY_END_NS;
}

static void play(struct player *player)
{
	if (!nap(player, 0))
		return;
	announce(player->options, REPLAY_PLAYING);
	player->started = player->next_tick = clock_monotonic_ns();
	for (guint i = 0; i < player->cues->len; i++) {
		const struct cue *cue = &g_array_index(player->cues, struct cue, i);
		struct track *track = cue->track;

		if (!idle_until(player, deadline_of(player, cue->time), cue->time))
			return;
		send_next_packet(player->feed, track);
		if (has_ended_early(player, track))
			feed_close_stream(player->feed, g_steal_pointer(&track->target));
	}
	if (feed_settle(player->feed, NULL))
		announce(player->options, REPLAY_PLAYED);
	hold(player);
}

bool replay_run(const struct recording *recording, const struct replay_options *options,
		struct failure *failure)
{
	struct tape *tape = tape_load(recording, failure);
	struct failure later;

	if (!tape)
		return false;

	struct player player = {
		.options = options,
		.feed = feed_connect(&options->control, options->data_port, options->stop_fd),
		.tracks = g_new0(struct track, tape->streams->len),
		.track_count = tape->streams->len,
		.cues = g_array_new(FALSE, FALSE, sizeof(struct cue)),
		.first = TIME_LIMIT,
	};
	const struct tape_trace *trace = tape->traces->pdata[0];
	struct feed_session session = { .live_timer_us = options->live_timer_us,
					.created = clock_wall_ns() / NS_PER_S,
					.is_ctf_2 = trace->identity.is_ctf_2 };

	g_strlcpy(session.host, options->host, sizeof(session.host));
	g_strlcpy(session.name, options->session, sizeof(session.name));

	const uint64_t id = feed_create_session(player.feed, &session);
	bool sound = true;

	offer(&player, tape);
	if (feed_settle(player.feed, NULL)) {
		announce(options, REPLAY_OFFERED);
		sound = !options->wait || await_viewer(options, id, failure);
	}
	if (sound)
		play(&player);
	sound = feed_close(player.feed, sound ? failure : &later) && sound;
	g_array_unref(player.cues);
	g_free(player.tracks);
	tape_free(tape);
	return sound;
}
