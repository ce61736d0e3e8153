#include "src/outputs/print.h"

#include "live/system/clock.h"
#include "src/outputs/storm.h"
#include "src/render/prose.h"
#include "src/render/render.h"
#include "src/util/log.h"
#include "src/util/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

/* A reader that keeps reading is let further behind, since a storm outruns any. */
#define QUEUE_BYTES (4 << 20)
#define STORM_QUEUE_BYTES (64 << 20)
#define STUCK_AFTER_S 1.0
#define LOG_QUEUE_BYTES (256 << 10)
#define CHECK_PERIOD_S 1.0
/* At the exit, for each step of a log that is slow. Its last line may be the reason for the exit.
 */
#define LOG_DRAIN_NS (100 * NS_PER_MS)
#define LOG_DRAIN_STEPS 20

struct print_settings {
	enum {
		FORMAT_AUTO,
		FORMAT_TEXT,
		FORMAT_JSON,
	} format;
	bool summary;
};

/* clang-format off */
static const struct option_row options[] = {
	{ { "format", "auto|text|json", "By default text on a terminal, otherwise JSON", 0 },
	  FOR_ALL, OPTION_CHOICE, .offset = offsetof(struct print_settings, format) },
	{ { "summary", NULL, "Print each session's totals when it ends", 0 },
	  FOR_ALERTING, OPTION_SWITCH, .offset = offsetof(struct print_settings, summary) },
	{ .uses = 0 },
};
/* clang-format on */

struct printer {
	struct runtime *runtime;
	const struct print_settings *settings;
	struct writer records, log;
	struct pacer *pacer;
	struct storms *storms;
	bool terminal, as_json;
	bool gone;	   /* nobody will ever read stdout again */
	bool dropping;	   /* and that has been said */
	uint64_t reported; /* drops */
	ev_timer check;
};

static bool wants_json(const struct print_settings *settings)
{
	static const char *const names[] = { [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json" };

	return cli_wants_json(names[settings->format]);
}

bool print_wants_json(const struct settings *settings)
{
	return wants_json(settings_of(settings, &print_output.options));
}

static void write_log(void *context, const char *line, size_t length)
{
	struct printer *printer = context;

	if (!writer_put(&printer->log, line, length))
		printer->runtime->counters.log_drops++;
}

static void drop(struct printer *printer, size_t count, const char *why)
{
	printer->runtime->counters.stdout_drops += count;
	if (!printer->dropping)
		log_warning("dropping records: %s; analysis and the other outputs go on", why);
	printer->dropping = true;
}

static void report_drops(struct printer *printer)
{
	const uint64_t drops = printer->runtime->counters.stdout_drops;

	if (drops > printer->reported)
		log_warning("%" PRIu64 " records were dropped from stdout",
			    drops - printer->reported);
	printer->reported = drops;
	printer->dropping = false;
}

static void give_up(struct printer *printer, enum exit_status status)
{
	printer->gone = true;
	runtime_stop(printer->runtime, status);
}

static void collect_failures(struct printer *printer)
{
	const size_t failures = printer->records.failures;
	const int error = printer->records.error;

	printer->records.failures = 0;
	if (!failures || printer->gone)
		return;
	if (error == EPIPE || error == ECONNRESET) {
		give_up(printer, STATUS_OK);
	} else if (printer->runtime->live) {
		drop(printer, failures, strerror(error));
	} else {
		log_error("cannot write to stdout: %s; send it somewhere else", strerror(error));
		give_up(printer, STATUS_FAILED);
	}
}

static bool is_being_read(const struct printer *printer)
{
	return clock_monotonic_s() - printer->records.moved_at < STUCK_AFTER_S;
}

static void print(struct printer *printer, const GString *text)
{
	if (printer->runtime->live)
		printer->records.limit = is_being_read(printer) ? STORM_QUEUE_BYTES : QUEUE_BYTES;
	if (text->len && !printer->gone && !writer_put(&printer->records, text->str, text->len))
		drop(printer, 1, "stdout is not being read");
	collect_failures(printer);
}

static void tell_storms(struct printer *printer, const char *place, int64_t now)
{
	g_autoptr(GString) text = g_string_new(NULL);

	storms_tell(printer->storms, place, now, text);
	print(printer, text);
}

static size_t print_backlog(const void *self)
{
	const struct printer *printer = self;

	return printer->gone ? 0 : worker_backlog(printer->records.worker);
}

/* A closed pipe is noticed here even if no alert comes to be written to it. */
static void on_check(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct printer *printer = timer->data;
	struct pollfd out = { .fd = STDOUT_FILENO };
	const uint64_t drops = printer->runtime->counters.stdout_drops;

	(void) loop, (void) events;
	tell_storms(printer, "", STORMS_END);
	if (poll(&out, 1, 0) > 0 && out.revents & POLLERR && !printer->terminal)
		give_up(printer, STATUS_OK);
	if (drops == printer->runtime->counters.stdout_drops && !print_backlog(printer))
		report_drops(printer);
}

static void print_hurry(void *self, bool hands_over)
{
	(void) hands_over;
	tell_storms(self, "", STORMS_END);
}

static size_t print_owed(const void *self)
{
	return is_being_read(self) ? print_backlog(self) : 0;
}

static void print_open(void *self, const struct output_context *context)
{
	struct printer *printer = self;

	printer->runtime = context->runtime;
	printer->pacer = context->records;
	printer->storms = storms_new();
	printer->terminal = isatty(STDOUT_FILENO);
	ev_timer_init(&printer->check, on_check, CHECK_PERIOD_S, CHECK_PERIOD_S);
	printer->check.data = printer;
	ev_timer_start(context->runtime->loop, &printer->check);
}

static bool print_configure(void *self, const void *settings, struct failure *failure)
{
	struct printer *printer = self;
	const struct runtime *runtime = printer->runtime;

	printer->settings = settings;
	printer->as_json = wants_json(settings);
	if (printer->records.worker)
		return true;
	if (!writer_open(&printer->records, runtime->loop, STDOUT_FILENO,
			 runtime->live ? QUEUE_BYTES : SIZE_MAX, failure))
		return false;
	if (!runtime->live)
		return true;
	if (!writer_open(&printer->log, runtime->loop, STDERR_FILENO, LOG_QUEUE_BYTES, failure))
		return false;
	log_divert(write_log, printer);
	return true;
}

static void drain_log(struct worker *worker)
{
	size_t before = SIZE_MAX;

	for (int step = 0;
	     step < LOG_DRAIN_STEPS && worker_backlog(worker) && worker_backlog(worker) < before;
	     step++) {
		before = worker_backlog(worker);
		worker_wait(worker, 0, LOG_DRAIN_NS);
	}
}

static void print_close(void *self)
{
	struct printer *printer = self;

	ev_timer_stop(printer->runtime->loop, &printer->check);
	collect_failures(printer);
	printer->runtime->counters.stdout_drops += print_backlog(printer);
	if (!printer->gone)
		report_drops(printer);
	worker_close(printer->records.worker);
	drain_log(printer->log.worker);
	log_divert(NULL, NULL);
	worker_close(printer->log.worker);
	storms_free(printer->storms);
}

/* Takes the object over. */
static void append_json(GString *text, json_t *object)
{
	g_autofree char *line = json_line(object);

	g_string_append(text, line);
	json_decref(object);
}

static void print_alert(void *self, const struct record *record)
{
	struct printer *printer = self;
	const char *no_colour = g_getenv("NO_COLOR");
	g_autoptr(GString) text = g_string_new(NULL);

	if (printer->as_json)
		append_json(text, render_record(record));
	else if (!storms_fold(printer->storms, record))
		prose_alert(text, record,
			    printer->terminal && !(no_colour && *no_colour) &&
				    g_strcmp0(g_getenv("TERM"), "dumb"));
	print(printer, text);
}

static void print_advance(void *self, const struct view *view)
{
	struct printer *printer = self;

	if (storms_are_none(printer->storms))
		return;

	g_autofree char *place = record_place_of(view);

	tell_storms(printer, place, view->host->model.now);
}

/* The last that is printed of a session, which by then may be gone. */
struct epilogue {
	char *place;
	GString *summary;
};

static void print_epilogue(void *printer, void *data)
{
	struct epilogue *epilogue = data;

	tell_storms(printer, epilogue->place, STORMS_END);
	print(printer, epilogue->summary);
	g_string_free(epilogue->summary, TRUE);
	g_free(epilogue->place);
	g_free(epilogue);
}

static void print_summary(void *self, const struct view *view)
{
	struct printer *printer = self;
	struct epilogue *epilogue = g_new(struct epilogue, 1);
	const bool is_wanted = printer->settings->summary && view->reader;

	*epilogue = (struct epilogue){ record_place_of(view), g_string_new(NULL) };
	if (is_wanted && printer->as_json)
		append_json(epilogue->summary, render_summary(view));
	else if (is_wanted)
		prose_summary(epilogue->summary, view);
	pacer_add(printer->pacer, (struct errand){ print_epilogue, printer, epilogue });
}

const struct output_kind print_output = {
	.options = { options, .size = sizeof(struct print_settings) },
	.size = sizeof(struct printer),
	.open = print_open,
	.configure = print_configure,
	.close = print_close,
	.deliver = print_alert,
	.advance = print_advance,
	.session_ended = print_summary,
	.backlog = print_backlog,
	.hurry = print_hurry,
	.owed = print_owed,
};
