#include "src/outputs/hooks.h"

#include "live/system/child.h"
#include "src/render/render.h"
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

#define AT(member) offsetof(struct hook_settings, member)

/* clang-format off */
static const struct option_row rows[] = {
	{ { "exec", "COMMAND", "Run for each alert, JSON on stdin; repeatable", 0 },
	  FOR_ALERTING, OPTION_LIST, .offset = AT(commands) },
	{ { "exec-timeout", "TIME", "Kill a hook after this long (10s)", 0 },
	  FOR_ALERTING, OPTION_QUANTITY, AT(timeout), "10s", UNIT_DURATION, 1e6, .most = 3600e9 },
	{ .uses = 0 },
};
/* clang-format on */

struct hook {
	const struct hooks *hooks;
	char *command;
	GQueue waiting; /* records */
	GQueue running; /* struct hook_run, oldest first */
	ev_timer overlap;
	uint64_t drops; /* since they were last reported */
};

struct hook_run {
	struct hook *hook;
	const struct record *record;
	ev_child child;
	ev_timer limit;
	bool timed_out;
};

struct hooks {
	struct runtime *runtime;
	const struct hook_settings *settings;
	GPtrArray *each; /* also those that a reload removed, until they have finished */
};

static void start_next(struct hook *hook);

static void fail(struct hook *hook, const struct record *record, const char *how)
{
	hook->hooks->runtime->counters.hook_failures++;
	log_warning("hook '%s' %s, for %s %s; try it by hand with an alert on stdin", hook->command,
		    how, record->kind->name, record->fired ? "resolved" : "firing");
}

static void run_free(struct hook_run *run)
{
	ev_child_stop(run->hook->hooks->runtime->loop, &run->child);
	ev_timer_stop(run->hook->hooks->runtime->loop, &run->limit);
	g_queue_remove(&run->hook->running, run);
	record_unref(run->record);
	g_free(run);
}

static void on_run_end(struct ev_loop *loop, ev_child *child, int events)
{
	struct hook_run *run = child->data;
	struct hook *hook = run->hook;
	char how[128];

	(void) events;
	child_describe_status(child->rstatus, how, sizeof(how));
	if (run->timed_out)
		snprintf(how, sizeof(how), "timed out after %s and was killed",
			 units_duration((int64_t) hook->hooks->settings->timeout).text);
	if (child->rstatus)
		fail(hook, run->record, how);
	if (g_queue_peek_tail(&hook->running) == run)
		ev_timer_stop(loop, &hook->overlap);
	run_free(run);
	start_next(hook);
}

static void on_run_limit(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct hook_run *run = timer->data;

	(void) loop, (void) events;
	run->timed_out = true;
	kill(-run->child.pid, SIGKILL);
}

static char **set_variable(char **environment, const char *key, const char *value)
{
	g_autofree char *upper = g_ascii_strup(key, -1);
	g_autofree char *name = g_strconcat("SCHEDWATCH_", upper, NULL);
	g_autofree char *text = text_printable(value ? value : "");

	return g_environ_setenv(environment, name, text, TRUE);
}

static char **environment_for(const struct record *record)
{
	static const char *const keys[] = {
		"id",	   "rule",    "name",	   "state",	"severity", "time",
		"since",   "host",    "session",   "vm",	"vm_pid",   "vcpu",
		"tid",	   "value",   "threshold", "unit",	"cause",    "reason",
		"summary", "vm_uuid", "cgroup",	   "container",
	};
	const struct named_blame *blame = &record->evidence.blame;
	const struct named_thread *culprit = &blame->culprits[0].thread;
	g_autofree char *tid = blame->count ? g_strdup_printf("%" PRId32, culprit->tid) : NULL;
	g_autofree char *comm = g_utf8_make_valid(comm_string(&culprit->comm).text, -1);
	g_autoptr(GHashTable) fields = render_fields(record);
	char **environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		environment =
			set_variable(environment, keys[i], g_hash_table_lookup(fields, keys[i]));
	if (record->boot)
		environment = set_variable(environment, "boot", record->boot);
	return set_variable(set_variable(environment, "culprit", comm), "culprit_tid", tid);
}

/* The record is a file in memory rather than a pipe, so a hook need not read it. */
static pid_t spawn(const struct hook *hook, const struct record *record, struct failure *failure)
{
	g_autoptr(json_t) object = render_record(record);
	g_autofree char *line = json_line(object);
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

static void start(struct hook *hook, const struct record *record)
{
	struct ev_loop *loop = hook->hooks->runtime->loop;
	struct failure failure;
	const pid_t pid = spawn(hook, record, &failure);

	if (pid < 0) {
		fail(hook, record, failure.message);
		record_unref(record);
		return;
	}

	struct hook_run *run = g_new0(struct hook_run, 1);

	run->hook = hook;
	run->record = record;
	run->child.data = run->limit.data = run;
	ev_child_init(&run->child, on_run_end, pid, 0);
	ev_child_start(loop, &run->child);
	ev_now_update(loop);
	ev_timer_init(&run->limit, on_run_limit, hook->hooks->settings->timeout / 1e9, 0);
	ev_timer_start(loop, &run->limit);
	ev_timer_again(loop, &hook->overlap);
	g_queue_push_tail(&hook->running, run);
}

static bool is_running(const struct hook *hook, const struct record *record)
{
	for (const GList *link = hook->running.head; link; link = link->next)
		if (!strcmp(((struct hook_run *) link->data)->record->id, record->id))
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
		const struct record *record = link->data;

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

static size_t backlog_of(const struct hook *hook)
{
	return hook->waiting.length + hook->running.length;
}

static void hook_free(gpointer data)
{
	struct hook *hook = data;

	hook->drops += backlog_of(hook);
	report_drops(hook);
	while (hook->running.length) {
		struct hook_run *run = g_queue_peek_head(&hook->running);

		kill(-run->child.pid, SIGKILL);
		run_free(run);
	}
	g_queue_clear_full(&hook->waiting, (GDestroyNotify) record_unref);
	ev_timer_stop(hook->hooks->runtime->loop, &hook->overlap);
	g_free(hook->command);
	g_free(hook);
}

static struct hook *get_hook(struct hooks *hooks, const char *command)
{
	for (guint i = 0; i < hooks->each->len; i++)
		if (!strcmp(((struct hook *) hooks->each->pdata[i])->command, command))
			return hooks->each->pdata[i];

	struct hook *hook = g_new0(struct hook, 1);

	hook->hooks = hooks;
	hook->command = g_strdup(command);
	ev_timer_init(&hook->overlap, on_overlap, 0, OVERLAP_AFTER_S);
	hook->overlap.data = hook;
	g_ptr_array_add(hooks->each, hook);
	return hook;
}

static void enqueue(struct hook *hook, const struct record *record)
{
	if (hook->hooks->runtime->live && hook->waiting.length >= QUEUE_LIMIT) {
		hook->hooks->runtime->counters.hook_drops++;
		if (!hook->drops++)
			log_warning("dropping records: hook '%s' is %d behind; make it faster",
				    hook->command, QUEUE_LIMIT);
		return;
	}
	g_queue_push_tail(&hook->waiting, (gpointer) record_ref(record));
	start_next(hook);
}

static void hooks_deliver(void *self, const struct view *view, const struct record *record)
{
	struct hooks *hooks = self;
	const GPtrArray *commands = hooks->settings->commands;

	(void) view;
	for (guint i = 0; i < commands->len; i++)
		enqueue(get_hook(hooks, commands->pdata[i]), record);
}

static size_t hooks_backlog(const void *self)
{
	const struct hooks *hooks = self;
	size_t backlog = 0;

	for (guint i = 0; i < hooks->each->len; i++)
		backlog += backlog_of(hooks->each->pdata[i]);
	return backlog;
}

static bool hooks_configure(void *self, const void *settings, struct failure *failure)
{
	struct hooks *hooks = self;

	(void) failure;
	hooks->settings = settings;
	for (guint i = hooks->each->len; i-- > 0;)
		if (!backlog_of(hooks->each->pdata[i]))
			g_ptr_array_remove_index(hooks->each, i);
	return true;
}

static void hooks_open(void *self, const struct output_context *context)
{
	*(struct hooks *) self =
		(struct hooks){ context->runtime,
				.each = g_ptr_array_new_with_free_func(hook_free) };
}

static void hooks_close(void *self)
{
	g_ptr_array_unref(((struct hooks *) self)->each);
}

const struct output_kind hooks_output = {
	.options = { rows, .size = sizeof(struct hook_settings) },
	.size = sizeof(struct hooks),
	.open = hooks_open,
	.close = hooks_close,
	.configure = hooks_configure,
	.deliver = hooks_deliver,
	.backlog = hooks_backlog,
};
