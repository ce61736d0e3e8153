#include "src/query/query.h"

#include "src/util/table.h"

#include <inttypes.h>

/* A watcher's loop has other things to do: this is some tens of milliseconds. */
#define LIVE_WORK (1 << 20)
#define RECORDING_WORK (1 << 28)

static bool name_matches(const char *glob, const char *name)
{
	return rule_glob_matches(glob, name) || !g_strcmp0(glob, name);
}

bool query_selects(const struct query *query, const char *host, const char *session)
{
	return name_matches(query->host_glob, host) && name_matches(query->session_glob, session);
}

bool query_selects_view(const struct query *query, const struct view *view)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	return query_selects(query, host, view->session_name);
}

bool query_selects_guest(const struct query *query, const struct guest *guest)
{
	g_autofree char *name = query->vm_glob ? view_guest_name(query->view, guest) : NULL;

	return name_matches(query->vm_glob, name) || !g_strcmp0(query->vm_glob, guest_uuid(guest));
}

bool query_selects_comm(const char *glob, struct comm comm)
{
	return name_matches(glob, comm_string(&comm).text);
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
