#include "src/analysis/playback.h"

#include "src/util/log.h"

#include <stdio.h>
#include <unistd.h>

/* Reading pauses while the outputs hold this many records. */
#define BACKLOG_LIMIT 256
#define POLL_S 0.01
#define PROGRESS_PERIOD_US 200000

struct playback {
	struct session *session;
	struct company *company;
	struct source *reader;
	struct playback_end end;
	struct failure *failure;
	bool done, failed;
	bool paused;
	gint64 progress_due; /* 0 if progress is not shown */
	bool progress_shown;
};

static void on_described(void *context, const struct trace_info *trace)
{
	session_describe(((struct playback *) context)->session, trace);
}

static void follow_backlog(struct playback *playback)
{
	const bool paused = playback->done || company_is_behind(playback->company) ||
			    outputs_backlog(playback->session->analysis->outputs) > BACKLOG_LIMIT;

	if (paused != playback->paused)
		source_pause(playback->reader, paused);
	playback->paused = paused;
}

/* Applies what comes up to the last time, and then that time itself. */
static void apply_last(struct playback *playback, struct event_batch batch)
{
	const struct event end = { .time = playback->end.last, .cpu = ID_UNKNOWN };

	while (batch.count && batch.events[batch.count - 1].time > end.time)
		batch.trace_events -=
			event_is_counted(&batch.events[--batch.count]) && batch.trace_events;
	if (batch.count)
		session_apply(playback->session, &batch);
	session_apply(playback->session, &(struct event_batch){ &end, 1, "", 0 });
	playback->done = true;
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct playback *playback = context;
	const struct host *host = playback->session->host;

	playback->session->scope.view.reader = playback->reader->name;
	if (playback->done)
		return;
	if (playback->end.last && batch->count &&
	    batch->events[batch->count - 1].time > playback->end.last)
		apply_last(playback, *batch);
	else
		session_apply(playback->session, batch);
	playback->done |= playback->end.wanted && host->model.now > playback->end.wanted &&
			  host->model.history.bytes > host->model.history.limits.bytes / 2;
	follow_backlog(playback);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct session *session = ((struct playback *) context)->session;

	log_at(warning ? LEVEL_WARNING : LEVEL_VERBOSE, "%s/%s: %s", session->host_name,
	       session->name, message);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct playback *playback = context;

	playback->done = true;
	playback->failed = end != SOURCE_FINISHED;
	if (playback->failed)
		*playback->failure = *failure;
	else
		playback->session->scope.view.reader = playback->reader->name;
}

static void ignore(void *context)
{
	(void) context;
}

/* The cursor goes back to the left, so that any line that comes next covers the progress. */
static void on_poll(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct playback *playback = timer->data;

	(void) loop, (void) events;
	if (playback->done || !playback->progress_due ||
	    g_get_monotonic_time() < playback->progress_due)
		return;
	fprintf(stderr, "reading: %.0f%%\r", 100 * source_progress(playback->reader));
	playback->progress_due = g_get_monotonic_time() + PROGRESS_PERIOD_US;
	playback->progress_shown = true;
}

bool playback_run(struct session *session, const struct recording *recording,
		  struct company *company, struct playback_end end, struct failure *failure)
{
	const struct runtime *runtime = session->analysis->runtime;
	struct playback playback = { session, company, .end = end, .failure = failure };
	const struct source_sink sink = {
		.attached = ignore,
		.described = on_described,
		.delivered = on_delivered,
		.caught_up = ignore,
		.noted = on_noted,
		.ended = on_ended,
		.context = &playback,
		.folds_wakings = true,
	};
	ev_timer poll;

	if (isatty(STDERR_FILENO) && log_shows(LEVEL_INFO))
		playback.progress_due = g_get_monotonic_time();
	ev_timer_init(&poll, on_poll, POLL_S, POLL_S);
	poll.data = &playback;
	ev_timer_start(runtime->loop, &poll);
	playback.reader = reader_open_recording(runtime->loop, recording,
						&session->analysis->settings->reader, &sink);
	company_accompany(company, session, recording);
	while (!playback.done && !runtime->stopping) {
		follow_backlog(&playback);
		ev_run(runtime->loop, EVRUN_ONCE);
	}
	ev_timer_stop(runtime->loop, &poll);
	source_close(playback.reader);
	if (playback.progress_shown)
		fputs("\033[K", stderr);
	return !playback.failed;
}

struct survey {
	int64_t last;
	bool done;
};

static void survey_described(void *context, const struct trace_info *trace)
{
	(void) context, (void) trace;
}

static void survey_delivered(void *context, const struct event_batch *batch)
{
	if (batch->count)
		((struct survey *) context)->last = batch->events[batch->count - 1].time;
}

static void survey_noted(void *context, bool warning, const char *message)
{
	(void) context, (void) warning, (void) message;
}

static void survey_ended(void *context, enum source_end end, const struct failure *failure)
{
	(void) end, (void) failure;
	((struct survey *) context)->done = true;
}

int64_t playback_find_end(const struct analysis *analysis, const struct recording *recording)
{
	struct survey survey = { 0 };
	const struct source_sink sink = { ignore,	survey_described, survey_delivered,  ignore,
					  survey_noted, survey_ended,	  .context = &survey };
	struct source *reader = reader_open_recording(analysis->runtime->loop, recording,
						      &analysis->settings->reader, &sink);

	while (!survey.done && !analysis->runtime->stopping)
		ev_run(analysis->runtime->loop, EVRUN_ONCE);
	source_close(reader);
	return survey.last;
}
