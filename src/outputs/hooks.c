/* --exec: runs a command for each record. Each command has a queue of its own. */
#include "live/system/child.h"
#include "src/monitor.h"
#include "src/util/log.h"
#include "src/util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define QUEUE_LIMIT 1024
#define RUNNING_LIMIT 8
/* Runs of a quick command never overlap. A slow one holds other alerts up only this long. */
#define OVERLAP_AFTER_S 0.5

/*
 * The shell that stands between us and a hook. It gets SIGTERM when this process dies, even by
 * SIGKILL, and takes the hook's whole process group with it.
 */
static const char guard[] = "trap 'kill -KILL 0' TERM; exec 3<&0; "
			    "/bin/sh -c \"$0\" <&3 3<&- & wait $! 2>/dev/null";

struct hook {
	struct monitor *monitor;
	char *command;
	GQueue waiting; /* records */
	GQueue running; /* struct run, oldest first */
	ev_timer overlap;
	uint64_t drops; /* since they were last reported */
};

struct run {
	struct hook *hook;
	json_t *record;
	ev_child child;
	ev_timer limit;
	bool timed_out;
};

struct hooks {
	struct monitor *monitor;
	GPtrArray *each; /* also those that a reload removed, until they have finished */
};

static void start_next(struct hook *hook);

static void fail(struct hook *hook, const json_t *record, const char *how)
{
	hook->monitor->counters.hook_failures++;
	log_warning("hook '%s' %s, for %s %s; try it by hand with an alert on stdin", hook->command,
		    how, json_get_text(record, "rule", ""), json_get_text(record, "state", ""));
}

static void run_free(struct run *run)
{
	ev_child_stop(run->hook->monitor->loop, &run->child);
	ev_timer_stop(run->hook->monitor->loop, &run->limit);
	g_queue_remove(&run->hook->running, run);
	json_decref(run->record);
	g_free(run);
}

static void on_run_end(struct ev_loop *loop, ev_child *child, int events)
{
	struct run *run = child->data;
	struct hook *hook = run->hook;
	char how[128];

	(void) events;
	child_describe_status(child->rstatus, how, sizeof(how));
	if (run->timed_out)
		snprintf(how, sizeof(how), "timed out after %s and was killed",
			 units_duration((int64_t) hook->monitor->config->hook_timeout).text);
	if (child->rstatus)
		fail(hook, run->record, how);
	if (g_queue_peek_tail(&hook->running) == run)
		ev_timer_stop(loop, &hook->overlap);
	run_free(run);
	start_next(hook);
}

static void on_run_limit(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct run *run = timer->data;

	(void) loop;
	(void) events;
	run->timed_out = true;
	kill(-run->child.pid, SIGKILL);
}

static char **set_variable(char **environment, const char *key, const json_t *value)
{
	g_autofree char *upper = g_ascii_strup(key, -1);
	g_autofree char *name = g_strconcat("SCHEDWATCH_", upper, NULL);
	g_autofree char *text =
		json_is_number(value)
			? g_strdup_printf("%.15g", json_number_value(value))
			: text_printable(json_is_string(value) ? json_string_value(value) : "");

	return g_environ_setenv(environment, name, text, TRUE);
}

static char **environment_for(const json_t *record)
{
	static const char *const keys[] = {
		"id",	     "rule",	"name",	 "state",  "severity", "time", "since",
		"host",	     "session", "vm",	 "vm_pid", "vcpu",     "tid",  "value",
		"threshold", "unit",	"cause", "reason", "summary",
	};
	const json_t *culprit = json_array_get(json_object_get(record, "culprits"), 0);
	char **environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		environment = set_variable(environment, keys[i], json_object_get(record, keys[i]));
	environment = set_variable(environment, "culprit", json_object_get(culprit, "comm"));
	return set_variable(environment, "culprit_tid", json_object_get(culprit, "tid"));
}

/* The record is a file in memory rather than a pipe, so a hook need not read it. */
static pid_t spawn(const struct hook *hook, const json_t *record, struct failure *failure)
{
	g_autofree char *line = json_line(record);
	g_auto(GStrv) environment = environment_for(record);
	const struct child_spec spec = {
		.argv = (const char *[]){ "/bin/sh", "-c", guard, hook->command, NULL },
		.environment = environment,
		.input = memfd_create("alert", MFD_CLOEXEC),
		.output = STDERR_FILENO,
		.errors = STDERR_FILENO,
		.death_signal = SIGTERM,
	};
	pid_t pid = -1;

	if (pwrite(spec.input, line, strlen(line), 0) < 0)
		failure_set(failure, "could not be given its input: %s", strerror(errno));
	else
		pid = child_spawn(&spec, failure);
	close(spec.input);
	return pid;
}

static void start(struct hook *hook, json_t *record)
{
	struct ev_loop *loop = hook->monitor->loop;
	struct failure failure;
	const pid_t pid = spawn(hook, record, &failure);

	if (pid < 0) {
		fail(hook, record, failure.message);
		json_decref(record);
		return;
	}

	struct run *run = g_new0(struct run, 1);

	run->hook = hook;
	run->record = record;
	run->child.data = run->limit.data = run;
	ev_child_init(&run->child, on_run_end, pid, 0);
	ev_child_start(loop, &run->child);
	ev_now_update(loop);
	ev_timer_init(&run->limit, on_run_limit, hook->monitor->config->hook_timeout / 1e9, 0);
	ev_timer_start(loop, &run->limit);
	ev_timer_again(loop, &hook->overlap);
	g_queue_push_tail(&hook->running, run);
}

static bool is_running(const struct hook *hook, const json_t *record)
{
	for (const GList *link = hook->running.head; link; link = link->next)
		if (json_equal(json_object_get(((struct run *) link->data)->record, "id"),
			       json_object_get(record, "id")))
			return true;
	return false;
}

static void report_drops(struct hook *hook)
{
	if (hook->drops)
		log_warning("%" PRIu64 " records were dropped from hook '%s'", hook->drops,
			    hook->command);
	hook->drops = 0;
}

/* The records of one alert keep their order: none starts while the one before it runs. */
static void start_next(struct hook *hook)
{
	for (GList *link = hook->waiting.head, *next;
	     link && !ev_is_active(&hook->overlap) && hook->running.length < RUNNING_LIMIT;
	     link = next) {
		json_t *record = link->data;

		next = link->next;
		if (is_running(hook, record))
			continue;
		g_queue_delete_link(&hook->waiting, link);
		start(hook, record);
	}
	if (!hook->waiting.length)
		report_drops(hook);
}

static void on_overlap(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) events;
	ev_timer_stop(loop, timer);
	start_next(timer->data);
}

static void hook_free(gpointer data)
{
	struct hook *hook = data;

	hook->drops += hook->waiting.length + hook->running.length;
	report_drops(hook);
	while (hook->running.length) {
		struct run *run = g_queue_peek_head(&hook->running);

		kill(-run->child.pid, SIGKILL);
		run_free(run);
	}
	g_queue_clear_full(&hook->waiting, (GDestroyNotify) json_decref);
	ev_timer_stop(hook->monitor->loop, &hook->overlap);
	g_free(hook->command);
	g_free(hook);
}

static struct hook *get_hook(struct hooks *hooks, const char *command)
{
	for (guint i = 0; i < hooks->each->len; i++)
		if (!strcmp(((struct hook *) hooks->each->pdata[i])->command, command))
			return hooks->each->pdata[i];

	struct hook *hook = g_new0(struct hook, 1);

	hook->monitor = hooks->monitor;
	hook->command = g_strdup(command);
	ev_timer_init(&hook->overlap, on_overlap, 0, OVERLAP_AFTER_S);
	hook->overlap.data = hook;
	g_ptr_array_add(hooks->each, hook);
	return hook;
}

static void enqueue(struct hook *hook, json_t *record)
{
	if (hook->monitor->mode == MONITOR_LIVE && hook->waiting.length >= QUEUE_LIMIT) {
		hook->monitor->counters.hook_drops++;
		if (!hook->drops++)
			log_warning("dropping records: hook '%s' is %d behind; make it faster",
				    hook->command, QUEUE_LIMIT);
		return;
	}
	g_queue_push_tail(&hook->waiting, json_incref(record));
	start_next(hook);
}

static void hooks_deliver(void *output, const struct session *session, json_t *record)
{
	struct hooks *hooks = output;
	const GPtrArray *commands = hooks->monitor->config->hooks;

	(void) session;
	for (guint i = 0; i < commands->len; i++)
		enqueue(get_hook(hooks, commands->pdata[i]), record);
}

static size_t backlog_of(const struct hook *hook)
{
	return hook->waiting.length + hook->running.length;
}

static size_t hooks_backlog(void *output)
{
	const struct hooks *hooks = output;
	size_t backlog = 0;

	for (guint i = 0; i < hooks->each->len; i++)
		backlog += backlog_of(hooks->each->pdata[i]);
	return backlog;
}

static bool hooks_configure(void *output, struct failure *failure)
{
	struct hooks *hooks = output;

	(void) failure;
	for (guint i = hooks->each->len; i-- > 0;)
		if (!backlog_of(hooks->each->pdata[i]))
			g_ptr_array_remove_index(hooks->each, i);
	return true;
}

static void *hooks_open(struct monitor *monitor)
{
	struct hooks *hooks = g_new0(struct hooks, 1);

	hooks->monitor = monitor;
	hooks->each = g_ptr_array_new_with_free_func(hook_free);
	return hooks;
}

static void hooks_close(void *output)
{
	g_ptr_array_unref(((struct hooks *) output)->each);
	g_free(output);
}

const struct output_kind hooks_output = {
	.open = hooks_open,
	.close = hooks_close,
	.configure = hooks_configure,
	.deliver = hooks_deliver,
	.backlog = hooks_backlog,
};
