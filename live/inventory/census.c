#include "live/inventory/census.h"

#include "live/inventory/hypervisor.h"
#include "providers/comm.h"
#include "providers/model/kvm.h"

/* If more tasks have been made in a round, listing the processes costs less than trying each. */
#define PROBE_LIMIT 2048
#define SWEEP_LIMIT 16
/* A young process is read again after one round, then two, and so on up to this. */
#define LAST_PAUSE 16
/* A guest with vCPUs yet to be found is read every so many rounds, and at most so often in vain. */
#define SEARCH_PAUSE 2
#define SEARCH_LIMIT 20
/* Up to this many threads are read each time that their process is, for a vCPU's name. */
#define FEW_THREADS 16
#define USUAL_PRIORITY (20 + PRIORITY_BIAS)

struct member {
	int32_t tid;
	uint64_t cgroup;
	bool is_vcpu;
	int32_t vcpu_index;
};

struct resident {
	int32_t pid;
	uint64_t started, guest_time, most_threads;
	uint64_t cgroup;
	char *executable;
	biased_priority priority;
	struct comm comm;    /* as it was last read, or as its exec would have left it */
	GHashTable *members; /* by tid; NULL if it has had none */
	uint64_t serial;     /* of its guest; 0 if it has none */
	bool unsearched;     /* its threads have changed since they were read */
	bool incomplete;     /* its guest has vCPUs that have not been found */
	unsigned searches;
	uint64_t next_look, pause; /* in rounds */
	uint64_t listed_in;
	GList link, young_link, guest_link; /* the last two are in use if their `data` is set */
};

struct census {
	int proc;
	struct hierarchy *hierarchy;
	GHashTable *by_pid;
	GQueue all; /* by when they were swept */
	GQueue young, guests;
	uint64_t round, serials;
	uint64_t tasks, last_tid;      /* as the kernel last gave them */
	bool stale_list, stale_guests; /* tasks have come or gone since those were checked */
	bool full;
};

static struct resident *find(const struct census *census, int32_t pid)
{
	return g_hash_table_lookup(census->by_pid, GINT_TO_POINTER(pid));
}

static struct member *find_member(const struct resident *process, int32_t tid)
{
	return process->members ? g_hash_table_lookup(process->members, GINT_TO_POINTER(tid))
				: NULL;
}

static void enlist(GQueue *queue, GList *link, struct resident *process, bool belongs)
{
	if (belongs && !link->data)
		g_queue_push_tail_link(queue, link);
	else if (!belongs && link->data)
		g_queue_unlink(queue, link);
	link->data = belongs ? process : NULL;
}

static void drop(struct census *census, struct resident *process)
{
	enlist(&census->all, &process->link, process, false);
	enlist(&census->young, &process->young_link, process, false);
	enlist(&census->guests, &process->guest_link, process, false);
	g_hash_table_remove(census->by_pid, GINT_TO_POINTER(process->pid));
	g_clear_pointer(&process->members, g_hash_table_unref);
	g_free(process->executable);
	g_free(process);
}

struct census *census_new(int proc, struct hierarchy *hierarchy)
{
	const struct census census = { proc, hierarchy, .by_pid = g_hash_table_new(NULL, NULL) };

	return g_memdup2(&census, sizeof(census));
}

void census_free(struct census *census)
{
	if (!census)
		return;
	while (census->all.length)
		drop(census, g_queue_peek_head(&census->all));
	g_hash_table_unref(census->by_pid);
	g_free(census);
}

static void report_process(const struct resident *process, struct report *report)
{
	struct event *event = report_add(report, EVENT_PROCESS);

	event->process.executable = report_text(report, process->executable);
	event->process.cgroup = process->cgroup;
	event->process.pid = process->pid;
}

static struct event *report_thread(int32_t pid, int32_t tid, struct report *report)
{
	struct event *event = report_add(report, EVENT_THREAD_FACTS);

	event->task.tid = tid;
	event->task.pid = pid;
	return event;
}

static void report_member(const struct resident *process, const struct member *member,
			  struct report *report)
{
	struct event *event = report_thread(process->pid, member->tid, report);

	event->task.cgroup = member->cgroup;
	event->task.is_vcpu = member->is_vcpu;
	event->task.vcpu_index = member->vcpu_index;
}

/* `vcpu` is NULL unless it has just been found to be one. */
static void read_thread(struct census *census, struct resident *process, int32_t tid,
			const struct found_vcpu *vcpu, struct report *report)
{
	const uint64_t cgroup =
		hierarchy_locate(census->hierarchy, census->proc, process->pid, tid, report);
	struct member *member = find_member(process, tid);
	struct member now = member ? *member : (struct member){ tid, .vcpu_index = ID_UNKNOWN };

	if (!member && !vcpu && (!cgroup || cgroup == process->cgroup))
		return;
	now.cgroup = cgroup;
	if (vcpu && vcpu->proven) {
		now.is_vcpu = true;
		now.vcpu_index = vcpu->index == ID_UNKNOWN ? now.vcpu_index : vcpu->index;
	}
	if (member && member->cgroup == now.cgroup && member->is_vcpu == now.is_vcpu &&
	    member->vcpu_index == now.vcpu_index)
		return;
	if (!process->members)
		process->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(process->members, GINT_TO_POINTER(tid), g_memdup2(&now, sizeof(now)));
	report_member(process, &now, report);
}

static void read_threads(struct census *census, struct resident *process, struct report *report)
{
	g_autoptr(GArray) tids = procfs_list(census->proc, "%d/task", process->pid);

	for (guint i = 0; i < tids->len; i++)
		read_thread(census, process, g_array_index(tids, int32_t, i), NULL, report);
}

static void search(struct census *census, struct resident *process, bool likely,
		   struct report *report)
{
	const struct hypervisor found = hypervisor_inspect(census->proc, process->pid, likely);
	const bool is_guest = found.vcpus->len || found.expected;

	for (guint i = 0; i < found.vcpus->len; i++) {
		const struct found_vcpu *vcpu = &g_array_index(found.vcpus, struct found_vcpu, i);

		read_thread(census, process, vcpu->tid, vcpu, report);
	}
	process->unsearched = false;
	process->incomplete = found.vcpus->len < found.expected || (likely && !found.expected);
	if (!is_guest)
		process->serial = 0;
	else if (!process->serial)
		process->serial = ++census->serials;
	enlist(&census->guests, &process->guest_link, process, is_guest);
	g_array_unref(found.vcpus);
}

/*
 * A guest that is paused shows nothing, and its vCPUs show once its guest time moves. Its workers
 * come and go all the time, so new threads count only if they make more than it ever had.
 */
static void consider_search(struct census *census, struct resident *process,
			    const struct task_stat *stat, struct report *report)
{
	const bool has_run = stat->guest_time != process->guest_time;
	const bool has_grown = stat->threads > process->most_threads;
	const bool likely = stat->guest_time || hypervisor_is_known(process->executable) ||
			    hypervisor_is_known(comm_string(&stat->comm).text);
	const bool young = process->young_link.data && process->pause <= LAST_PAUSE;

	process->guest_time = stat->guest_time;
	process->most_threads = MAX(process->most_threads, stat->threads);
	if (stat->in_kernel || (!likely && stat->threads == 1 && !process->serial &&
				kvm_vcpu_index(&stat->comm) == ID_UNKNOWN))
		return;
	if (has_grown)
		process->searches = 0;
	if (process->unsearched || (has_grown && likely) ||
	    (young && (likely ? process->incomplete : stat->threads <= FEW_THREADS)) ||
	    (has_run && (process->incomplete || !process->serial) &&
	     process->searches++ < SEARCH_LIMIT))
		search(census, process, likely, report);
}

static void make_young(struct census *census, struct resident *process)
{
	process->pause = 1;
	process->next_look = census->round + 1;
	enlist(&census->young, &process->young_link, process, true);
}

static struct resident *add(struct census *census, int32_t pid, const struct task_stat *stat,
			    struct report *report)
{
	if (census->all.length == CENSUS_PROCESS_LIMIT) {
		if (!census->full)
			g_ptr_array_add(report->warnings,
					(gpointer) "there are over " G_STRINGIFY(
						CENSUS_PROCESS_LIMIT) " processes, so new ones "
								      "have no name as guests and "
								      "no executable; end some");
		census->full = true;
		return NULL;
	}

	struct resident *process = g_new(struct resident, 1);

	*process = (struct resident){ pid, stat->started, .priority = USUAL_PRIORITY,
				      .unsearched = true, .listed_in = census->round };
	g_hash_table_insert(census->by_pid, GINT_TO_POINTER(pid), process);
	enlist(&census->all, &process->link, process, true);
	/* Of those that were there first, only a hypervisor is worth a second look. */
	if (census->round > 1 || hypervisor_is_known(comm_string(&stat->comm).text))
		make_young(census, process);
	return process;
}

/* NULL if it cannot be read. */
static const char *read_executable(const struct census *census, int32_t pid, struct page *link)
{
	static const char replaced[] = " (deleted)";

	if (!procfs_read_link(census->proc, link, "%d/exe", pid))
		return NULL;
	if (g_str_has_suffix(link->text, replaced))
		link->text[strlen(link->text) - strlen(replaced)] = '\0';
	return link->text;
}

static struct comm comm_of_program(const char *executable)
{
	g_autofree char *name = g_path_get_basename(executable);

	return comm_from(name);
}

/* One that has raised its priority or renamed itself may never again be seen to switch. */
static void follow_first_thread(const struct census *census, struct resident *process,
				const struct task_stat *stat, struct report *report)
{
	const bool renamed = !stat->in_kernel && !comm_equal(&stat->comm, &process->comm);

	if (census->round > 1 && (renamed || stat->priority != process->priority)) {
		struct event *event = report_thread(process->pid, process->pid, report);

		event->task.priority = stat->priority;
		event->task.comm = stat->comm;
	}
	process->priority = stat->priority;
	process->comm = stat->comm;
}

/* Returns NULL if there is no such process. */
static struct resident *read_process(struct census *census, int32_t pid, struct report *report)
{
	struct resident *process = find(census, pid);
	struct task_stat stat;
	struct page link;
	/* The first thread may end before the others. */
	const bool lives = procfs_read_stat(census->proc, pid, ID_UNKNOWN, &stat) &&
			   (!stat.ended || stat.threads > 1);

	if (process && (!lives || process->started != stat.started))
		drop(census, g_steal_pointer(&process));

	const bool is_new = !process;

	if (!lives || (is_new && !(process = add(census, pid, &stat, report))))
		return NULL;

	const char *executable = stat.in_kernel ? NULL : read_executable(census, pid, &link);
	const uint64_t cgroup = hierarchy_locate(census->hierarchy, census->proc, pid, pid, report);
	const bool moved = cgroup != process->cgroup;

	if (is_new || moved || g_strcmp0(executable, process->executable) != 0) {
		process->cgroup = cgroup;
		process->comm = executable ? comm_of_program(executable) : stat.comm;
		g_free(process->executable);
		process->executable = g_strdup(executable);
		report_process(process, report);
	}
	follow_first_thread(census, process, &stat, report);
	if (moved && !is_new && stat.threads > 1)
		read_threads(census, process, report);
	else if (moved && process->members)
		read_thread(census, process, pid, NULL, report);
	consider_search(census, process, &stat, report);
	return process;
}

/* A task that is new, or has moved. */
static void read_task(struct census *census, int32_t tid, bool is_new, struct report *report)
{
	struct page status;

	if (!procfs_read(census->proc, &status, "%d/status", tid))
		return;

	const int32_t pid = (int32_t) page_number(&status, "Tgid:");
	struct resident *process = pid == tid ? NULL : find(census, pid);

	if (!process && !(process = read_process(census, pid, report)))
		return;
	if (pid == tid)
		return;
	if (is_new && process->members)
		g_hash_table_remove(process->members, GINT_TO_POINTER(tid));
	if (!is_new || process->members)
		read_thread(census, process, tid, NULL, report);
	if (!is_new)
		return;

	const char *name = page_find(&status, "Name:");
	g_autofree char *line = name ? g_strndup(name, strcspn(name, "\n")) : g_strdup("");
	const struct comm comm = comm_from(line);

	process->unsearched |= kvm_vcpu_index(&comm) != ID_UNKNOWN;
	if (!process->young_link.data || process->pause > LAST_PAUSE || process->unsearched) {
		make_young(census, process);
		process->next_look = census->round;
	}
}

/* Reads the processes that are not known, and drops those that are gone. */
static void list_processes(struct census *census, struct report *report)
{
	g_autoptr(GArray) pids = procfs_list(census->proc, ".");

	for (guint i = 0; i < pids->len; i++) {
		const int32_t pid = g_array_index(pids, int32_t, i);
		struct resident *process = find(census, pid);

		if (process || (process = read_process(census, pid, report)))
			process->listed_in = census->round;
	}
	for (GList *link = census->all.head, *next; link && pids->len; link = next) {
		next = link->next;
		if (((struct resident *) link->data)->listed_in != census->round)
			drop(census, link->data);
	}
	census->stale_list = false;
}

/* /proc/loadavg ends with "RUNNING/TASKS LAST_TID". */
static void read_new_tasks(struct census *census, struct report *report)
{
	const uint64_t tasks = census->tasks, from = census->last_tid;
	struct page page;
	char *at = procfs_read(census->proc, &page, "loadavg") ? strchr(page.text, '/') : NULL;

	census->tasks = at ? strtoull(at + 1, &at, 10) : 0;
	census->last_tid = at ? strtoull(at, NULL, 10) : 0;
	if (!from || census->tasks != tasks || census->last_tid != from)
		census->stale_list = census->stale_guests = true;
	if (!from || census->last_tid - from > PROBE_LIMIT)
		list_processes(census, report);
	else
		for (uint64_t tid = from + 1; tid <= census->last_tid; tid++)
			read_task(census, (int32_t) tid, true, report);
}

static void read_arrivals(struct census *census, const struct arrivals *arrivals,
			  struct report *report)
{
	for (guint i = 0; i < arrivals->ids->len; i++) {
		const int32_t id = g_array_index(arrivals->ids, int32_t, i);
		const struct resident *process = find(census, id);

		if (!process)
			read_task(census, id, false, report);
		else if (process->cgroup != arrivals->cgroup)
			read_process(census, id, report);
		/* Its first thread was here already, and now the others are. */
		else if (process->members && !arrivals->threads)
			read_threads(census, find(census, id), report);
	}
}

static void read_young(struct census *census, struct report *report)
{
	for (GList *link = census->young.head, *next; link; link = next) {
		struct resident *process = link->data;

		next = link->next;
		if (process->next_look > census->round ||
		    !(process = read_process(census, process->pid, report)))
			continue;
		process->pause = MIN(2 * process->pause, 2 * LAST_PAUSE);
		process->next_look = census->round + (process->incomplete && process->serial
							      ? MIN(process->pause, SEARCH_PAUSE)
							      : process->pause / 2);
		enlist(&census->young, &process->young_link, process,
		       process->pause <= LAST_PAUSE ||
			       (process->incomplete && process->searches < SEARCH_LIMIT));
	}
}

void census_follow(struct census *census, const GArray *arrivals, struct report *report)
{
	census->round++;
	read_new_tasks(census, report);
	for (guint i = 0; arrivals && i < arrivals->len; i++)
		read_arrivals(census, &g_array_index(arrivals, struct arrivals, i), report);
	read_young(census, report);
}

void census_sweep(struct census *census, struct report *report)
{
	if (census->stale_list)
		list_processes(census, report);
	for (guint left = MIN(census->all.length, SWEEP_LIMIT); left && census->all.length;
	     left--) {
		GList *link = g_queue_pop_head_link(&census->all);
		struct resident *process = link->data;

		g_queue_push_tail_link(&census->all, link);
		process->unsearched |= process->serial != 0;
		read_process(census, process->pid, report);
	}
}

/* A thread that has ended must not be told of, or a reader that has forgotten it would revive it.
 */
static void report_resident(struct census *census, struct resident *process, bool check,
			    struct report *report)
{
	GHashTableIter each;
	gpointer value;

	if (process->serial && census->hierarchy)
		hierarchy_report_line(census->hierarchy, process->cgroup, report);
	report_process(process, report);
	if (!process->members)
		return;
	for (g_hash_table_iter_init(&each, process->members);
	     g_hash_table_iter_next(&each, NULL, &value);) {
		const struct member *member = value;

		if (check && !procfs_has(census->proc, "%d/task/%d", process->pid, member->tid)) {
			g_hash_table_iter_remove(&each);
			continue;
		}
		if (process->serial && census->hierarchy)
			hierarchy_report_line(census->hierarchy, member->cgroup, report);
		report_member(process, member, report);
	}
}

void census_report_guests(struct census *census, struct report *report)
{
	for (GList *link = census->guests.head, *next; link; link = next) {
		struct resident *process = link->data;

		next = link->next;
		if (census->stale_guests && !procfs_has(census->proc, "%d", process->pid))
			drop(census, process);
		else
			report_resident(census, process, census->stale_guests, report);
	}
	census->stale_guests = false;
}

void census_report_others(struct census *census, struct report *report)
{
	for (const GList *link = census->all.head; link; link = link->next)
		if (!((struct resident *) link->data)->serial)
			report_resident(census, link->data, true, report);
}

void census_list_guests(const struct census *census, struct report *report)
{
	for (const GList *link = census->guests.head; link; link = link->next) {
		const struct resident *process = link->data;
		const struct lookup guest = { process->pid, process->pid, process->serial };

		g_array_append_val(report->guests, guest);
	}
}
