/* Prints what a reader makes of a recording or a live session, one line for each event. */
#include "live/reader.h"
#include "providers/comm.h"
#include "src/util/cli.h"
#include "src/util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Beside STATUS_OK, and STATUS_FAILED for SOURCE_BROKEN. */
#define STATUS_BUSY 4
#define STATUS_REFUSED 5

struct dump {
	struct reader_options options;
	bool verbose, quiet;
	struct source *reader;
	uint64_t trace_events;
	int64_t newest;
	int status;
};

static const char *const kind_names[EVENT_KIND_COUNT] = {
	[EVENT_TIME] = "time",
	[EVENT_SKIPPED] = "skipped",
	[EVENT_LOSS] = "loss",
	[EVENT_STREAM_BEGIN] = "stream_begin",
	[EVENT_STREAM_END] = "stream_end",
	[EVENT_SWITCH] = "switch",
	[EVENT_WAKING] = "waking",
	[EVENT_WAKEUP] = "wakeup",
	[EVENT_WAKEUP_NEW] = "wakeup_new",
	[EVENT_MIGRATE] = "migrate",
	[EVENT_FORK] = "fork",
	[EVENT_EXEC] = "exec",
	[EVENT_EXIT] = "exit",
	[EVENT_FREE] = "free",
	[EVENT_THREAD_DUMP] = "thread",
	[EVENT_THREAD_FACTS] = "facts",
	[EVENT_THREAD_STATE] = "state",
	[EVENT_KERNEL_STACK] = "kernel_stack",
	[EVENT_IRQ_ENTRY] = "irq_entry",
	[EVENT_IRQ_EXIT] = "irq_exit",
	[EVENT_VECTOR_ENTRY] = "vector_entry",
	[EVENT_VECTOR_EXIT] = "vector_exit",
	[EVENT_SOFTIRQ_ENTRY] = "softirq_entry",
	[EVENT_SOFTIRQ_EXIT] = "softirq_exit",
	[EVENT_KVM_ENTRY] = "kvm_entry",
	[EVENT_KVM_EXIT] = "kvm_exit",
	[EVENT_KVM_OTHER] = "kvm_other",
	[EVENT_CALL_ENTRY] = "call_entry",
	[EVENT_CALL_EXIT] = "call_exit",
	[EVENT_OBJECT_LOAD] = "load",
	[EVENT_OBJECT_BUILD_ID] = "build_id",
	[EVENT_OBJECT_DEBUG_LINK] = "debug_link",
	[EVENT_OBJECT_UNLOAD] = "unload",
	[EVENT_PROCESS] = "process",
	[EVENT_GUEST] = "guest",
	[EVENT_CGROUP] = "cgroup",
	[EVENT_THROTTLING] = "throttling",
};

static void print_text(const char *key, const char *text)
{
	g_autofree char *printable = text_printable(text);

	printf(" %s=\"%s\"", key, printable);
}

static void print_hex(const char *key, const void *bytes, size_t size)
{
	printf(" %s=", key);
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const uint8_t *) bytes)[i]);
}

static void print_origin(const struct event_origin *origin)
{
	printf(" pid=%d tid=%d pid_ns=%u", origin->pid, origin->tid, origin->pid_namespace);
}

static void print_fields(const struct event_batch *batch, const struct event *event)
{
	static const char *const causes[] = { "events", "packets", "damage", "stall" };
	static const char *const reasons[] = { "runnable", "runnable", "blocked", "blocked",
					       "exited" };

	switch (event->kind) {
	case EVENT_TIME:
	case EVENT_SKIPPED:
	case EVENT_STREAM_BEGIN:
	case EVENT_KVM_OTHER:
		break;
	case EVENT_LOSS:
		printf(" until=%" PRId64 " count=%" PRIu64 " cause=%s user_space=%d",
		       event->loss.until, event->loss.count, causes[event->loss.cause],
		       event->loss.user_space);
		break;
	case EVENT_SWITCH:
		printf(" prev_tid=%d next_tid=%d prev_pid=%d reason=%s",
		       event->sched_switch.prev_tid, event->sched_switch.next_tid,
		       event->sched_switch.prev_pid, reasons[event->sched_switch.reason]);
		print_text("prev_comm", comm_string(&event->sched_switch.prev_comm).text);
		print_text("next_comm", comm_string(&event->sched_switch.next_comm).text);
		break;
	case EVENT_EXEC:
		printf(" tid=%d old_tid=%d", event->exec.tid, event->exec.old_tid);
		print_text("filename", event_text_of(batch, event->exec.filename));
		break;
	case EVENT_STREAM_END:
		printf(" until=%" PRId64, event->stream_end.until);
		break;
	case EVENT_KERNEL_STACK:
		printf(" tid=%d", event->kernel_stack.tid);
		print_hex("frames", event_text_of(batch, event->kernel_stack.frames),
			  event->kernel_stack.frames.length);
		break;
	case EVENT_IRQ_ENTRY:
	case EVENT_IRQ_EXIT:
	case EVENT_VECTOR_ENTRY:
	case EVENT_VECTOR_EXIT:
	case EVENT_SOFTIRQ_ENTRY:
	case EVENT_SOFTIRQ_EXIT:
		printf(" number=%d", event->interrupt.number);
		if (event->kind == EVENT_VECTOR_ENTRY || event->kind == EVENT_VECTOR_EXIT)
			printf(" vector=%s", vector_names[event->interrupt.vector]);
		print_text("name", event_text_of(batch, event->interrupt.name));
		break;
	case EVENT_KVM_ENTRY:
	case EVENT_KVM_EXIT:
		printf(" reason=%u isa=%u vcpu=%d", event->kvm.reason, event->kvm.isa,
		       event->kvm.vcpu_id);
		break;
	case EVENT_CALL_ENTRY:
	case EVENT_CALL_EXIT:
		print_origin(&event->call.origin);
		printf(" fast=%d address=0x%" PRIx64, event->call.fast, event->call.address);
		print_text("name", event_text_of(batch, event->call.name));
		break;
	case EVENT_OBJECT_LOAD:
	case EVENT_OBJECT_BUILD_ID:
	case EVENT_OBJECT_DEBUG_LINK:
	case EVENT_OBJECT_UNLOAD:
		print_origin(&event->object.origin);
		printf(" pic=%d base=0x%" PRIx64 " size=%" PRIu64,
		       event->object.position_independent, event->object.base, event->object.size);
		if (event->kind == EVENT_OBJECT_BUILD_ID)
			print_hex("data", event_text_of(batch, event->object.data),
				  event->object.data.length);
		else
			print_text("data", event_text_of(batch, event->object.data));
		break;
	case EVENT_PROCESS:
		printf(" pid=%d cgroup=%" PRIu64, event->process.pid, event->process.cgroup);
		print_text("executable", event_text_of(batch, event->process.executable));
		break;
	case EVENT_GUEST:
		printf(" pid=%d uuid=%016" PRIx64 "%016" PRIx64, event->guest.pid,
		       event->guest.uuid_high, event->guest.uuid_low);
		print_text("name", event_text_of(batch, event->guest.name));
		break;
	case EVENT_CGROUP:
		printf(" id=%" PRIu64 " quota_us=%" PRIu64 " period_us=%" PRIu64, event->cgroup.id,
		       event->cgroup.quota_us, event->cgroup.period_us);
		print_text("path", event_text_of(batch, event->cgroup.path));
		break;
	case EVENT_THROTTLING:
		printf(" cgroup=%" PRIu64 " ns=%" PRIu64 " periods=%" PRIu64,
		       event->throttling.cgroup, event->throttling.ns, event->throttling.periods);
		break;
	default:
		printf(" tid=%d pid=%d target_cpu=%d", event->task.tid, event->task.pid,
		       event->task.target_cpu);
		print_text("comm", comm_string(&event->task.comm).text);
	}
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct dump *dump = context;

	dump->trace_events += batch->trace_events;
	for (size_t i = 0; i < batch->count; i++) {
		const struct event *event = &batch->events[i];

		if (event->time < dump->newest)
			g_error("time went back to %" PRId64, event->time);
		dump->newest = event->time;
		/* Where beacons and marks fall among the events is each reader's own affair. */
		if (dump->quiet || (event_traits[event->kind].domain == DOMAIN_NONE &&
				    event->kind != EVENT_LOSS && !dump->verbose))
			continue;
		printf("%" PRId64 " %s cpu=%d", event->time, kind_names[event->kind], event->cpu);
		print_fields(batch, event);
		putchar('\n');
	}
	fflush(stdout);
}

static void on_attached(void *context)
{
	(void) context;
	fputs("attached\n", stderr);
}

static void on_described(void *context, const struct trace_info *trace)
{
	(void) context;
	fputs("# trace", stdout);
	print_hex("uuid", trace->uuid, sizeof(trace->uuid));
	printf(" user_space=%d kinds=%#" PRIx64, trace->user_space, trace->event_kinds);
	print_text("channel", trace->channel);
	putchar('\n');
}

static void on_caught_up(void *context)
{
	const struct dump *dump = context;

	if (dump->verbose)
		fprintf(stderr, "caught up at %" PRId64 "\n", dump->newest);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct dump *dump = context;

	if (warning || dump->verbose)
		fprintf(stderr, "%s: %s\n", warning ? "warning" : "note", message);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	static const int statuses[] = { [SOURCE_BUSY] = STATUS_BUSY,
					[SOURCE_REFUSED] = STATUS_REFUSED,
					[SOURCE_BROKEN] = STATUS_FAILED };
	struct dump *dump = context;

	printf("# end reader=%s events=%" PRIu64 " time=%" PRId64 "\n", dump->reader->name,
	       dump->trace_events, dump->newest);
	if (failure)
		fprintf(stderr, "error: %s\n", failure->message);
	dump->status = MAX(dump->status, statuses[end]);
	source_close(g_steal_pointer(&dump->reader));
	ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct dump *dump = watcher->data;

	(void) events;
	source_close(g_steal_pointer(&dump->reader));
	ev_break(loop, EVBREAK_ALL);
}

static bool dump_recordings(struct dump *dump, const char *const *roots,
			    const struct source_sink *sink, struct failure *failure)
{
	g_autoptr(GPtrArray) recordings = recording_find(roots, failure);

	for (guint i = 0; recordings && i < recordings->len; i++) {
		dump->trace_events = 0;
		dump->newest = 0;
		dump->reader = reader_open_recording(EV_DEFAULT, recordings->pdata[i],
						     &dump->options, sink);
		ev_run(EV_DEFAULT, 0);
	}
	return recordings;
}

static bool dump_session(struct dump *dump, const char *text, const struct source_sink *sink,
			 struct failure *failure)
{
	g_autofree struct relay_session *sessions = NULL;
	size_t count, domains = 0;
	struct live_url url;

	if (!url_parse(text, &url, failure) ||
	    !listing_fetch(&url.relay, &sessions, &count, failure))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(sessions[i].host, url.host) && !strcmp(sessions[i].name, url.session))
			sessions[domains++] = sessions[i];
	}
	if (!domains)
		return failure_set(failure, "there is no session %s; name one exactly", text);
	dump->reader =
		reader_open_live(EV_DEFAULT, &url.relay, sessions, domains, &dump->options, sink);
	ev_run(EV_DEFAULT, 0);
	return true;
}

enum {
	READER,
	FROM_START,
	CALL_ENTRY,
	CALL_EXIT,
	CALL_FIELD,
	VERBOSE,
	QUIET
};

static const struct cli_option options[] = {
	[READER] = { "reader", "NAME", "auto, native or babeltrace", 0 },
	[FROM_START] = { "from-start", NULL, "Read a session from its beginning", 0 },
	[CALL_ENTRY] = { "entry", "EVENT", "The user's own function entry event", 0 },
	[CALL_EXIT] = { "exit", "EVENT", "The exit event", 0 },
	[CALL_FIELD] = { "field", "NAME", "Their field that names the function", 0 },
	[VERBOSE] = { "verbose", NULL, "Also print time events, notes and catching up", 'v' },
	[QUIET] = { "quiet", NULL, "Print no events", 'q' },
	{ 0 },
};

static bool take_option(void *context, size_t index, const char *value, struct failure *failure)
{
	static const char *const readers[] = { "auto", "native", "babeltrace" };
	struct dump *dump = context;
	struct call_events *calls = &dump->options.calls;

	if (index == READER) {
		for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
			dump->options.choice = (enum reader_choice) i;
			if (!strcmp(value, readers[i]))
				return true;
		}
		return failure_set(failure, "no reader is called '%s'; see --help", value);
	}
	if (index == CALL_ENTRY)
		g_strlcpy(calls->entry, value, sizeof(calls->entry));
	if (index == CALL_EXIT)
		g_strlcpy(calls->exit, value, sizeof(calls->exit));
	if (index == CALL_FIELD)
		g_strlcpy(calls->field, value, sizeof(calls->field));
	dump->options.from_start |= index == FROM_START;
	dump->verbose |= index == VERBOSE;
	dump->quiet |= index == QUIET;
	return true;
}

int main(int argc, char **argv)
{
	static const struct cli_command command = {
		.name = "dump_events",
		.operands = "DIR...|URL",
		.description =
			"Prints a reader's events. Exits 4 if the session has a viewer, 5 if\n"
			"the reader refuses the format, and 1 on any other failure.",
		.examples = "  dump_events --reader native trace/\n",
		.options = options,
		.take = take_option,
	};
	struct dump dump = { 0 };
	const struct source_sink sink = { on_attached, on_described, on_delivered,    on_caught_up,
					  on_noted,    on_ended,     .context = &dump };
	struct failure failure = { "nothing to read; give a directory or a URL" };
	ev_signal terminate;

	if (argc > 1 && !strcmp(argv[1], READER_CHILD))
		return reader_child_main(argc, argv);

	const char *const *operands = cli_parse(&command, argc, argv, &dump);

	if (!*operands)
		return cli_fail(STATUS_USAGE, &failure);
	ev_signal_init(&terminate, on_signal, SIGTERM);
	terminate.data = &dump;
	ev_signal_start(EV_DEFAULT, &terminate);

	const bool ran = strstr(*operands, "://")
				 ? dump_session(&dump, *operands, &sink, &failure)
				 : dump_recordings(&dump, operands, &sink, &failure);

	ev_signal_stop(EV_DEFAULT, &terminate);
	return ran ? dump.status : cli_fail(STATUS_FAILED, &failure);
}
