#include "live/inventory/procfs.h"

#include "providers/comm.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PF_KTHREAD 0x00200000
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000

/* Declares `formatted`, from the arguments after `format`. */
#define FORMAT_PATH(format)                                           \
	char formatted[PATH_MAX];                                     \
	va_list arguments;                                            \
	va_start(arguments, format);                                  \
	g_vsnprintf(formatted, sizeof(formatted), format, arguments); \
	va_end(arguments)

/* As proc_pid_stat(5) numbers them. */
enum stat_field {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_PRIORITY = 18,
	STAT_THREADS = 20,
	STAT_STARTED = 22,
	STAT_GUEST_TIME = 43,
};

static bool end_page(struct page *page, ssize_t length)
{
	page->text[MAX(length, 0)] = '\0';
	return length > 0;
}

bool procfs_read(int folder, struct page *page, const char *path, ...)
{
	FORMAT_PATH(path);

	const int fd = openat(folder, formatted, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return end_page(page, 0);

	const ssize_t length = read(fd, page->text, sizeof(page->text) - 1);

	close(fd);
	return end_page(page, length);
}

bool procfs_read_link(int folder, struct page *page, const char *path, ...)
{
	FORMAT_PATH(path);
	return end_page(page, readlinkat(folder, formatted, page->text, sizeof(page->text) - 1));
}

bool procfs_has(int folder, const char *path, ...)
{
	FORMAT_PATH(path);
	return !faccessat(folder, formatted, F_OK, 0);
}

static void add_number(GArray *numbers, const char *text)
{
	if (!g_ascii_isdigit(*text))
		return;

	const int32_t number = (int32_t) strtol(text, NULL, 10);

	g_array_append_val(numbers, number);
}

GArray *procfs_list(int folder, const char *path, ...)
{
	FORMAT_PATH(path);

	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
	const int fd = openat(folder, formatted, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		add_number(numbers, entry->d_name);
	if (entries)
		closedir(entries);
	else if (fd >= 0)
		close(fd);
	return numbers;
}

GArray *procfs_read_list(int folder, const char *path, ...)
{
	FORMAT_PATH(path);

	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
	const int fd = openat(folder, formatted, O_RDONLY | O_CLOEXEC);
	FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");

	for (char line[32]; lines && fgets(line, sizeof(line), lines);)
		add_number(numbers, line);
	if (lines)
		fclose(lines);
	else if (fd >= 0)
		close(fd);
	return numbers;
}

const char *page_find(const struct page *page, const char *key)
{
	const size_t length = strlen(key);

	for (const char *line = page->text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, key, length))
			return line + length + strspn(line + length, " \t");
	}
	return NULL;
}

uint64_t page_number(const struct page *page, const char *key)
{
	const char *value = page_find(page, key);

	return value ? strtoull(value, NULL, 10) : 0;
}

bool procfs_read_stat(int proc, int32_t pid, int32_t tid, struct task_stat *stat)
{
	const char *fields[STAT_GUEST_TIME + 1];
	struct page page;

	if (tid == ID_UNKNOWN)
		procfs_read(proc, &page, "%d/stat", pid);
	else
		procfs_read(proc, &page, "%d/task/%d/stat", pid, tid);

	/* The name may hold anything, brackets too. */
	const char *name = strchr(page.text, '(');
	char *at = strrchr(page.text, ')');

	if (!name || !at || at < name)
		return false;
	*at++ = '\0';
	for (int field = STAT_STATE; field <= STAT_GUEST_TIME; field++) {
		if (!(at = strchr(at, ' ')))
			return false;
		fields[field] = ++at;
	}

	const long priority = strtol(fields[STAT_PRIORITY], NULL, 10);

	*stat = (struct task_stat){
		.comm = comm_from(name + 1),
		.ended = *fields[STAT_STATE] == 'Z' || *fields[STAT_STATE] == 'X',
		.in_kernel = strtoul(fields[STAT_FLAGS], NULL, 10) &
			     (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER),
		.priority = (biased_priority) (priority + PRIORITY_BIAS),
		.threads = strtoull(fields[STAT_THREADS], NULL, 10),
		.started = strtoull(fields[STAT_STARTED], NULL, 10),
		.guest_time = strtoull(fields[STAT_GUEST_TIME], NULL, 10),
	};
	return true;
}
