#include "live/inventory/scanner.h"

#include "live/inventory/census.h"
#include "live/inventory/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#define GUEST_ROUNDS 5
#define WHOLE_ROUNDS 25

struct scanner {
	char *proc_path, *sys_path;
	int proc;
	struct hierarchy *hierarchy; /* either is NULL if it cannot be read from here */
	struct census *census;
	uint64_t rounds;
};

struct scanner *scanner_new(const char *proc, const char *sys)
{
	struct scanner *scanner = g_atomic_rc_box_new(struct scanner);

	*scanner = (struct scanner){ g_strdup(proc), g_strdup(sys), .proc = -1 };
	return scanner;
}

struct scanner *scanner_ref(struct scanner *scanner)
{
	return g_atomic_rc_box_acquire(scanner);
}

static void clear(gpointer data)
{
	struct scanner *scanner = data;

	census_free(scanner->census);
	hierarchy_close(scanner->hierarchy);
	if (scanner->proc >= 0)
		close(scanner->proc);
	g_free(scanner->proc_path);
	g_free(scanner->sys_path);
}

void scanner_unref(struct scanner *scanner)
{
	g_atomic_rc_box_release_full(scanner, clear);
}

/* The machine's own namespaces have fixed numbers. */
static bool is_in_first_namespace(int proc, const char *kind, const char *first)
{
	struct page link;

	return !procfs_read_link(proc, &link, "self/ns/%s", kind) || strstr(link.text, first);
}

/* From a container, the host's /proc may be mounted all the same. */
static bool has_kernels_pids(int proc)
{
	struct task_stat stat;

	return is_in_first_namespace(proc, "pid", "[4026531836]") ||
	       (procfs_read_stat(proc, 2, ID_UNKNOWN, &stat) && stat.in_kernel);
}

static void warn(struct report *report, const char *message)
{
	g_ptr_array_add(report->warnings, (gpointer) message);
}

static void start(struct scanner *scanner, struct report *report)
{
	const int proc = scanner->proc =
		open(scanner->proc_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!is_in_first_namespace(proc, "cgroup", "[4026531835]"))
		warn(report,
		     "schedwatch is in a cgroup namespace, so containers and quotas are not "
		     "known; run it in the host's, as with --cgroupns=host");
	else if (!(scanner->hierarchy = hierarchy_open(scanner->sys_path, report)))
		warn(report, "no cgroups are mounted, so containers and quotas are not known; "
			     "mount them at /sys/fs/cgroup");

	if (!has_kernels_pids(proc))
		warn(report, "schedwatch is in a pid namespace, so guests have no names; run it in "
			     "the host's, as with --pid=host");
	else if (!procfs_has(proc, "1/stat"))
		warn(report,
		     "/proc hides other users' processes, so guests have no names; mount it "
		     "without hidepid, or give schedwatch CAP_SYS_PTRACE");
	else
		scanner->census = census_new(proc, scanner->hierarchy);
}

/* Cgroups come before what is in them, and throttling last, so that it is as fresh as can be. */
void scanner_round(struct scanner *scanner, bool whole, struct report *report)
{
	const uint64_t round = scanner->rounds++;

	if (!round)
		start(scanner, report);

	struct hierarchy *hierarchy = scanner->hierarchy;
	struct census *census = scanner->census;
	const bool sweeps = round && round % WHOLE_ROUNDS == 0;
	const GArray *arrivals = hierarchy ? hierarchy_follow(hierarchy, report) : NULL;

	whole = round && (whole || sweeps);
	if (hierarchy && sweeps)
		hierarchy_sweep(hierarchy, report);
	if (hierarchy && whole)
		hierarchy_report_all(hierarchy, report);
	if (census) {
		census_follow(census, arrivals, report);
		if (whole)
			census_sweep(census, report);
		if (whole || (round && round % GUEST_ROUNDS == 0))
			census_report_guests(census, report);
		if (whole)
			census_report_others(census, report);
		census_list_guests(census, report);
	}
	if (hierarchy)
		hierarchy_sample(hierarchy, report);
}
