#include "tests/unit/providers/script.h"

#include <stdio.h>

int script_setup(void **state)
{
	const struct history_limits limits = { 60 * NS_PER_S, 64 << 20, .floor = NS_PER_S };

	*state = host_new(&limits, NULL, NULL);
	return 0;
}

int script_teardown(void **state)
{
	host_free(*state);
	return 0;
}

void script_event(struct host *host, struct event event, const char *text)
{
	host_apply(host, &(struct event_batch){ &event, 1, text,
						event_traits[event.kind].domain != DOMAIN_NONE });
}

void script_time(struct host *host, int64_t ms)
{
	script_event(host, (struct event){ .time = AT(ms), .kind = EVENT_TIME }, NULL);
}

static struct comm name_of(const struct host *host, int32_t tid)
{
	const struct thread *thread = threads_find(&host->model.threads, tid);
	struct comm comm = { 0 };

	snprintf(comm.text, sizeof(comm.text), "t%d", tid);
	return thread && thread->comm.text[0] ? thread->comm : comm;
}

void script_switch(struct host *host, int64_t ms, int32_t cpu, int32_t prev,
		   enum switch_reason reason, int32_t next)
{
	script_event(host,
		     (struct event){ AT(ms), cpu, EVENT_SWITCH,
				     .sched_switch = { name_of(host, prev), name_of(host, next),
						       prev, next, ID_UNKNOWN, reason } },
		     NULL);
}

void script_task(struct host *host, int64_t ms, enum event_kind kind, int32_t tid, int32_t number,
		 const char *name)
{
	const bool has_pid = kind == EVENT_FORK || kind == EVENT_THREAD_DUMP;

	script_event(host,
		     (struct event){ AT(ms), 0, kind,
				     .task = { name ? comm_from(name) : name_of(host, tid), tid,
					       has_pid ? number : ID_UNKNOWN,
					       has_pid ? ID_UNKNOWN : number } },
		     NULL);
}

void script_wake(struct host *host, int64_t ms, int32_t cpu, int32_t tid, int32_t target_cpu)
{
	script_event(host,
		     (struct event){ AT(ms), cpu, EVENT_WAKING,
				     .task = { name_of(host, tid), tid, ID_UNKNOWN, target_cpu } },
		     NULL);
	script_task(host, ms, EVENT_WAKEUP, tid, target_cpu, NULL);
}

void script_interrupt(struct host *host, int64_t ms, int32_t cpu, enum event_kind kind,
		      int32_t number, const char *name)
{
	const bool is_vector = kind == EVENT_VECTOR_ENTRY || kind == EVENT_VECTOR_EXIT;

	script_event(
		host,
		(struct event){ AT(ms), cpu, kind,
				.interrupt = { { 0, name ? (uint32_t) strlen(name) : 0 },
					       number,
					       is_vector ? (enum interrupt_vector) number : 0 } },
		name);
}

void script_loss(struct host *host, int64_t ms, int32_t cpu, int64_t until_ms, uint64_t count)
{
	script_event(host,
		     (struct event){ AT(ms), cpu, EVENT_LOSS,
				     .loss = { AT(until_ms), count, LOSS_EVENTS, false } },
		     NULL);
}

void script_user_loss(struct host *host, int64_t ms, int64_t until_ms)
{
	script_event(host,
		     (struct event){ AT(ms), 0, EVENT_LOSS,
				     .loss = { AT(until_ms), 1, LOSS_EVENTS, true } },
		     NULL);
}

void script_call(struct host *host, int64_t ms, enum event_kind kind, int32_t tid, uint64_t address,
		 bool fast)
{
	script_event(host,
		     (struct event){ AT(ms), 0, kind,
				     .call = { { tid == ID_UNKNOWN ? ID_UNKNOWN : 1, tid, 0 },
					       fast,
					       address,
					       { 0, 0 } } },
		     NULL);
}

struct thread *script_thread(const struct host *host, int32_t tid)
{
	struct thread *thread = threads_find(&host->model.threads, tid);

	assert_non_null(thread);
	return thread;
}
