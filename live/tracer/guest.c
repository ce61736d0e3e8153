#include "live/tracer/guest.h"

#include "live/ctf/metadata.h"
#include "providers/event.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define COMMAND_LINE_LIMIT (256 << 10)
#define WAIT_LIMIT_US 50000
/* With this many reads stuck, no more are tried. */
#define LATE_LIMIT 16
/* An answer older than this may be about an earlier process of that number. */
#define ANSWER_LIFE_US (INT64_C(5) * G_USEC_PER_SEC)

/* Shared by the caller and a reading thread; whichever lets go last frees it. */
struct request {
	int32_t pid;
	GMutex lock;
	GCond finished;
	int64_t done_at; /* 0 until then */
	char *name;
};

/* Requests that were not done in time. Their threads outlive every caller, so this is static. */
static GQueue late_requests;

/* Takes one item of a QEMU option, in which a doubled comma stands for a comma. */
static char *take_item(const char **cursor)
{
	GString *item = g_string_new(NULL);
	const char *at = *cursor;

	for (; *at && (at[0] != ',' || at[1] == ','); at += *at == ',' ? 2 : 1)
		g_string_append_c(item, *at);
	*cursor = *at ? at + 1 : at;
	return g_string_free(item, FALSE);
}

static void replace_name(char **name, const char *text)
{
	g_free(*name);
	*name = text[0] ? g_strdup(text) : NULL;
}

/* [guest=]NAME[,process=TITLE][,debug-threads=on], where only the first key may be left out. */
static void parse_name_option(const char *value, char **name)
{
	for (const char *cursor = value; *cursor;) {
		const bool first = cursor == value;
		char *item = take_item(&cursor);

		if (g_str_has_prefix(item, "guest="))
			replace_name(name, item + strlen("guest="));
		else if (first && !strchr(item, '='))
			replace_name(name, item);
		g_free(item);
	}
}

char *guest_name_parse(const char *command_line, size_t size)
{
	char *name = NULL, *id = NULL;
	const char *previous = "";
	const char *end;

	/* A last argument with no terminator was cut short, and is left out. */
	for (const char *word = command_line;
	     (end = memchr(word, '\0', size - (size_t) (word - command_line))); word = end + 1) {
		if (!strcmp(previous, "-name") || !strcmp(previous, "--name"))
			parse_name_option(word, &name);
		else if (!strcmp(previous, "--id"))
			replace_name(&id, word);
		else if (g_str_has_prefix(word, "--id="))
			replace_name(&id, word + strlen("--id="));
		previous = word;
	}
	if (!name)
		return id;
	g_free(id);
	return name;
}

static FILE *open_proc_file(int32_t id, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", id, file);
	return fopen(path, "re");
}

static char *read_name(int32_t pid)
{
	FILE *file = open_proc_file(pid, "cmdline");

	if (!file)
		return NULL;

	char *text = g_malloc(COMMAND_LINE_LIMIT);
	char *name = guest_name_parse(text, fread(text, 1, COMMAND_LINE_LIMIT, file));

	g_free(text);
	fclose(file);
	return name;
}

static void request_clear(void *data)
{
	struct request *request = data;

	g_mutex_clear(&request->lock);
	g_cond_clear(&request->finished);
	g_free(request->name);
}

static void *request_serve(void *data)
{
	struct request *request = data;
	char *name = read_name(request->pid);

	g_mutex_lock(&request->lock);
	request->name = name;
	request->done_at = g_get_monotonic_time();
	g_cond_signal(&request->finished);
	g_mutex_unlock(&request->lock);
	g_atomic_rc_box_release_full(request, request_clear);
	return NULL;
}

static bool request_start(struct request *request)
{
	sigset_t all, before;

	/* Signals are the main thread's. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	GThread *thread = g_thread_try_new("guest-name", request_serve,
					   g_atomic_rc_box_acquire(request), NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!thread) {
		g_atomic_rc_box_release(request);
		return false;
	}
	g_thread_unref(thread);
	return true;
}

/* Waits until `deadline` at most. Returns when the request was done, or 0 if it is not. */
static int64_t request_wait(struct request *request, int64_t deadline)
{
	g_mutex_lock(&request->lock);
	while (!request->done_at && g_cond_wait_until(&request->finished, &request->lock, deadline))
		continue;

	const int64_t done_at = request->done_at;

	g_mutex_unlock(&request->lock);
	return done_at;
}

/* Takes the late request about `pid` off the list, and drops answers that nobody came back for. */
static struct request *take_late_request(int32_t pid)
{
	struct request *found = NULL;

	for (guint left = late_requests.length; left > 0; left--) {
		struct request *request = g_queue_pop_head(&late_requests);
		const int64_t done_at = request_wait(request, 0);

		if (done_at && g_get_monotonic_time() - done_at > ANSWER_LIFE_US)
			g_atomic_rc_box_release_full(request, request_clear);
		else if (request->pid == pid)
			found = request;
		else
			g_queue_push_tail(&late_requests, request);
	}
	return found;
}

static struct request *request_new(int32_t pid)
{
	struct request *request = g_atomic_rc_box_new0(struct request);

	request->pid = pid;
	g_mutex_init(&request->lock);
	g_cond_init(&request->finished);
	if (request_start(request))
		return request;
	g_atomic_rc_box_release_full(request, request_clear);
	return NULL;
}

char *guest_name_of(int32_t pid)
{
	struct request *request = take_late_request(pid);
	const int64_t deadline = request ? 0 : g_get_monotonic_time() + WAIT_LIMIT_US;

	if (!request && late_requests.length < LATE_LIMIT)
		request = request_new(pid);
	if (!request)
		return NULL;
	if (!request_wait(request, deadline)) {
		g_queue_push_tail(&late_requests, request);
		return NULL;
	}

	char *name = g_steal_pointer(&request->name);

	g_atomic_rc_box_release_full(request, request_clear);
	return name;
}

int32_t guest_pid_of_thread(int32_t tid)
{
	FILE *file = open_proc_file(tid, "status");
	int32_t pid = ID_UNKNOWN;
	char line[256];

	if (!file)
		return ID_UNKNOWN;
	while (pid == ID_UNKNOWN && fgets(line, sizeof(line), file))
		if (g_str_has_prefix(line, "Tgid:"))
			pid = (int32_t) g_ascii_strtoll(line + strlen("Tgid:"), NULL, 10);
	fclose(file);
	return pid > 0 ? pid : ID_UNKNOWN;
}

bool guest_host_is_local(const uint8_t boot_id[16])
{
	g_autofree char *text = NULL;
	uint8_t ours[16];

	if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		return false;
	uuid_from_text(g_strchomp(text), ours);
	return !memcmp(ours, boot_id, sizeof(ours));
}
