/* Chooses a backend, and changes to Babeltrace when the native one refuses. */
#include "live/reader.h"

#include "live/backend.h"
#include "live/ctf/envelope.h"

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

	struct backend *backend; /* NULL until `start` has fired */
	ev_timer start;
	bool native;
	bool paused;
	bool attached;
	unsigned handovers_left;
	int64_t time;	  /* the newest delivered */
	bool catching_up; /* a second backend has not passed `time` yet */
};

static bool is_live(const struct reader *reader)
{
	return !reader->recording.directories;
}

static void on_attached(void *context)
{
	struct reader *reader = context;

	if (!reader->attached)
		reader->sink.attached(reader->sink.context);
	reader->attached = true;
}

static void on_described(void *context, const struct trace_info *trace)
{
	const struct reader *reader = context;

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
		losses[i].loss.cause = LOSS_PACKETS;
		losses[i].loss.user_space = i;
	}
	reader->sink.delivered(reader->sink.context,
			       &(struct event_batch){ losses, G_N_ELEMENTS(losses), "", 0 });
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct reader *reader = context;
	struct event_batch rest = *batch;

	for (; reader->catching_up && rest.count && rest.events->time < reader->time; rest.count--)
		rest.events++;
	if (!rest.count)
		return;
	if (reader->catching_up)
		deliver_gap(reader, rest.events->time);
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

static void close_backend(struct reader *reader)
{
	if (reader->backend)
		reader->backend->operations->close(reader->backend);
	reader->backend = NULL;
}

static void restart(struct reader *reader)
{
	close_backend(reader);
	ev_timer_set(&reader->start, is_live(reader) ? HANDOVER_DELAY : 0, 0);
	ev_timer_start(reader->loop, &reader->start);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct reader *reader = context;
	struct failure explained;

	if (end == SOURCE_BUSY && reader->handovers_left) {
		reader->handovers_left--;
		restart(reader);
	} else if (!reader->native || !reader->backend->unsupported) {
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
		restart(reader);
		on_noted(reader, false, explained.message);
	}
}

/* Catches what no backend can read, so that the message is the same whichever was chosen. */
static enum metadata_status check_metadata(const struct recording *recording,
					   struct failure *failure)
{
	enum metadata_status status = METADATA_OK;

	for (guint i = 0; status == METADATA_OK && i < recording->directories->len; i++) {
		g_autoptr(GString) text = g_string_new(NULL);

		status = envelope_read(recording->directories->pdata[i], text, failure);
	}
	return status;
}

static void start_recording(struct reader *reader, const struct source_sink *sink)
{
	struct failure failure;
	const enum metadata_status status = check_metadata(&reader->recording, &failure);

	if (status != METADATA_OK) {
		reader->sink.ended(reader->sink.context, metadata_source_end(status), &failure);
		return;
	}
	reader->backend = (reader->native ? native_open_recording : babeltrace_open_recording)(
		reader->loop, &reader->recording, &reader->options, sink);
	if (reader->paused)
		source_pause(&reader->source, true);
}

static void start_live(struct reader *reader, const struct source_sink *sink)
{
	reader->backend = (reader->native ? native_open_live : babeltrace_open_live)(
		reader->loop, &reader->relay, (const struct relay_session *) reader->domains->data,
		reader->domains->len, &reader->options, sink);
	if (reader->options.from_start && reader->options.choice == READER_BABELTRACE)
		on_noted(reader, true,
			 "Babeltrace can only join a session at its newest data; "
			 "for --from-start, use --reader auto or --reader native");
}

static void start(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct reader *reader = timer->data;
	const struct source_sink sink = { on_attached, on_described, on_delivered, on_caught_up,
					  on_noted,    on_ended,     reader };

	(void) loop;
	(void) events;
	if (is_live(reader))
		start_live(reader, &sink);
	else
		start_recording(reader, &sink);
}

static void pause_reader(struct source *source, bool paused)
{
	struct reader *reader = (struct reader *) source;

	reader->paused = paused;
	if (reader->backend && reader->backend->operations->pause)
		reader->backend->operations->pause(reader->backend, paused);
}

static double progress_of(const struct source *source)
{
	const struct backend *backend = ((const struct reader *) source)->backend;

	return backend && backend->operations->progress ? backend->operations->progress(backend)
							: 0;
}

static void close_reader(struct source *source)
{
	struct reader *reader = (struct reader *) source;

	ev_timer_stop(reader->loop, &reader->start);
	close_backend(reader);
	g_clear_pointer(&reader->recording.directories, g_ptr_array_unref);
	g_array_unref(reader->domains);
	g_free(reader);
}

static const struct source_operations operations = { pause_reader, progress_of, close_reader };

static struct reader *reader_new(struct ev_loop *loop, const struct reader_options *options,
				 const struct source_sink *sink)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->loop = loop;
	reader->options = *options;
	reader->sink = *sink;
	reader->domains = g_array_new(FALSE, FALSE, sizeof(struct relay_session));
	reader->native = options->choice != READER_BABELTRACE;
	reader->source = (struct source){ &operations, reader->native ? "native" : "babeltrace" };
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

	reader->recording = *recording;
	reader->recording.directories = recording_copy_directories(recording);
	return &reader->source;
}

struct source *reader_open_live(struct ev_loop *loop, const struct relay_address *relay,
				const struct relay_session *domains, size_t domain_count,
				const struct reader_options *options,
				const struct source_sink *sink)
{
	struct reader *reader = reader_new(loop, options, sink);

	reader->relay = *relay;
	g_array_append_vals(reader->domains, domains, (guint) domain_count);
	return &reader->source;
}

bool reader_add_domain(struct source *source, const struct relay_session *domain)
{
	struct reader *reader = (struct reader *) source;
	struct backend *backend = reader->backend;

	if (backend &&
	    !(backend->operations->add_domain && backend->operations->add_domain(backend, domain)))
		return false;
	g_array_append_vals(reader->domains, domain, 1);
	return true;
}
