#include "live/babeltrace/source.h"

#include "live/babeltrace/frame.h"
#include "live/babeltrace/request.h"
#include "live/system/child.h"
#include "live/system/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A recording's child runs this far ahead, which spares both sides most context switches. */
#define RECORDING_PIPE_SIZE (1 << 20)

struct supervisor {
	struct source source;
	struct ev_loop *loop;
	struct source_sink sink;
	char *subject; /* what is being read, for messages */
	bool live;

	ev_io pipe;	/* its descriptor is -1 once there is no more to read */
	ev_child child; /* active until the child has been reaped */
	ev_timer report;

	struct frame_header header;
	union frame_body *body;
	size_t received; /* of the header and the body together */
	int64_t newest;
	double progress;

	bool has_ending;
	struct frame_ending ending;
};

static void close_pipe(struct supervisor *supervisor)
{
	if (supervisor->pipe.fd < 0)
		return;
	ev_io_stop(supervisor->loop, &supervisor->pipe);
	close(supervisor->pipe.fd);
	supervisor->pipe.fd = -1;
}

static void kill_child(struct supervisor *supervisor)
{
	/* Pending means reaped: the pid is no longer ours. */
	if (ev_is_active(&supervisor->child) && !ev_is_pending(&supervisor->child))
		kill(supervisor->child.pid, SIGKILL);
}

static void explain_crash(const struct supervisor *supervisor, struct failure *failure)
{
	char status[96];

	child_describe_status(supervisor->child.rstatus, status, sizeof(status));
	failure_set(failure,
		    "the process that runs libbabeltrace2 %s; unless it was killed, the trace is "
		    "damaged or has hit a bug in that library: try --reader native",
		    status);
}

static void on_report(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct supervisor *supervisor = timer->data;
	struct failure failure = supervisor->ending.failure;
	const enum source_end end = supervisor->has_ending ? supervisor->ending.end : SOURCE_BROKEN;

	(void) loop, (void) events;
	if (!supervisor->has_ending)
		explain_crash(supervisor, &failure);
	failure_set(&failure, "cannot read %s: %s", supervisor->subject, failure.message);
	if (end == SOURCE_FINISHED)
		supervisor->progress = 1;
	supervisor->sink.ended(supervisor->sink.context, end,
			       end == SOURCE_FINISHED ? NULL : &failure);
}

/* The end waits for the child, so that a new reader finds the session free of this one. */
static void report_if_over(struct supervisor *supervisor)
{
	if (supervisor->pipe.fd < 0 && !ev_is_active(&supervisor->child))
		ev_timer_start(supervisor->loop, &supervisor->report);
}

static void give_up(struct supervisor *supervisor, const struct failure *failure)
{
	supervisor->has_ending = true;
	supervisor->ending = (struct frame_ending){ SOURCE_BROKEN, *failure };
	kill_child(supervisor);
	close_pipe(supervisor);
	report_if_over(supervisor);
}

static void on_child(struct ev_loop *loop, ev_child *child, int events)
{
	(void) events;
	ev_child_stop(loop, child);
	report_if_over(child->data);
}

static void dispatch(struct supervisor *supervisor)
{
	const struct source_sink *sink = &supervisor->sink;
	struct event_batch batch;

	switch ((enum frame_type) supervisor->header.type) {
	case FRAME_ATTACHED:
		if (supervisor->live)
			sink->attached(sink->context);
		break;
	case FRAME_DESCRIBED:
		sink->described(sink->context, &supervisor->body->trace);
		break;
	case FRAME_BATCH:
		batch = frame_batch(&supervisor->header, supervisor->body);
		supervisor->newest = batch.events[batch.count - 1].time;
		supervisor->progress = supervisor->header.progress;
		sink->delivered(sink->context, &batch);
		break;
	case FRAME_VACANT:
		if (sink->vacant)
			sink->vacant(sink->context);
		break;
	case FRAME_CAUGHT_UP:
		if (supervisor->live)
			sink->caught_up(sink->context);
		break;
	case FRAME_ENDED:
		supervisor->has_ending = true;
		supervisor->ending = supervisor->body->ending;
		break;
	}
}

/* Reads on into the part of the frame that is its bytes `start` to `end`. True once it is whole. */
static bool receive(struct supervisor *supervisor, void *part, size_t start, size_t end)
{
	if (supervisor->received >= end)
		return true;

	const ssize_t count =
		read(supervisor->pipe.fd, (char *) part + supervisor->received - start,
		     end - supervisor->received);

	if (count > 0) {
		supervisor->received += (size_t) count;
	} else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
		close_pipe(supervisor);
		report_if_over(supervisor);
	}
	return supervisor->received == end;
}

/* One frame for each turn of the loop, so that a flood delays nobody else. */
static void on_readable(struct ev_loop *loop, ev_io *io, int events)
{
	static const struct failure nonsense = { "libbabeltrace2 gave nonsense; " DAMAGE_REMEDY };
	struct supervisor *supervisor = io->data;
	struct frame_header *header = &supervisor->header;

	(void) loop, (void) events;
	if (!receive(supervisor, header, 0, sizeof(*header)))
		return;
	if (!frame_header_is_valid(header)) {
		give_up(supervisor, &nonsense);
		return;
	}
	if (!receive(supervisor, supervisor->body, sizeof(*header), sizeof(*header) + header->size))
		return;
	supervisor->received = 0;
	if (frame_body_is_valid(header, supervisor->body, supervisor->newest))
		dispatch(supervisor);
	else
		give_up(supervisor, &nonsense);
}

static void supervisor_pause(struct source *source, bool paused)
{
	struct supervisor *supervisor = (struct supervisor *) source;

	if (paused)
		ev_io_stop(supervisor->loop, &supervisor->pipe);
	else if (supervisor->pipe.fd >= 0)
		ev_io_start(supervisor->loop, &supervisor->pipe);
}

static double supervisor_progress(const struct source *source)
{
	return ((const struct supervisor *) source)->progress;
}

static void supervisor_close(struct source *source)
{
	struct supervisor *supervisor = (struct supervisor *) source;

	kill_child(supervisor);
	close_pipe(supervisor);
	ev_child_stop(supervisor->loop, &supervisor->child);
	ev_timer_stop(supervisor->loop, &supervisor->report);
	g_free(supervisor->subject);
	g_free(supervisor->body);
	g_free(supervisor);
}

static bool start_child(struct supervisor *supervisor, const struct read_request *request,
			const char *const *argv, struct failure *failure)
{
	int input[2] = { -1, -1 }, ends[2];

	_Static_assert(sizeof(*request) <= PIPE_BUF, "an empty pipe takes it whole");
	if (pipe2(input, O_CLOEXEC) || pipe2(ends, O_CLOEXEC)) {
		failure_set(failure, "no pipe to be had (%s); raise the limit on open files",
			    strerror(errno));
		close(input[0]);
		close(input[1]);
		return false;
	}
	io_write_all(input[1], request, sizeof(*request));
	close(input[1]);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	if (!supervisor->live)
		fcntl(ends[0], F_SETPIPE_SZ, RECORDING_PIPE_SIZE);
	ev_io_set(&supervisor->pipe, ends[0], EV_READ);

	/* Its stderr is where libbabeltrace2 logs, whatever it is told. */
	const struct child_spec spec = {
		.argv = argv, .input = input[0], .output = ends[1], .errors = -1
	};
	const pid_t pid = child_spawn(&spec, failure);

	close(input[0]);
	close(ends[1]);
	if (pid < 0)
		return failure_set(failure, "%s; check /proc and the limit on processes",
				   failure->message);
	ev_child_set(&supervisor->child, pid, 0);
	ev_child_start(supervisor->loop, &supervisor->child);
	ev_io_start(supervisor->loop, &supervisor->pipe);
	return true;
}

/* Takes `subject`. */
static struct source *supervisor_open(struct ev_loop *loop, const struct read_request *request,
				      const char *const *argv, char *subject,
				      const struct source_sink *sink)
{
	static const struct source_operations operations = {
		.pause = supervisor_pause,
		.progress = supervisor_progress,
		.close = supervisor_close,
	};
	struct supervisor *supervisor = g_new0(struct supervisor, 1);
	struct failure failure;

	supervisor->source = (struct source){ .operations = &operations, .name = "babeltrace" };
	supervisor->loop = loop;
	supervisor->sink = *sink;
	supervisor->subject = subject;
	supervisor->live = request->live;
	supervisor->body = g_new(union frame_body, 1);
	ev_io_init(&supervisor->pipe, on_readable, -1, EV_READ);
	ev_child_init(&supervisor->child, on_child, 0, 0);
	ev_timer_init(&supervisor->report, on_report, 0, 0);
	supervisor->pipe.data = supervisor->child.data = supervisor->report.data = supervisor;
	if (!start_child(supervisor, request, argv, &failure))
		give_up(supervisor, &failure);
	return &supervisor->source;
}

struct source *babeltrace_open_recording(struct ev_loop *loop, const struct recording *recording,
					 const struct call_events *calls,
					 const struct source_sink *sink)
{
	const GPtrArray *directories = recording->directories;
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	char *subject = g_strconcat(directories->pdata[0],
				    directories->len > 1 ? " and the traces beside it" : "", NULL);

	g_strv_builder_add_many(words, CHILD_SELF, READER_CHILD, NULL);
	for (guint i = 0; i < directories->len; i++)
		g_strv_builder_add(words, directories->pdata[i]);

	g_auto(GStrv) argv = g_strv_builder_end(words);

	return supervisor_open(loop, &(struct read_request){ .calls = *calls },
			       (const char *const *) argv, subject, sink);
}

struct source *babeltrace_open_live(struct ev_loop *loop, const struct relay_address *relay,
				    const struct relay_session *domains, size_t domain_count,
				    const struct call_events *calls, const struct source_sink *sink)
{
	struct read_request request = { *calls, true, *relay, domains[0] };
	char *url = url_format(relay, domains->host, domains->name);
	const char *const argv[] = { CHILD_SELF, READER_CHILD, url, NULL };

	for (size_t i = 1; i < domain_count; i++)
		request.session.id = MAX(request.session.id, domains[i].id);
	return supervisor_open(loop, &request, argv, url, sink);
}
