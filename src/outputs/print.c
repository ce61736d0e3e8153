/* Records on stdout, and a log on stderr that cannot stall a watcher. */
#include "src/monitor.h"
#include "src/outputs/prose.h"
#include "src/util/log.h"
#include "src/util/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define QUEUE_BYTES (4 << 20)
#define LOG_QUEUE_BYTES (256 << 10)
#define CHECK_PERIOD_S 1.0
#define LOG_DRAIN_US 50000

struct printer {
	struct monitor *monitor;
	struct writer *records, *log;
	bool terminal;
	bool gone;	   /* nobody will ever read stdout again */
	bool dropping;	   /* and that has been said */
	uint64_t reported; /* drops */
	ev_timer check;
};

static void write_log(void *context, const char *line, size_t length)
{
	struct printer *printer = context;

	if (!writer_put(printer->log, line, length))
		printer->monitor->counters.log_drops++;
}

static void drop(struct printer *printer, size_t count, const char *why)
{
	printer->monitor->counters.stdout_drops += count;
	if (!printer->dropping)
		log_warning("dropping records: %s; analysis and the other outputs go on", why);
	printer->dropping = true;
}

static void report_drops(struct printer *printer)
{
	const uint64_t drops = printer->monitor->counters.stdout_drops;

	if (drops > printer->reported)
		log_warning("%" PRIu64 " records were dropped from stdout",
			    drops - printer->reported);
	printer->reported = drops;
	printer->dropping = false;
}

static void give_up(struct printer *printer, enum exit_status status)
{
	printer->gone = true;
	monitor_stop(printer->monitor, status);
}

static void collect_failures(struct printer *printer)
{
	int error;
	const size_t failures = writer_take_failures(printer->records, &error);

	if (!failures || printer->gone)
		return;
	if (error == EPIPE || error == ECONNRESET) {
		give_up(printer, STATUS_OK);
	} else if (printer->monitor->mode == MONITOR_LIVE) {
		drop(printer, failures, strerror(error));
	} else {
		log_error("cannot write to stdout: %s; send it somewhere else", strerror(error));
		give_up(printer, STATUS_FAILED);
	}
}

/* A closed pipe is noticed here even if no alert comes to be written to it. */
static void on_check(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct printer *printer = timer->data;
	struct pollfd out = { .fd = STDOUT_FILENO };
	const uint64_t drops = printer->monitor->counters.stdout_drops;

	(void) loop;
	(void) events;
	collect_failures(printer);
	if (poll(&out, 1, 0) > 0 && out.revents & POLLERR && !printer->terminal)
		give_up(printer, STATUS_OK);
	if (drops == printer->monitor->counters.stdout_drops && !writer_backlog(printer->records))
		report_drops(printer);
}

static void *print_open(struct monitor *monitor)
{
	struct printer *printer = g_new0(struct printer, 1);
	const bool live = monitor->mode == MONITOR_LIVE;

	printer->monitor = monitor;
	printer->terminal = isatty(STDOUT_FILENO);
	printer->records = writer_open(STDOUT_FILENO, live ? QUEUE_BYTES : SIZE_MAX);
	if (live) {
		printer->log = writer_open(STDERR_FILENO, LOG_QUEUE_BYTES);
		log_divert(write_log, printer);
	}
	ev_timer_init(&printer->check, on_check, CHECK_PERIOD_S, CHECK_PERIOD_S);
	printer->check.data = printer;
	ev_timer_start(monitor->loop, &printer->check);
	return printer;
}

static void print_close(void *output)
{
	struct printer *printer = output;
	const gint64 deadline = g_get_monotonic_time() + LOG_DRAIN_US;

	ev_timer_stop(printer->monitor->loop, &printer->check);
	collect_failures(printer);
	if (!printer->gone) {
		printer->monitor->counters.stdout_drops += writer_backlog(printer->records);
		report_drops(printer);
	}
	writer_close(printer->records);
	while (printer->log && writer_backlog(printer->log) && g_get_monotonic_time() < deadline)
		g_usleep(1000);
	log_divert(NULL, NULL);
	writer_close(printer->log);
	g_free(printer);
}

static void print(struct printer *printer, const json_t *record, bool is_alert)
{
	const char *no_colour = g_getenv("NO_COLOR");
	g_autoptr(GString) text = g_string_new(NULL);

	if (config_wants_json(printer->monitor->config)) {
		g_autofree char *line = json_line(record);

		g_string_append(text, line);
	} else if (is_alert) {
		prose_alert(text, record,
			    printer->terminal && !(no_colour && *no_colour) &&
				    g_strcmp0(g_getenv("TERM"), "dumb"));
	} else {
		prose_summary(text, record);
	}
	collect_failures(printer);
	if (!printer->gone && !writer_put(printer->records, text->str, text->len))
		drop(printer, 1, "stdout is not being read");
}

static void print_alert(void *output, const struct session *session, json_t *record)
{
	(void) session;
	print(output, record, true);
}

static void print_summary(void *output, const json_t *record)
{
	print(output, record, false);
}

static size_t print_backlog(void *output)
{
	struct printer *printer = output;

	return printer->gone ? 0 : writer_backlog(printer->records);
}

const struct output_kind print_output = {
	.open = print_open,
	.close = print_close,
	.deliver = print_alert,
	.summarize = print_summary,
	.backlog = print_backlog,
};
