/* The inventory, over a /proc and a /sys that are made up. */
#include "live/inventory/inventory.h"
#include "live/inventory/scanner.h"
#include "live/system/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#define V2 "sys/fs/cgroup"

struct machine {
	char *root, *proc, *sys;
	struct scanner *scanner;
	GHashTable *paths; /* of the cgroups that have been told, by id */
	GString *told;	   /* a line for each event and warning */
	int last_tid, tasks;
};

struct task {
	int pid, tid;
	const char *comm, *cgroup, *executable;
	int priority, started, guest_time, threads;
};

G_GNUC_PRINTF(2, 0)
static char *make_way(const struct machine *machine, const char *format, va_list arguments)
{
	g_autofree char *relative = g_strdup_vprintf(format, arguments);
	char *path = g_build_filename(machine->root, relative, NULL);
	g_autofree char *folder = g_path_get_dirname(path);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	return path;
}

/* Text that begins with an arrow makes a link, and a bar stands for a zero byte. */
G_GNUC_PRINTF(3, 4)
static void put(const struct machine *machine, const char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *path = make_way(machine, format, arguments);
	g_autofree char *bytes = g_strdelimit(g_strdup(text), "|", '\0');

	va_end(arguments);
	if (g_str_has_prefix(text, "->")) {
		unlink(path);
		assert_int_equal(symlink(text + 2, path), 0);
	} else {
		assert_true(g_file_set_contents_full(path, bytes, (gssize) strlen(text),
						     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	}
}

static void put_load(const struct machine *machine)
{
	g_autofree char *load =
		g_strdup_printf("0.1 0.1 0.1 1/%d %d\n", machine->tasks, machine->last_tid);

	put(machine, load, "proc/loadavg");
}

static void put_task(struct machine *machine, struct task task)
{
	const int tid = task.tid ? task.tid : task.pid;
	g_autofree char *stat = g_strdup_printf(
		"%d (%s) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 %d 0 %d 0 %d 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 "
		"17 0 0 0 0 %d 0\n",
		tid, task.comm, task.priority ? task.priority : 20, MAX(task.threads, 1),
		task.started, task.guest_time);
	g_autofree char *status = g_strdup_printf("Name:\t%s\nTgid:\t%d\n", task.comm, task.pid);
	g_autofree char *cgroup = g_strdup_printf("3:cpuset:/other\n2:cpu,cpuacct:%s\n0::%s\n",
						  task.cgroup, task.cgroup);
	g_autofree char *link = g_strconcat("->", task.executable, NULL);

	/* A process's guest time is its other threads'. */
	if (task.tid || !task.guest_time)
		put(machine, stat, "proc/%d/task/%d/stat", task.pid, tid);
	put(machine, cgroup, "proc/%d/task/%d/cgroup", task.pid, tid);
	/* The kernel lists no such folder for a thread; here it has no `stat`, which does as well.
	 */
	put(machine, status, "proc/%d/status", tid);
	if (tid == task.pid)
		put(machine, stat, "proc/%d/stat", tid);
	if (task.executable)
		put(machine, link, "proc/%d/exe", tid);
	machine->tasks += tid > machine->last_tid;
	machine->last_tid = MAX(machine->last_tid, tid);
	put_load(machine);
}

static void take_away(struct machine *machine, const char *relative)
{
	g_autofree char *path = g_build_filename(machine->root, relative, NULL);

	tree_remove(path);
	machine->tasks--;
	put_load(machine);
}

static const char *path_of(const struct machine *machine, uint64_t id)
{
	const char *path = g_hash_table_lookup(machine->paths, &id);

	assert_true(path || !id);
	return path ? path : "-";
}

static void tell_event(struct machine *machine, const struct event_batch *batch,
		       const struct event *event)
{
	GString *told = machine->told;

	assert_true(INVENTORY_KINDS & EVENT_BIT(event->kind));
	if (event->kind == EVENT_CGROUP) {
		g_hash_table_insert(machine->paths, g_memdup2(&event->cgroup.id, sizeof(uint64_t)),
				    g_strdup(event_text_of(batch, event->cgroup.path)));
		g_string_append_printf(told, "cgroup %s %" PRIu64 "/%" PRIu64 "\n",
				       path_of(machine, event->cgroup.id), event->cgroup.quota_us,
				       event->cgroup.period_us);
	} else if (event->kind == EVENT_THROTTLING) {
		g_string_append_printf(told, "throttling %s %" PRIu64 " %" PRIu64 "\n",
				       path_of(machine, event->throttling.cgroup),
				       event->throttling.periods, event->throttling.ns);
	} else if (event->kind == EVENT_PROCESS) {
		g_string_append_printf(told, "process %d %s %s\n", event->process.pid,
				       path_of(machine, event->process.cgroup),
				       event_text_of(batch, event->process.executable));
	} else if (event->kind == EVENT_GUEST) {
		g_string_append_printf(told, "guest %d %s %" PRIx64 "\n", event->guest.pid,
				       event_text_of(batch, event->guest.name),
				       event->guest.uuid_low);
	} else if (event->task.priority) {
		g_string_append_printf(told, "priority %d %d\n", event->task.tid,
				       event->task.priority - PRIORITY_BIAS);
	} else {
		g_string_append_printf(told, "%s %d/%d %s %d\n",
				       event->task.is_vcpu ? "vcpu" : "thread", event->task.pid,
				       event->task.tid, path_of(machine, event->task.cgroup),
				       event->task.vcpu_index);
	}
}

static void tell(void *machine, const struct event_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		tell_event(machine, batch, &batch->events[i]);
}

/* What so many rounds have told. */
static const char *scan(struct machine *machine, int rounds, bool whole)
{
	g_string_truncate(machine->told, 0);
	while (rounds--) {
		struct report report;

		report_init(&report);
		scanner_round(machine->scanner, whole, &report);
		tell(machine, &(struct event_batch){ (void *) report.events->data,
						     report.events->len, report.text->str, 0 });
		for (guint i = 0; i < report.warnings->len; i++)
			g_string_append_printf(machine->told, "%s\n",
					       (char *) report.warnings->pdata[i]);
		report_release(&report);
	}
	return machine->told->str;
}

static void assert_told(const struct machine *machine, const char *text)
{
	if (!strstr(machine->told->str, text))
		fail_msg("no '%s' in:\n%s", text, machine->told->str);
}

static int setup(void **state)
{
	struct machine *machine = *state = g_new0(struct machine, 1);

	machine->root = g_dir_make_tmp("inventory-XXXXXX", NULL);
	machine->proc = g_build_filename(machine->root, "proc", NULL);
	machine->sys = g_build_filename(machine->root, "sys", NULL);
	machine->scanner = scanner_new(machine->proc, machine->sys);
	machine->paths = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
	machine->told = g_string_new(NULL);
	put(machine, "cpu\n", V2 "/cgroup.controllers");
	put_task(machine,
		 (struct task){ 1, 0, "a) (b", "/", .executable = "/sbin/init (deleted)" });
	return 0;
}

static int teardown(void **state)
{
	struct machine *machine = *state;

	scanner_unref(machine->scanner);
	tree_remove(machine->root);
	g_hash_table_unref(machine->paths);
	g_string_free(machine->told, TRUE);
	g_free(machine->root);
	g_free(machine->proc);
	g_free(machine->sys);
	g_free(machine);
	return 0;
}

static void tells_all_and_then_only_changes(void **state)
{
	struct machine *machine = *state;

	put(machine, "max 100000\n", V2 "/a/cpu.max");
	assert_string_equal(scan(machine, 1, false),
			    "cgroup / 0/0\ncgroup /a 0/0\nprocess 1 / /sbin/init\n");
	assert_string_equal(scan(machine, 3, false), "");

	put(machine, "20000 100000\n", V2 "/a/b/cpu.max");
	put_task(machine, (struct task){ 7, 0, "sh", "/a/b", .executable = "/bin/sh" });
	assert_string_equal(scan(machine, 1, false),
			    "cgroup /a/b 20000/100000\nprocess 7 /a/b /bin/sh\n");
	put_task(machine, (struct task){ 7, 0, "gzip", "/a/b", "/bin/gzip", .priority = -51 });
	assert_string_equal(scan(machine, 1, false), "process 7 /a/b /bin/gzip\npriority 7 -51\n");

	/* One that is no longer young shows by what is written to the cgroup. */
	put_task(machine, (struct task){ 1, 0, "init", .cgroup = "/a" });
	put(machine, "1\n", V2 "/a/cgroup.procs");
	put(machine, "max 100000\n", V2 "/a/b/cpu.max");
	assert_string_equal(scan(machine, 1, false), "cgroup /a/b 0/0\nprocess 1 /a /sbin/init\n");

	take_away(machine, "proc/7");
	take_away(machine, V2 "/a/b");
	assert_string_equal(scan(machine, 1, true),
			    "cgroup / 0/0\ncgroup /a 0/0\nprocess 1 /a /sbin/init\n");
	assert_string_equal(scan(machine, 25, false),
			    "cgroup / 0/0\ncgroup /a 0/0\nprocess 1 /a /sbin/init\n");
}

static void samples_a_quota_while_it_throttles(void **state)
{
	struct machine *machine = *state;

	put(machine, "20000 100000\n", V2 "/a/cpu.max");
	put(machine, "nr_periods 9\nnr_throttled 0\nthrottled_usec 0\n", V2 "/a/cpu.stat");
	scan(machine, 1, false);
	assert_told(machine, "throttling /a 0 0\n");
	assert_string_equal(scan(machine, 6, false), "");
	put(machine, "nr_periods 9\nnr_throttled 2\nthrottled_usec 70\n", V2 "/a/cpu.stat");
	assert_string_equal(scan(machine, 2, false),
			    "throttling /a 2 70000\nthrottling /a 2 70000\n");
	put(machine, "nr_throttled 3\nthrottled_usec 90\n", V2 "/a/cpu.stat");
	put(machine, "max 100000\n", V2 "/a/cpu.max");
	assert_string_equal(scan(machine, 1, false), "cgroup /a 0/0\nthrottling /a 3 90000\n");
	scan(machine, 30, false);
	assert_null(strstr(scan(machine, 1, true), "throttling"));
}

static void reads_version_1(void **state)
{
	struct machine *machine = *state;

	take_away(machine, V2);
	put(machine, "1024\n", V2 "/cpu/cpu.shares");
	put(machine, "-1\n", V2 "/cpu/cpu.cfs_quota_us");
	put(machine, "5000\n", V2 "/cpu/a/cpu.cfs_quota_us");
	put(machine, "10000\n", V2 "/cpu/a/cpu.cfs_period_us");
	put(machine, "nr_throttled 3\nthrottled_time 4\n", V2 "/cpu/a/cpu.stat");
	put(machine, "2\n", V2 "/cpu/a/tasks");
	put_task(machine, (struct task){ 1, 2, "worker", .cgroup = "/a" });
	assert_string_equal(scan(machine, 1, false),
			    "cgroup / 0/0\ncgroup /a 5000/10000\nprocess 1 / /sbin/init\n"
			    "thread 1/2 /a -1\nthrottling /a 3 4\n");
}

static void put_qemu(struct machine *machine, int guest_time)
{
	put_task(machine, (struct task){ 10, 0, "qemu-system-x86", "/", .guest_time = guest_time,
					 .threads = 4 });
	put(machine, "->anon_inode:kvm-vm", "proc/10/fd/8");
	put(machine, "->anon_inode:kvm-vcpu:0", "proc/10/fd/9");
	put(machine, "->anon_inode:kvm-vcpu-stats:0", "proc/10/fd/10");
	put(machine, "->anon_inode:kvm-vcpu:4", "proc/10/fd/11");
}

static void finds_unnamed_vcpus_when_a_paused_guest_runs(void **state)
{
	struct machine *machine = *state;
	g_autofree char *in_kvm = g_strdup_printf("%d 0xb 0xae80 0x0\n", SYS_ioctl);

	put_qemu(machine, 0);
	put(machine, "threaded\n", V2 "/vcpu0/cgroup.type");
	put(machine, "12\n", V2 "/vcpu0/cgroup.threads");
	for (int tid = 11; tid <= 13; tid++)
		put_task(machine, (struct task){ 10, tid, "qemu-system-x86",
						 .cgroup = tid == 12 ? "/vcpu0" : "/" });
	assert_null(strstr(scan(machine, 100, false), "vcpu 10/"));
	assert_told(machine, "thread 10/12 /vcpu0 -1\n");

	put_qemu(machine, 5);
	put_task(machine, (struct task){ 10, 12, "qemu-system-x86", "/vcpu0", .guest_time = 5 });
	put(machine, "running\n", "proc/10/task/12/syscall");
	put(machine, in_kvm, "proc/10/task/13/syscall");
	scan(machine, 2, false);
	assert_told(machine, "vcpu 10/12 /vcpu0 0\n");
	assert_told(machine, "vcpu 10/13 / 1\n");
	assert_null(strstr(machine->told->str, "10/11"));

	take_away(machine, "proc/10/task/13");
	assert_null(strstr(scan(machine, 5, false), "10/13"));
	assert_told(machine, "vcpu 10/12 /vcpu0 0\n");
}

static void says_what_a_container_hides(void **state)
{
	struct machine *machine = *state;

	put(machine, "->pid:[4026532201]", "proc/self/ns/pid");
	put(machine, "->cgroup:[4026532202]", "proc/self/ns/cgroup");
	assert_null(strstr(scan(machine, 30, false), "process 1"));
	assert_told(machine, "--pid=host");
	assert_told(machine, "--cgroupns=host");
}

static void await(struct ev_loop *loop, const struct machine *machine, const char *text)
{
	const int64_t deadline = g_get_monotonic_time() + 30 * G_USEC_PER_SEC;

	while (!strstr(machine->told->str, text) && g_get_monotonic_time() < deadline)
		ev_run(loop, EVRUN_ONCE);
	assert_told(machine, text);
}

static void a_guest_that_is_stuck_holds_up_no_other(void **state)
{
	struct machine *machine = *state;
	struct ev_loop *loop = ev_loop_new(0);
	g_autofree char *stuck = g_strconcat(machine->proc, "/10/task/10/cmdline", NULL);
	struct failure failure;

	put_qemu(machine, 0);
	assert_int_equal(mkfifo(stuck, 0600), 0);

	struct inventory *inventory =
		inventory_open_at(loop, &(struct inventory_sink){ tell, NULL, machine },
				  machine->proc, machine->sys, &failure);

	await(loop, machine, "process 10 ");
	put(machine, "vmm|-name|web|-uuid|00000000-0000-0000-0000-0000000000ab|-password|secret|",
	    "proc/20/task/20/cmdline");
	put_task(machine, (struct task){ 20, 0, "vmm", "/", .threads = 2 });
	put_task(machine, (struct task){ 20, 21, "CPU 0/KVM", .cgroup = "/" });
	await(loop, machine, "guest 20 web ab\n");
	assert_null(strstr(machine->told->str, "guest 10"));

	const int fd = open(stuck, O_WRONLY);

	assert_int_equal(write(fd, "q\0-name\0db", 11), 11);
	close(fd);
	await(loop, machine, "guest 10 db 0\n");
	assert_null(strstr(machine->told->str, "secret"));

	g_string_truncate(machine->told, 0);
	inventory_send_whole(inventory);
	await(loop, machine, "process 1 / /sbin/init\n");
	inventory_close(inventory);
	ev_loop_destroy(loop);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)
	const struct CMUnitTest tests[] = {
		TEST(tells_all_and_then_only_changes),
		TEST(samples_a_quota_while_it_throttles),
		TEST(reads_version_1),
		TEST(finds_unnamed_vcpus_when_a_paused_guest_runs),
		TEST(says_what_a_container_hides),
		TEST(a_guest_that_is_stuck_holds_up_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
