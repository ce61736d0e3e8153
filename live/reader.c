/* Chooses a source, and changes to Babeltrace when the native one refuses. */
#include "live/reader.h"

#include "live/ctf/envelope.h"
#include "live/ctf/identity.h"
#include "live/ctf/stream.h"
#include "live/files/source.h"
#include "live/relay/source.h"
#include "live/twins.h"

#include <string.h>

/* The relay takes a moment to notice that its viewer has left. */
#define HANDOVER_DELAY 0.1
#define HANDOVER_TRIES 20

struct reader {
	struct source source;
	struct ev_loop *loop;
	struct reader_options options;
	struct source_sink sink;
	struct recording recording; /* its directories are NULL if the session is live */
	struct relay_address relay;
	GArray *domains; /* struct relay_session */
	struct rewind rewind;

	struct source *inner; /* the one chosen; NULL until `start` has fired */
	ev_timer start;
	bool native;
	bool paused;
	bool attached;
	unsigned handovers_left;
	int64_t time;	     /* the newest delivered */
	GArray *missing;     /* for Babeltrace, which overlooks them: a loss for each absent file */
	bool catching_up;    /* a second source has not passed `time` yet */
	struct twins *twins; /* NULL unless a trace has the same events in two channels */
};

static bool is_live(const struct reader *reader)
{
	return !reader->recording.directories;
}

static void on_attached(void *context)
{
	struct reader *reader = context;

	if (reader->native)
		reader->handovers_left = 0;
	if (!reader->attached)
		reader->sink.attached(reader->sink.context);
	reader->attached = true;
}

static void on_described(void *context, const struct trace_info *trace)
{
	struct reader *reader = context;

	if (trace->repeats && !reader->twins)
		reader->twins = twins_new();
	reader->sink.described(reader->sink.context, trace);
}

/* What the relay received between the two viewers is gone, in both domains. */
static void deliver_gap(struct reader *reader, int64_t until)
{
	struct event losses[2];

	memset(losses, 0, sizeof(losses));
	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
		losses[i].time = reader->time;
		losses[i].cpu = ID_UNKNOWN;
		losses[i].kind = EVENT_LOSS;
		losses[i].loss.until = until;
		losses[i].loss.cause = LOSS_CUT;
		losses[i].loss.user_space = i;
	}
	reader->sink.delivered(reader->sink.context,
			       &(struct event_batch){ losses, G_N_ELEMENTS(losses), "", 0 });
}

static void deliver_missing(struct reader *reader, int64_t time)
{
	struct event *losses = (struct event *) reader->missing->data;

	for (guint i = 0; i < reader->missing->len; i++)
		losses[i].time = time;
	reader->sink.delivered(reader->sink.context,
			       &(struct event_batch){ losses, reader->missing->len, "", 0 });
	g_array_set_size(reader->missing, 0);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct reader *reader = context;
	struct event_batch rest = reader->twins ? twins_drop(reader->twins, batch) : *batch;

	for (; reader->catching_up && rest.count && rest.events->time < reader->time; rest.count--)
		rest.events++;
	if (!rest.count)
		return;
	if (reader->catching_up)
		deliver_gap(reader, rest.events->time);
	if (reader->missing->len && !reader->native)
		deliver_missing(reader, rest.events->time);
	reader->catching_up = false;
	reader->time = rest.events[rest.count - 1].time;
	reader->sink.delivered(reader->sink.context, &rest);
}

static void on_caught_up(void *context)
{
	const struct reader *reader = context;

	reader->sink.caught_up(reader->sink.context);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct reader *reader = context;

	reader->sink.noted(reader->sink.context, warning, message);
}

static void on_vacant(void *context)
{
	const struct reader *reader = context;

	if (reader->sink.vacant)
		reader->sink.vacant(reader->sink.context);
}

static void on_sighted(void *context, int64_t newest)
{
	const struct reader *reader = context;

	if (reader->sink.sighted)
		reader->sink.sighted(reader->sink.context, newest);
}

/* Babeltrace, should it take over, must not be given that domain. */
static void on_disowned(void *context, uint64_t id, const struct boot_id *boot)
{
	const struct reader *reader = context;

	for (guint i = reader->domains->len; i--;)
		if (g_array_index(reader->domains, struct relay_session, i).id == id)
			g_array_remove_index(reader->domains, i);
	reader->sink.disowned(reader->sink.context, id, boot);
}

static void restart(struct reader *reader, double delay)
{
	g_clear_pointer(&reader->inner, source_close);
	ev_timer_set(&reader->start, is_live(reader) ? delay : 0, 0);
	ev_timer_start(reader->loop, &reader->start);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct reader *reader = context;
	struct failure explained;

	reader->source.resumable = reader->inner->resumable;
	if (reader->native && is_live(reader) &&
	    relay_source_has_past(reader->inner, &reader->rewind)) {
		reader->handovers_left = HANDOVER_TRIES;
		restart(reader, 0);
		if (reader->sink.rewound)
			reader->sink.rewound(reader->sink.context, reader->rewind.until);
	} else if (end == SOURCE_BUSY && reader->handovers_left) {
		reader->handovers_left--;
		restart(reader, HANDOVER_DELAY);
	} else if (end == SOURCE_FINISHED && reader->missing->len && !reader->time) {
		failure_set(&explained,
			    "the trace is damaged: none of its events is there; copy or "
			    "record the trace again");
		reader->sink.ended(reader->sink.context, SOURCE_BROKEN, &explained);
	} else if (!reader->native || !reader->inner->unsupported) {
		reader->sink.ended(reader->sink.context, end, failure);
	} else if (reader->options.choice == READER_NATIVE) {
		failure_set(&explained, "%s; use --reader auto or --reader babeltrace",
			    failure->message);
		reader->sink.ended(reader->sink.context, end, &explained);
	} else {
		failure_set(&explained, "%s; using Babeltrace", failure->message);
		reader->native = false;
		reader->source.name = "babeltrace";
		reader->catching_up = reader->time > 0;
		reader->handovers_left = HANDOVER_TRIES;
		restart(reader, HANDOVER_DELAY);
		on_noted(reader, false, explained.message);
	}
}

static void note_missing_files(struct reader *reader, const char *directory, char **names)
{
	struct identity identity;

	if (!*names)
		return;
	identity_read(directory, &identity);
	for (char **name = names; *name; name++) {
		const struct event loss = {
			.cpu = stream_cpu_from_name(*name),
			.kind = EVENT_LOSS,
			.loss = { TIME_LIMIT - 1, 0, LOSS_DAMAGE, !strcmp(identity.domain, "ust") },
		};

		g_array_append_val(reader->missing, loss);
	}

	g_autofree char *list = g_strjoinv(", ", names);
	g_autofree char *note = g_strdup_printf(
		"%s lacks stream files that its index lists (%s); copy the trace again, whole",
		directory, list);

	on_noted(reader, true, note);
}

static void start_recording(struct reader *reader, const struct source_sink *sink)
{
	const GPtrArray *directories = reader->recording.directories;
	struct failure failure;

	for (guint i = 0; i < directories->len && !reader->handovers_left; i++)
		note_missing_files(reader, directories->pdata[i],
				   reader->recording.missing->pdata[i]);
	/* What neither can read gets the same message, whichever was chosen. */
	for (guint i = 0; i < directories->len; i++) {
		g_autoptr(GString) text = g_string_new(NULL);
		const enum metadata_status status =
			envelope_read(directories->pdata[i], text, &failure);

		if (status != METADATA_OK) {
			reader->sink.ended(reader->sink.context, metadata_source_end(status),
					   &failure);
			return;
		}
	}
	reader->inner = (reader->native ? files_open : babeltrace_open_recording)(
		reader->loop, &reader->recording, &reader->options.calls, sink);
	source_pause(reader->inner, reader->paused);
}

static void start_live(struct reader *reader, const struct source_sink *sink)
{
	const struct reader_options *options = &reader->options;
	const struct relay_session *domains = (const struct relay_session *) reader->domains->data;

	if (reader->native)
		reader->inner = relay_source_open(reader->loop, &reader->relay, domains,
						  reader->domains->len, &options->calls,
						  &reader->rewind, &options->boot, sink);
	else
		reader->inner = babeltrace_open_live(reader->loop, &reader->relay, domains,
						     reader->domains->len, &options->calls, sink);
	source_pause(reader->inner, reader->paused);
	if (options->from_start && options->choice == READER_BABELTRACE)
		on_noted(reader, true,
			 "Babeltrace can only join a session at its newest data; "
			 "for --from-start, use --reader auto or --reader native");
}

static void start(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct reader *reader = timer->data;
	const struct source_sink sink = { on_attached,
					  on_described,
					  on_delivered,
					  on_caught_up,
					  on_noted,
					  on_ended,
					  reader,
					  on_vacant,
					  on_sighted,
					  .disowned = reader->sink.disowned ? on_disowned : NULL,
					  .folds_wakings = reader->sink.folds_wakings };

	(void) loop, (void) events;
	if (is_live(reader))
		start_live(reader, &sink);
	else
		start_recording(reader, &sink);
}

static void pause_reader(struct source *source, bool paused)
{
	struct reader *reader = (struct reader *) source;

	reader->paused = paused;
	source_pause(reader->inner, paused);
}

static double progress_of(const struct source *source)
{
	return source_progress(((const struct reader *) source)->inner);
}

static double round_trip_of(const struct source *source)
{
	return source_round_trip(((const struct reader *) source)->inner);
}

static void resume_reader(struct source *source)
{
	struct reader *reader = (struct reader *) source;

	reader->attached = false;
	source_resume(reader->inner);
}

static void close_reader(struct source *source)
{
	struct reader *reader = (struct reader *) source;

	ev_timer_stop(reader->loop, &reader->start);
	g_clear_pointer(&reader->inner, source_close);
	recording_clear(&reader->recording);
	g_array_unref(reader->domains);
	g_array_unref(reader->missing);
	twins_free(reader->twins);
	g_free(reader);
}

static const struct source_operations operations = { pause_reader, progress_of, close_reader,
						     resume_reader, round_trip_of };

static struct reader *reader_new(struct ev_loop *loop, const struct reader_options *options,
				 const struct source_sink *sink)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->loop = loop;
	reader->options = *options;
	reader->sink = *sink;
	reader->domains = g_array_new(FALSE, FALSE, sizeof(struct relay_session));
	reader->missing = g_array_new(FALSE, FALSE, sizeof(struct event));
	reader->native = options->choice != READER_BABELTRACE;
	reader->source = (struct source){ .operations = &operations,
					  .name = reader->native ? "native" : "babeltrace" };
	ev_timer_init(&reader->start, start, 0, 0);
	reader->start.data = reader;
	ev_timer_start(loop, &reader->start);
	return reader;
}

struct source *reader_open_recording(struct ev_loop *loop, const struct recording *recording,
				     const struct reader_options *options,
				     const struct source_sink *sink)
{
	struct reader *reader = reader_new(loop, options, sink);

	recording_share(&reader->recording, recording);
	return &reader->source;
}

struct source *reader_open_live(struct ev_loop *loop, const struct relay_address *relay,
				const struct relay_session *domains, size_t domain_count,
				const struct reader_options *options,
				const struct source_sink *sink)
{
	struct reader *reader = reader_new(loop, options, sink);

	reader->relay = *relay;
	reader->rewind.start = options->from_start   ? START_OLDEST
			       : options->catches_up ? START_LOOKING
						     : START_NEWEST;
	g_array_append_vals(reader->domains, domains, (guint) domain_count);
	return &reader->source;
}

bool reader_add_domain(struct source *source, const struct relay_session *domain)
{
	struct reader *reader = (struct reader *) source;

	if (reader->inner &&
	    !(reader->native && is_live(reader) && relay_source_add_domain(reader->inner, domain)))
		return false;
	g_array_append_vals(reader->domains, domain, 1);
	return true;
}
