#include "src/session.h"

#include "live/tracer/guest.h"
#include "src/advice.h"
#include "src/alerts/record.h"
#include "src/analysis/local_names.h"
#include "src/util/symbols.h"

#include <inttypes.h>

/* Rules read their blame from the history, so no limit may cut it below their longest look back. */
#define HISTORY_FLOOR_NS (NS_PER_S + 2 * TICK_NS)

static struct history_limits history_limits(const struct config *config)
{
	return (struct history_limits){
		(int64_t) config->history,
		(size_t) MIN(config->history_memory, (double) (SIZE_MAX / 2)), HISTORY_FLOOR_NS
	};
}

static void on_tick(void *context)
{
	struct session *session = context;

	if (session->local_guests)
		local_names_follow(session->local_guests, &session->host->model.guests);
	advice_give(session, false);
	alerts_evaluate(&session->alerts, ON_TRACE_TIME);
	outputs_advance(session->monitor->outputs, session, false);
}

struct session *session_begin(struct monitor *monitor, const char *host_name, const char *name,
			      const struct health *health)
{
	const struct history_limits limits = history_limits(monitor->config);
	struct session *session = g_new0(struct session, 1);

	session->monitor = monitor;
	g_strlcpy(session->host_name, host_name, sizeof(session->host_name));
	g_strlcpy(session->name, name, sizeof(session->name));
	session->host = host_new(&limits, on_tick, session);
	session_configure(session);
	session->alerts = (struct alerts){ .monitor = monitor,
					   .host_name = session->host_name,
					   .session_name = session->name,
					   .session = session,
					   .health = health };
	alerts_open(&session->alerts);
	g_ptr_array_add(monitor->sessions, session);
	return session;
}

static json_t *summarize_cpus(const struct host *host)
{
	json_t *cpus = json_array();

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const struct cpu *cpu = host->model.cpus[id];

		if (cpu && cpu->switches)
			json_array_append_new(cpus, json_pack("{si sI si}", "cpu", id, "switches",
							      (json_int_t) cpu->switches, "tid",
							      cpu->running.last_tid));
	}
	return cpus;
}

static json_t *summarize_vcpus(const struct session *session)
{
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&session->host->vcpus, true);
	json_t *list = json_array();

	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu_totals totals =
			vcpu_totals(&session->host->vcpus, vcpus->pdata[i]);
		json_t *entry = json_object();

		record_put_vcpu(entry, session, vcpus->pdata[i]);
		json_put(entry, "run_ns", json_integer(totals.run_ns));
		json_put(entry, "steal_ns", json_integer(totals.steal_ns));
		json_put_count(entry, "slices", totals.slices);
		json_array_append_new(list, entry);
	}
	return list;
}

static void print_summary(struct session *session)
{
	const struct host *host = session->host;
	g_autoptr(json_t) record =
		json_pack("{si ss}", "version", RECORD_VERSION, "type", "summary");

	json_object_update_new(record, session_json(session));
	json_put(record, "reader", json_text(session->reader));
	json_put(record, "from",
		 session->host->model.began ? json_time(session->host->model.began) : json_null());
	json_put(record, "to",
		 session->host->model.began ? json_time(host->model.now) : json_null());
	json_put_count(record, "events", host->model.trace_events);
	json_put_count(record, "lost_events", host->sched.losses.totals.events);
	json_put_count(record, "lost_packets", host->sched.losses.totals.packets);
	json_put_count(record, "evicted_threads", host->model.threads.evicted);
	json_put(record, "cpus", summarize_cpus(host));
	json_put(record, "vcpus", summarize_vcpus(session));
	outputs_summarize(session->monitor->outputs, record);
}

void session_end(struct session *session)
{
	if (!session)
		return;
	if (session->host->model.began) {
		advice_give(session, true);
		alerts_evaluate_end(&session->alerts);
	}
	outputs_advance(session->monitor->outputs, session, true);
	alerts_close(&session->alerts);
	if (session->monitor->config->summary && session->reader)
		print_summary(session);
	g_ptr_array_remove(session->monitor->sessions, session);
	local_names_free(session->local_guests);
	host_free(session->host);
	g_free(session);
}

void session_describe(struct session *session, const struct trace_info *trace)
{
	session->host->model.kinds |= trace->event_kinds;
	if (trace->user_space)
		return;
	session->host->sched.stoppers = trace->stoppers;
	g_strlcpy(session->kernel_channel, trace->channel, sizeof(session->kernel_channel));
	if (session->alerts.health && !session->local_guests && guest_host_is_local(trace->boot_id))
		session->local_guests = local_names_new(session->monitor->loop);
}

void session_apply(struct session *session, const struct event_batch *batch)
{
	struct counters *counters = &session->monitor->counters;
	const uint64_t lost_before = session->host->sched.losses.totals.events;

	host_apply(session->host, batch);
	counters->events += batch->trace_events;
	counters->lost_events += session->host->sched.losses.totals.events - lost_before;
}

void session_configure(struct session *session)
{
	struct host *host = session->host;

	host->model.history.limits = history_limits(session->monitor->config);
	host->model.interest = NO_INTEREST;
	host->model.interest.steal_causes = session->monitor->config->listen != NULL;
}

char *session_guest_name(const struct session *session, int32_t pid)
{
	if (pid == ID_UNKNOWN)
		return NULL;

	const char *name = config_guest_name(session->monitor->config, session->host_name, pid);

	const struct guest *guest = guests_find(&session->host->model.guests, pid);

	if (!name && guest)
		name = guest->name;
	return name ? g_strdup(name) : g_strdup_printf("pid-%" PRId32, pid);
}

const char *session_function_name(const struct session *session, const struct callstack *stack,
				  const struct frame *frame)
{
	const struct host *host = session->host;

	if (frame->named)
		return callstacks_name(&host->callstacks, frame);

	const struct object *object =
		objects_find(&host->processes, &stack->process, frame->function, frame->entered);

	return object ? symbols_lookup(session->monitor->symbols, object, frame->function) : NULL;
}

json_t *session_json(const struct session *session)
{
	return json_pack("{so so}", "host", json_text(session->host_name), "session",
			 json_text(session->name));
}
