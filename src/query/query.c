#include "src/query/query.h"

#include "src/util/table.h"

#include <inttypes.h>

/* A watcher's loop has other things to do: this is some tens of milliseconds. */
#define LIVE_WORK (1 << 20)
#define RECORDING_WORK (1 << 28)

static const struct {
	const char *key;
	enum selection selection;
	size_t offset;
} selectors[] = {
	{ "host", SELECT_NAMES, offsetof(struct query_choice, host) },
	{ "session", SELECT_NAMES, offsetof(struct query_choice, session) },
	{ "vm", SELECT_NAMES, offsetof(struct query_choice, vm) },
	{ "comm", SELECT_THREADS, offsetof(struct query_choice, comm) },
	{ "cgroup", SELECT_CGROUPS, offsetof(struct query_choice, cgroup) },
};

bool query_choose(const json_t *request, struct query_choice *choice, struct failure *failure)
{
	*choice = (struct query_choice){ 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(selectors); i++)
		if (!selector_add(G_STRUCT_MEMBER_P(choice, selectors[i].offset),
				  selectors[i].selection,
				  json_get_text(request, selectors[i].key, ""), failure))
			return failure_set(failure, "--%s: %s", selectors[i].key, failure->message);
	return true;
}

void query_choice_clear(struct query_choice *choice)
{
	for (size_t i = 0; i < G_N_ELEMENTS(selectors); i++)
		selector_free(G_STRUCT_MEMBER(struct selector *, choice, selectors[i].offset));
}

bool query_selects(const struct query_choice *choice, const char *host, const char *session)
{
	return selector_takes(choice->host, host, NULL) &&
	       selector_takes(choice->session, session, NULL);
}

bool query_selects_view(const struct query *query, const struct view *view)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	return query_selects(&query->choice, host, view->session_name);
}

bool query_selects_guest(const struct query *query, const struct guest *guest)
{
	const char *name = query->choice.vm ? view_guest_name(query->view, guest) : NULL;

	return selector_takes(query->choice.vm, name, guest_uuid(guest));
}

enum query_grouping query_grouping(const json_t *request, struct failure *failure)
{
	static const char *const names[][2] = {
		[BY_THREAD] = { "thread", "tid" },
		[BY_PROCESS] = { "process", "pid" },
		[BY_CGROUP] = { "cgroup", "container" },
	};
	const char *by = json_get_text(request, "by", names[BY_THREAD][0]);

	for (enum query_grouping each = 0; each < QUERY_GROUPING_COUNT; each++)
		if (!g_ascii_strcasecmp(by, names[each][0]) ||
		    !g_ascii_strcasecmp(by, names[each][1]))
			return each;
	failure_set(failure, "--by: '%s' is none of thread, process and cgroup", by);
	return QUERY_GROUPING_COUNT;
}

size_t query_work(const struct query *query)
{
	return query->view->health ? LIVE_WORK : RECORDING_WORK;
}

const struct thread *query_thread(const struct query *query, struct failure *failure)
{
	const struct thread *thread =
		threads_find_at(&query->view->host->model.threads, query->tid, query->to);

	if (!thread)
		failure_set(failure,
			    "the window has no thread %" PRId32
			    "; 'schedwatch query usage' lists those that ran",
			    query->tid);
	return thread;
}

const struct cpu *query_cpu(const struct query *query, struct failure *failure)
{
	const struct host *host = query->view->host;
	static const struct cpu silent = { 0 };

	if (query->cpu < host->model.cpu_count)
		return host->model.cpus[query->cpu] ? host->model.cpus[query->cpu] : &silent;
	failure_set(failure, "the trace has shown no CPU %" PRId32 "; ask about one below %" PRId32,
		    query->cpu, host->model.cpu_count);
	return NULL;
}

void query_put_lossy(const struct query *query, const struct loss_log *log, json_t *answer)
{
	json_put(answer, "lossy", json_boolean(loss_log_overlaps(log, query->from, query->to)));
}

void query_print_range(GString *out, const json_t *answer)
{
	g_string_append_printf(out, "From %s to %s\n", json_get_text(answer, "from", ""),
			       json_get_text(answer, "to", ""));
}

void query_print_row(GString *out, const json_t *answer, const char *columns)
{
	g_autoptr(json_t) rows = json_pack("[O]", answer);

	table_append(out, "", rows, columns);
}
