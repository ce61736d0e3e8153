#include "src/outputs/hooks.h"

#include "live/system/child.h"
#include "live/system/clock.h"
#include "src/outputs/hook_queue.h"
#include "src/outputs/turn.h"
#include "src/render/render.h"
#include "src/util/log.h"
#include "src/util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECIPIENT_PREFIX "exec "
#define RUNNING_LIMIT 16
#define CRITICAL_RUNNING_LIMIT 24
/* On a recording, a quick command's runs follow one another, and so keep the records' order. */
#define OVERLAP_AFTER_S 0.05
/* In a hurry, a run has twice as long as the longest before it took, and this much more. */
#define HURRIED_MARGIN_S 0.3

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
	char *command, *name; /* the second is as a recipient */
	struct hook_queue queue;
	GQueue running; /* struct hook_run, oldest first */
	ev_timer overlap, turn;
	struct turn_budget starting; /* since starting a run holds up the loop */
	double longest;		     /* of the runs that ended by themselves, in seconds */
	uint64_t drops;		     /* since they were last reported */
};

struct hook_run {
	struct hook *hook;
	const struct record *record;
	double started_at;
	ev_child child;
	ev_timer limit;
	bool timed_out;
};

struct hooks {
	struct runtime *runtime;
	const struct output_context *context;
	const struct hook_settings *settings;
	GPtrArray *each; /* also those that a reload removed, until they have finished */
	bool hurried, hands_over;
};

static void fail(struct hook *hook, const struct record *record, const char *how)
{
	hook->hooks->runtime->counters.hook_failures++;
	log_warning("hook '%s' %s, for %s %s; try it by hand with an alert on stdin", hook->command,
		    how, record->kind->name, record->fired ? "resolved" : "firing");
}

static void sign(const struct hook *hook, const struct record *record)
{
	hook->hooks->context->sign(hook->hooks->context->context, hook->name, record);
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
			 units_duration((int64_t) (run->limit.repeat * 1e9)).text);
	else
		hook->longest = MAX(hook->longest, clock_monotonic_s() - run->started_at);
	if (child->rstatus)
		fail(hook, run->record, how);
	if (g_queue_peek_tail(&hook->running) == run)
		ev_timer_stop(loop, &hook->overlap);
	if (!run->timed_out || !hook->hooks->hands_over)
		sign(hook, run->record);
	hook_queue_done(&hook->queue, run->record);
	run_free(run);
	/* libev reaps until no child is left, so quick runs begun here would starve the loop. */
	ev_timer_start(loop, &hook->turn);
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

static char **environment_for(json_t *record)
{
	static const char *const keys[] = {
		"id",	   "rule",    "name",	   "state",	"severity", "time",
		"since",   "host",    "session",   "vm",	"vm_pid",   "vcpu",
		"tid",	   "value",   "threshold", "unit",	"cause",    "reason",
		"summary", "vm_uuid", "cgroup",	   "container", "culprit",  "culprit_tid",
	};
	g_autoptr(GHashTable) fields = render_fields(record);
	char **environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		environment =
			set_variable(environment, keys[i], g_hash_table_lookup(fields, keys[i]));
	if (g_hash_table_contains(fields, "boot"))
		environment =
			set_variable(environment, "boot", g_hash_table_lookup(fields, "boot"));
	return environment;
}

/* The record is a file in memory rather than a pipe, so a hook need not read it. */
static pid_t spawn(const struct hook *hook, const struct record *record, struct failure *failure)
{
	g_autoptr(json_t) object = render_record(record);
	g_autofree char *line = json_line(object);
	g_auto(GStrv) environment = environment_for(object);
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

static void limit_run(struct hook_run *run)
{
	const struct hooks *hooks = run->hook->hooks;
	const double usual = hooks->settings->timeout / 1e9;

	run->limit.repeat =
		hooks->hurried ? MIN(usual, 2 * run->hook->longest + HURRIED_MARGIN_S) : usual;
	ev_now_update(hooks->runtime->loop);
	ev_timer_again(hooks->runtime->loop, &run->limit);
}

static void start(struct hook *hook, const struct record *record)
{
	struct ev_loop *loop = hook->hooks->runtime->loop;
	struct failure failure;
	const pid_t pid = spawn(hook, record, &failure);

	if (pid < 0) {
		fail(hook, record, failure.message);
		sign(hook, record);
		hook_queue_done(&hook->queue, record);
		record_unref(record);
		return;
	}

	struct hook_run *run = g_new0(struct hook_run, 1);

	run->hook = hook;
	run->record = record;
	run->child.data = run->limit.data = run;
	ev_child_init(&run->child, on_run_end, pid, 0);
	ev_child_start(loop, &run->child);
	run->started_at = clock_monotonic_s();
	ev_init(&run->limit, on_run_limit);
	limit_run(run);
	if (!hook->hooks->runtime->live)
		ev_timer_again(loop, &hook->overlap);
	g_queue_push_tail(&hook->running, run);
}

static void report_drops(struct hook *hook)
{
	if (hook->drops)
		log_warning("%" PRIu64 " records were dropped from hook '%s'", hook->drops,
			    hook->command);
	hook->drops = 0;
}

static void start_next(struct hook *hook)
{
	struct ev_loop *loop = hook->hooks->runtime->loop;

	while (!hook->hooks->hands_over && !ev_is_active(&hook->overlap) &&
	       hook->running.length < CRITICAL_RUNNING_LIMIT) {
		if (!turn_has_time(&hook->starting, loop)) {
			ev_timer_start(loop, &hook->turn);
			break;
		}

		const int64_t before = clock_monotonic_ns();
		const struct record *record = hook_queue_take(
			&hook->queue,
			hook->running.length < RUNNING_LIMIT ? SEVERITY_INFO : SEVERITY_CRITICAL);

		if (!record)
			break;
		start(hook, record);
		turn_spend(&hook->starting, before);
	}
	if (!hook->queue.length)
		report_drops(hook);
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) events;
	ev_timer_stop(loop, timer);
	start_next(timer->data);
}

static size_t backlog_of(const struct hook *hook)
{
	return hook->queue.length + hook->running.length;
}

static void hook_free(gpointer data)
{
	struct hook *hook = data;

	hook->drops += hook->hooks->hands_over ? 0 : backlog_of(hook);
	report_drops(hook);
	while (hook->running.length) {
		struct hook_run *run = g_queue_peek_head(&hook->running);

		kill(-run->child.pid, SIGKILL);
		run_free(run);
	}
	hook_queue_release(&hook->queue);
	ev_timer_stop(hook->hooks->runtime->loop, &hook->overlap);
	ev_timer_stop(hook->hooks->runtime->loop, &hook->turn);
	g_free(hook->command);
	g_free(hook->name);
	g_free(hook);
}

static void on_dropped(void *context, const struct record *record)
{
	struct hook *hook = context;

	hook->hooks->runtime->counters.hook_drops++;
	if (!hook->drops++ && !hook->hooks->hurried)
		log_warning("dropping alerts that it has not heard of: hook '%s' is %d behind; "
			    "make it faster",
			    hook->command, HOOK_QUEUE_LIMIT);
	sign(hook, record);
}

static struct hook *get_hook(struct hooks *hooks, const char *command)
{
	for (guint i = 0; i < hooks->each->len; i++)
		if (!strcmp(((struct hook *) hooks->each->pdata[i])->command, command))
			return hooks->each->pdata[i];

	struct hook *hook = g_new0(struct hook, 1);

	hook->hooks = hooks;
	hook->command = g_strdup(command);
	hook->name = g_strconcat(RECIPIENT_PREFIX, command, NULL);
	hook->queue = (struct hook_queue){ hooks->runtime->live, on_dropped, .context = hook };
	hook_queue_init(&hook->queue);
	ev_timer_init(&hook->overlap, on_turn, 0, OVERLAP_AFTER_S);
	ev_timer_init(&hook->turn, on_turn, 0, 0);
	hook->overlap.data = hook->turn.data = hook;
	g_ptr_array_add(hooks->each, hook);
	return hook;
}

static void hooks_deliver(void *self, const struct record *record)
{
	struct hooks *hooks = self;
	const GPtrArray *commands = hooks->settings->commands;

	for (guint i = 0; i < commands->len; i++) {
		struct hook *hook = get_hook(hooks, commands->pdata[i]);
		guint first;

		g_ptr_array_find_with_equal_func(hooks->settings->commands, hook->command,
						 g_str_equal, &first);
		if (first == i)
			hook_queue_add(&hook->queue, record, false);
		start_next(hook);
	}
}

static void hooks_list(const void *self, GPtrArray *names)
{
	const GPtrArray *commands = ((const struct hooks *) self)->settings->commands;

	for (guint i = 0; i < commands->len; i++)
		g_ptr_array_add(names, g_strconcat(RECIPIENT_PREFIX, commands->pdata[i], NULL));
}

/* A run that a crash cut short may have done its work, so none of these may be dropped. */
static void hooks_resume(void *self, const char *recipient, const struct record *record,
			 bool has_heard)
{
	if (!g_str_has_prefix(recipient, RECIPIENT_PREFIX))
		return;

	struct hook *hook = get_hook(self, recipient + strlen(RECIPIENT_PREFIX));

	if (record->fired && !has_heard)
		hook_queue_add(&hook->queue, record->fired, true);
	hook_queue_add(&hook->queue, record, true);
	start_next(hook);
}

static void hooks_hurry(void *self, bool hands_over)
{
	struct hooks *hooks = self;

	hooks->hurried = true;
	hooks->hands_over = hands_over;
	for (guint i = 0; i < hooks->each->len; i++) {
		struct hook *hook = hooks->each->pdata[i];

		if (!hands_over)
			hook_queue_drop_unheard(&hook->queue);
		for (const GList *link = hook->running.head; link; link = link->next)
			limit_run(link->data);
	}
}

static size_t hooks_owed(const void *self)
{
	const struct hooks *hooks = self;
	size_t owed = 0;

	for (guint i = 0; i < hooks->each->len; i++) {
		const struct hook *hook = hooks->each->pdata[i];

		owed += hooks->hands_over ? hook->running.length : backlog_of(hook);
	}
	return owed;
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
		if (!backlog_of(hooks->each->pdata[i]) &&
		    !g_ptr_array_find_with_equal_func(
			    hooks->settings->commands,
			    ((const struct hook *) hooks->each->pdata[i])->command, g_str_equal,
			    NULL))
			g_ptr_array_remove_index(hooks->each, i);
	return true;
}

static void hooks_open(void *self, const struct output_context *context)
{
	*(struct hooks *) self =
		(struct hooks){ context->runtime, context,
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
	.acts = true,
	.deliver = hooks_deliver,
	.backlog = hooks_backlog,
	.hurry = hooks_hurry,
	.owed = hooks_owed,
	.list_recipients = hooks_list,
	.resume = hooks_resume,
};
