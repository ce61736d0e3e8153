/* The questions about one moment: running, thread, stack and alerts. */
#include "src/query/query.h"
#include "src/util/table.h"

#include <inttypes.h>

static bool answer_running(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct cpu *cpu = query_cpu(query, failure);

	if (!cpu)
		return false;

	const struct tenure tenure = running_at(&query->view->host->model, cpu, query->to);
	const int32_t tid = tenure.thread ? tenure.thread->tid : 0;

	json_put(answer, "cpu", json_integer(query->cpu));
	json_put(answer, "tid", tenure.known ? json_integer(tid) : json_null());
	json_put(answer, "comm",
		 tenure.known ? json_comm(running_comm(tenure.thread, query->cpu, query->to))
			      : json_null());
	query_put_lossy(query, &cpu->losses, answer);
	return true;
}

static void print_running(GString *out, const json_t *answer)
{
	query_print_row(out, answer, "at cpu tid comm");
}

const struct question running_question = {
	.name = "running",
	.takes = PARAMETER_CPU | PARAMETER_AT,
	.needs = PARAMETER_CPU,
	.answer = answer_running,
	.print = print_running,
	.is_own = true,
	.topics = TOPIC_SWITCHES,
};

static bool answer_thread(const struct query *query, json_t *answer, struct failure *failure)
{
	static const char *const names[THREAD_STATE_COUNT] = {
		"unknown", "running", "wait_cpu", "wait_cpu", "blocked", "wait_fork", "exited",
	};
	const struct host *host = query->view->host;
	const struct thread *thread = threads_find_at(&host->model.threads, query->tid, query->to);
	const struct status status =
		thread ? status_at(&host->sched, thread, query->to) : (struct status){ 0 };

	(void) failure;
	json_put(answer, "tid", json_integer(query->tid));
	json_put(answer, "pid", json_id(thread ? thread->pid : ID_UNKNOWN));
	json_put(answer, "comm",
		 thread ? json_comm(thread_comm_at(thread, query->to)) : json_null());
	json_put(answer, "status", json_string(names[status.state]));
	json_put(answer, "cpu", json_id(status.state == THREAD_RUNNING ? status.cpu : ID_UNKNOWN));
	query_put_lossy(query, &host->sched.losses.kernel, answer);
	return true;
}

static void print_thread(GString *out, const json_t *answer)
{
	query_print_row(out, answer, "at tid pid comm status cpu");
}

const struct question thread_question = {
	.name = "thread",
	.takes = PARAMETER_TID | PARAMETER_AT,
	.needs = PARAMETER_TID,
	.answer = answer_thread,
	.print = print_thread,
	.is_own = true,
	.topics = TOPIC_SWITCHES | TOPIC_WAITS,
};

static bool answer_stack(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->view->host;
	const struct callstack *stack =
		callstacks_find_tid(&host->callstacks, query->tid, query->to);

	if (!stack)
		return failure_set(failure,
				   "thread %" PRId32
				   " has no traced calls in the window; check the "
				   "id, and trace its program with lttng_ust_cyg_profile",
				   query->tid);
	json_put(answer, "tid", json_integer(query->tid));
	json_put(answer, "frames", render_stack(query->view, stack, query->to));
	json_put(answer, "incomplete", json_boolean(stack->incomplete));
	query_put_lossy(query, &host->sched.losses.user_space, answer);
	return true;
}

static void print_stack(GString *out, const json_t *answer)
{
	table_append(out, "", json_object_get(answer, "frames"), "address function");
	if (json_is_true(json_object_get(answer, "incomplete")))
		g_string_append(out, "Outer frames may be missing: their entries were not seen.\n");
}

const struct question stack_question = {
	.name = "stack",
	.takes = PARAMETER_TID | PARAMETER_AT,
	.needs = PARAMETER_TID,
	.answer = answer_stack,
	.print = print_stack,
	.is_own = true,
	.topics = TOPIC_CALLS,
};
