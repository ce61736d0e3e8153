#include "live/inventory/hierarchy.h"

#include "live/inventory/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* A thread in a cgroup with a longer path counts as in its ancestor. */
#define PATH_LIMIT 1024
#define SWEEP_LIMIT 256
/* Each quota is sampled every so many rounds, unless that would take too many in each. */
#define SAMPLE_ROUNDS 5
#define SAMPLE_LIMIT 40
/* One that has throttled is sampled in each of so many rounds. */
#define EAGER_ROUNDS 25

struct node {
	uint64_t id;
	char *path;
	struct node *parent;
	GQueue children;
	GList link;
	int watch; /* negative if it has none */
	uint64_t quota_us, period_us;
	uint64_t throttled_ns, throttled_periods;
	uint64_t eager_until, reported_in; /* rounds */
	bool is_sampled;		   /* it is in `limited` */
	bool due;			   /* to be sampled in this round */
	bool owed;			   /* its next sample is reported, even if it is the same */
};

struct hierarchy {
	char *mount;
	int folder, notices;
	bool v1;
	bool overflowed, full;
	GHashTable *by_path, *by_id, *by_watch;
	GPtrArray *limited; /* those with a quota, or that throttled just before they lost it */
	GQueue unwatched;   /* their paths, by when they were last read */
	GArray *arrivals;   /* those not yet handed out */
	GArray *handed;
	uint64_t round;
	guint next_sample;
};

static struct node *find(const struct hierarchy *hierarchy, const char *path)
{
	return g_hash_table_lookup(hierarchy->by_path, path);
}

static void report_node(const struct hierarchy *hierarchy, struct node *node, struct report *report)
{
	struct event *event = report_add(report, EVENT_CGROUP);

	event->cgroup.path = report_text(report, node->path);
	event->cgroup.id = node->id;
	event->cgroup.quota_us = node->quota_us;
	event->cgroup.period_us = node->period_us;
	node->reported_in = hierarchy->round;
	node->owed = true;
}

/* True if it has changed. No quota reads as "max", or as -1. */
static bool read_quota(struct hierarchy *hierarchy, struct node *node)
{
	struct page page;
	char *rest;

	procfs_read(hierarchy->folder, &page, "./%s/%s", node->path,
		    hierarchy->v1 ? "cpu.cfs_quota_us" : "cpu.max");

	const long long read = strtoll(page.text, &rest, 10);
	const uint64_t quota = (uint64_t) MAX(read, 0);

	if (quota && hierarchy->v1) {
		procfs_read(hierarchy->folder, &page, "./%s/cpu.cfs_period_us", node->path);
		rest = page.text;
	}

	const uint64_t period = quota ? strtoull(rest, NULL, 10) : 0;

	if (quota == node->quota_us && period == node->period_us)
		return false;
	if (!node->is_sampled)
		g_ptr_array_add(hierarchy->limited, node);
	node->is_sampled = true;
	node->quota_us = quota;
	node->period_us = period;
	node->due = true;
	return true;
}

static void list_members(struct hierarchy *hierarchy, const struct node *node, bool threads)
{
	const char *file = !threads ? "cgroup.procs" : hierarchy->v1 ? "tasks" : "cgroup.threads";
	const struct arrivals arrivals = {
		node->id, procfs_read_list(hierarchy->folder, "./%s/%s", node->path, file), threads
	};

	g_array_append_val(hierarchy->arrivals, arrivals);
}

static bool may_split_processes(const struct hierarchy *hierarchy, const struct node *node)
{
	struct page page;

	return node->parent && (hierarchy->v1 || (procfs_read(hierarchy->folder, &page,
							      "./%s/cgroup.type", node->path) &&
						  g_str_has_prefix(page.text, "threaded")));
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_LIMIT bounds the depth. */
static void remove_node(struct hierarchy *hierarchy, struct node *node)
{
	while (node->children.length)
		remove_node(hierarchy, g_queue_peek_head(&node->children));
	if (node->parent)
		g_queue_unlink(&node->parent->children, &node->link);
	if (node->is_sampled)
		g_ptr_array_remove_fast(hierarchy->limited, node);
	if (g_hash_table_remove(hierarchy->by_watch, GINT_TO_POINTER(node->watch)))
		inotify_rm_watch(hierarchy->notices, node->watch);
	g_hash_table_remove(hierarchy->by_id, &node->id);
	g_hash_table_remove(hierarchy->by_path, node->path);
	g_free(node->path);
	g_free(node);
}

static struct node *add_node(struct hierarchy *hierarchy, struct node *parent, const char *path,
			     uint64_t id)
{
	g_autofree char *folder = g_strconcat(hierarchy->mount, path, NULL);
	struct node *node = g_new(struct node, 1);

	*node = (struct node){
		id,
		g_strdup(path),
		parent,
		.link.data = node,
		.watch = inotify_add_watch(hierarchy->notices, folder,
					   IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY),
	};
	if (parent)
		g_queue_push_tail_link(&parent->children, &node->link);
	g_hash_table_insert(hierarchy->by_path, node->path, node);
	g_hash_table_insert(hierarchy->by_id, &node->id, node);
	if (node->watch >= 0)
		g_hash_table_insert(hierarchy->by_watch, GINT_TO_POINTER(node->watch), node);
	else if (hierarchy->unwatched.length < HIERARCHY_CGROUP_LIMIT)
		g_queue_push_tail(&hierarchy->unwatched, g_strdup(path));
	return node;
}

enum depth {
	READ_IF_NEW,
	READ_AGAIN,
	READ_ALL_AGAIN, /* with its descendants */
};

static void read_children(struct hierarchy *hierarchy, struct node *node, enum depth depth,
			  struct report *report);

/* Brings one path up to date. Returns its node, or NULL if there is none. */
/* NOLINTNEXTLINE(misc-no-recursion): likewise. */
static struct node *visit(struct hierarchy *hierarchy, struct node *parent, const char *path,
			  enum depth depth, struct report *report)
{
	struct node *node = find(hierarchy, path);
	struct stat status;
	const bool exists = strlen(path) < PATH_LIMIT &&
			    !fstatat(hierarchy->folder, parent ? path + 1 : ".", &status, 0) &&
			    S_ISDIR(status.st_mode);
	const uint64_t id = exists ? status.st_ino | (hierarchy->v1 ? CGROUP_V1 : 0) : 0;
	struct node *renamed = node ? NULL : g_hash_table_lookup(hierarchy->by_id, &id);

	if (node && node->id != id)
		remove_node(hierarchy, g_steal_pointer(&node));
	if (renamed)
		remove_node(hierarchy, renamed);
	if (!exists || (node && depth == READ_IF_NEW))
		return node;

	const bool is_new = !node;

	if (is_new && g_hash_table_size(hierarchy->by_id) >= HIERARCHY_CGROUP_LIMIT) {
		if (!hierarchy->full)
			g_ptr_array_add(
				report->warnings,
				(gpointer) "there are over " G_STRINGIFY(
					HIERARCHY_CGROUP_LIMIT) " cgroups, so some count as their "
								"parents; remove those that are "
								"not in use");
		hierarchy->full = true;
		return NULL;
	}
	if (is_new)
		node = add_node(hierarchy, parent, path, id);
	if (read_quota(hierarchy, node) || is_new)
		report_node(hierarchy, node, report);
	list_members(hierarchy, node, may_split_processes(hierarchy, node));
	read_children(hierarchy, node, depth == READ_ALL_AGAIN ? depth : READ_IF_NEW, report);
	return node;
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise. */
static struct node *visit_child(struct hierarchy *hierarchy, struct node *parent, const char *name,
				enum depth depth, struct report *report)
{
	g_autofree char *path = g_strconcat(parent->parent ? parent->path : "", "/", name, NULL);

	return visit(hierarchy, parent, path, depth, report);
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise. */
static void read_children(struct hierarchy *hierarchy, struct node *node, enum depth depth,
			  struct report *report)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *folder = g_strconcat(hierarchy->mount, node->path, NULL);
	DIR *entries = opendir(folder);
	GHashTableIter each;
	gpointer name;

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			g_hash_table_add(names, g_strdup(entry->d_name));
	if (entries)
		closedir(entries);
	for (const GList *link = node->children.head; link; link = link->next)
		g_hash_table_add(names, g_path_get_basename(((struct node *) link->data)->path));
	for (g_hash_table_iter_init(&each, names); g_hash_table_iter_next(&each, &name, NULL);)
		visit_child(hierarchy, node, name, depth, report);
}

static void clear_arrivals(gpointer data)
{
	g_array_unref(((struct arrivals *) data)->ids);
}

static GArray *arrivals_new(void)
{
	GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(struct arrivals));

	g_array_set_clear_func(arrivals, clear_arrivals);
	return arrivals;
}

struct hierarchy *hierarchy_open(const char *sys, struct report *report)
{
	static const struct {
		const char *mount, *sign;
		bool v1;
	} places[] = {
		{ "fs/cgroup", "cgroup.controllers", false },
		{ "fs/cgroup/cpu", "cpu.shares", true },
		{ "fs/cgroup/unified", "cgroup.controllers", false },
	};
	size_t i = 0;

	while (!procfs_has(AT_FDCWD, "%s/%s/%s", sys, places[i].mount, places[i].sign))
		if (++i == G_N_ELEMENTS(places))
			return NULL;

	struct hierarchy *hierarchy = g_new(struct hierarchy, 1);
	char *mount = g_build_filename(sys, places[i].mount, NULL);

	*hierarchy = (struct hierarchy){
		.mount = mount,
		.folder = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		.notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		.v1 = places[i].v1,
		.by_path = g_hash_table_new(g_str_hash, g_str_equal),
		.by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
		.by_watch = g_hash_table_new(NULL, NULL),
		.limited = g_ptr_array_new(),
		.arrivals = arrivals_new(),
		.handed = arrivals_new(),
		.round = 1,
	};
	visit(hierarchy, NULL, "/", READ_IF_NEW, report);
	if (hierarchy->unwatched.length)
		g_ptr_array_add(report->warnings,
				(gpointer) "not every cgroup can be watched, so changes of quotas "
					   "will be seen late; raise the sysctls "
					   "fs.inotify.max_user_watches and max_user_instances");
	return hierarchy;
}

void hierarchy_close(struct hierarchy *hierarchy)
{
	if (!hierarchy)
		return;
	g_hash_table_remove_all(hierarchy->by_watch);
	g_ptr_array_set_size(hierarchy->limited, 0);
	if (find(hierarchy, "/"))
		remove_node(hierarchy, find(hierarchy, "/"));
	if (hierarchy->folder >= 0)
		close(hierarchy->folder);
	if (hierarchy->notices >= 0)
		close(hierarchy->notices);
	g_hash_table_unref(hierarchy->by_path);
	g_hash_table_unref(hierarchy->by_id);
	g_hash_table_unref(hierarchy->by_watch);
	g_ptr_array_unref(hierarchy->limited);
	g_queue_clear_full(&hierarchy->unwatched, g_free);
	g_array_unref(hierarchy->arrivals);
	g_array_unref(hierarchy->handed);
	g_free(hierarchy->mount);
	g_free(hierarchy);
}

/* Each line is NUMBER:CONTROLLER,...:PATH, and version 2's has no controllers. */
static const char *find_path(const struct hierarchy *hierarchy, struct page *page)
{
	char *lines = page->text;

	for (char *line; (line = strsep(&lines, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		for (const char *each; line && (each = strsep(&controllers, ","));)
			if (!strcmp(each, hierarchy->v1 ? "cpu" : ""))
				return line;
	}
	return NULL;
}

uint64_t hierarchy_locate(struct hierarchy *hierarchy, int proc, int32_t pid, int32_t tid,
			  struct report *report)
{
	struct page page;
	const char *path = hierarchy && procfs_read(proc, &page, "%d/task/%d/cgroup", pid, tid)
				   ? find_path(hierarchy, &page)
				   : NULL;
	struct node *node = path ? find(hierarchy, path) : NULL;

	if (!path || (node && node->watch >= 0))
		return node ? node->id : 0;

	g_auto(GStrv) names = g_strsplit(path, "/", 0);
	uint64_t id = 0;

	node = find(hierarchy, "/");
	for (char **name = names; node && *name; name++) {
		if (!strcmp(*name, ".."))
			return 0;
		if (**name)
			node = visit_child(hierarchy, node, *name, READ_IF_NEW, report);
		id = node ? node->id : id;
	}
	return id;
}

static void take_notice(struct hierarchy *hierarchy, const struct inotify_event *notice,
			struct report *report)
{
	struct node *node = g_hash_table_lookup(hierarchy->by_watch, GINT_TO_POINTER(notice->wd));
	const char *name = notice->name;

	hierarchy->overflowed |= (notice->mask & IN_Q_OVERFLOW) != 0;
	if (!node || !notice->len)
		return;
	if (notice->mask & IN_ISDIR)
		visit_child(hierarchy, node, name, READ_IF_NEW, report);
	else if (!strcmp(name, "cgroup.procs"))
		list_members(hierarchy, node, false);
	else if (!strcmp(name, "cgroup.threads") || !strcmp(name, "tasks"))
		list_members(hierarchy, node, true);
	else if (g_str_has_prefix(name, "cpu.") && read_quota(hierarchy, node))
		report_node(hierarchy, node, report);
	/* A quota goes with its controller. */
	else if (!strcmp(name, "cgroup.subtree_control"))
		for (const GList *link = node->children.head; link; link = link->next)
			if (((struct node *) link->data)->quota_us &&
			    read_quota(hierarchy, link->data))
				report_node(hierarchy, link->data, report);
}

static guint hash_notice(gconstpointer key)
{
	const struct inotify_event *notice = key;

	return (guint) notice->wd ^ (notice->len ? g_str_hash(notice->name) : 0);
}

static gboolean same_notice(gconstpointer a, gconstpointer b)
{
	const struct inotify_event *left = a, *right = b;

	return left->len == right->len && !memcmp(a, b, sizeof(*left) + left->len);
}

const GArray *hierarchy_follow(struct hierarchy *hierarchy, struct report *report)
{
	_Alignas(struct inotify_event) char notices[65536];
	const ssize_t size = read(hierarchy->notices, notices, sizeof(notices));
	/* Each stands for the present state, which is the same for all of its repeats. */
	g_autoptr(GHashTable) taken = size > 0 ? g_hash_table_new(hash_notice, same_notice) : NULL;
	GArray *emptied = g_array_set_size(hierarchy->handed, 0);

	for (ssize_t at = 0; at < size;) {
		struct inotify_event *notice = (void *) (notices + at);

		if (g_hash_table_add(taken, notice))
			take_notice(hierarchy, notice, report);
		at += (ssize_t) (sizeof(*notice) + notice->len);
	}
	hierarchy->handed = hierarchy->arrivals;
	hierarchy->arrivals = emptied;
	return hierarchy->handed;
}

void hierarchy_sweep(struct hierarchy *hierarchy, struct report *report)
{
	if (hierarchy->overflowed)
		visit(hierarchy, NULL, "/", READ_ALL_AGAIN, report);
	hierarchy->overflowed = false;
	for (guint left = MIN(hierarchy->unwatched.length, SWEEP_LIMIT); left; left--) {
		g_autofree char *path = g_queue_pop_head(&hierarchy->unwatched);
		struct node *node = find(hierarchy, path);
		const uint64_t id = node ? node->id : 0;

		if (node && node->watch < 0 &&
		    (node = visit(hierarchy, node->parent, path, READ_AGAIN, report)) &&
		    node->id == id)
			g_queue_push_tail(&hierarchy->unwatched, g_steal_pointer(&path));
	}
}

static void sample(const struct hierarchy *hierarchy, struct node *node, struct report *report)
{
	struct page page;

	node->due = false;
	if (!procfs_read(hierarchy->folder, &page, "./%s/cpu.stat", node->path))
		return;

	const uint64_t periods = page_number(&page, "nr_throttled ");
	const uint64_t ns = hierarchy->v1 ? page_number(&page, "throttled_time ")
					  : page_number(&page, "throttled_usec ") * 1000;

	if (periods != node->throttled_periods || ns != node->throttled_ns)
		node->eager_until = hierarchy->round + EAGER_ROUNDS;
	if (!node->owed && node->eager_until < hierarchy->round)
		return;

	struct event *event = report_add(report, EVENT_THROTTLING);

	event->throttling.cgroup = node->id;
	event->throttling.ns = node->throttled_ns = ns;
	event->throttling.periods = node->throttled_periods = periods;
	node->owed = false;
}

void hierarchy_sample(struct hierarchy *hierarchy, struct report *report)
{
	GPtrArray *limited = hierarchy->limited;

	for (guint left = MIN((limited->len + SAMPLE_ROUNDS - 1) / SAMPLE_ROUNDS, SAMPLE_LIMIT);
	     left; left--)
		((struct node *) limited->pdata[hierarchy->next_sample++ % limited->len])->due =
			true;
	for (guint i = limited->len; i-- > 0;) {
		struct node *node = limited->pdata[i];

		if (node->due || node->eager_until >= hierarchy->round)
			sample(hierarchy, node, report);
		node->is_sampled = node->quota_us || node->eager_until >= hierarchy->round;
		if (!node->is_sampled)
			g_ptr_array_remove_index_fast(limited, i);
	}
	hierarchy->round++;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_LIMIT bounds the depth. */
static void report_line(const struct hierarchy *hierarchy, struct node *node, struct report *report)
{
	if (node->parent)
		report_line(hierarchy, node->parent, report);
	if (node->reported_in != hierarchy->round)
		report_node(hierarchy, node, report);
	node->due = true;
}

void hierarchy_report_line(struct hierarchy *hierarchy, uint64_t id, struct report *report)
{
	struct node *node = g_hash_table_lookup(hierarchy->by_id, &id);

	if (node)
		report_line(hierarchy, node, report);
}

void hierarchy_report_all(struct hierarchy *hierarchy, struct report *report)
{
	for (struct node *node = find(hierarchy, "/"); node;) {
		const GList *next = node->children.head;

		if (node->reported_in != hierarchy->round)
			report_node(hierarchy, node, report);
		for (; !next && node; node = node->parent)
			next = node->link.next;
		node = next ? next->data : NULL;
	}
}
