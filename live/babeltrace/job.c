#include "live/babeltrace/job.h"

#include "live/babeltrace/outbox.h"
#include "live/system/child.h"

#include <babeltrace2/babeltrace.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Beyond what the child has mapped when it starts. A live stream takes 256 KiB. */
#define MEMORY_LIMIT ((rlim_t) 2 << 30)

/* Positions in argv. A recording's directories start at ARGUMENT_URL. */
enum {
	ARGUMENT_ENTRY = 2,
	ARGUMENT_EXIT,
	ARGUMENT_FIELD,
	ARGUMENT_MODE,
	ARGUMENT_URL,
	ARGUMENT_HOST,
	ARGUMENT_SESSION,
	ARGUMENT_ID,
	ARGUMENT_TIMER,
	LIVE_ARGUMENT_COUNT,
};

char **job_to_arguments(const struct job *job)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	g_strv_builder_add_many(words, CHILD_SELF, READER_CHILD, job->calls.entry, job->calls.exit,
				job->calls.field, job->directories ? "recording" : "live", NULL);
	if (job->directories) {
		for (size_t i = 0; i < job->directory_count; i++)
			g_strv_builder_add(words, job->directories[i]);
	} else {
		g_autofree char *url = url_format(&job->relay, NULL, NULL);
		g_autofree char *id = g_strdup_printf("%" PRIu64, job->session.id);
		g_autofree char *timer = g_strdup_printf("%" PRIu32, job->session.live_timer_us);

		g_strv_builder_add_many(words, url, job->session.host, job->session.name, id, timer,
					NULL);
	}
	return g_strv_builder_end(words);
}

bool job_from_arguments(struct job *job, int argc, char **argv)
{
	struct failure failure;
	struct live_url url;

	*job = (struct job){ 0 };
	if (argc <= ARGUMENT_URL)
		return false;
	g_strlcpy(job->calls.entry, argv[ARGUMENT_ENTRY], sizeof(job->calls.entry));
	g_strlcpy(job->calls.exit, argv[ARGUMENT_EXIT], sizeof(job->calls.exit));
	g_strlcpy(job->calls.field, argv[ARGUMENT_FIELD], sizeof(job->calls.field));
	if (!strcmp(argv[ARGUMENT_MODE], "recording")) {
		job->directories = argv + ARGUMENT_URL;
		job->directory_count = (size_t) argc - ARGUMENT_URL;
		return true;
	}
	if (argc != LIVE_ARGUMENT_COUNT || !url_parse(argv[ARGUMENT_URL], &url, &failure))
		return false;
	job->relay = url.relay;
	g_strlcpy(job->session.host, argv[ARGUMENT_HOST], sizeof(job->session.host));
	g_strlcpy(job->session.name, argv[ARGUMENT_SESSION], sizeof(job->session.name));
	job->session.id = g_ascii_strtoull(argv[ARGUMENT_ID], NULL, 10);
	job->session.live_timer_us = (uint32_t) g_ascii_strtoull(argv[ARGUMENT_TIMER], NULL, 10);
	return true;
}

/* A damaged length makes libbabeltrace2 allocate a field for each of billions of elements. */
static void limit_memory(void)
{
	g_autofree char *statm = NULL;
	struct rlimit data;

	if (getrlimit(RLIMIT_DATA, &data) ||
	    !g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
		return;

	const rlim_t mapped = g_ascii_strtoull(statm, NULL, 10) * (rlim_t) getpagesize();

	data.rlim_cur = MIN(data.rlim_cur, mapped + MEMORY_LIMIT);
	setrlimit(RLIMIT_DATA, &data);
}

static void prepare_process(void)
{
	const struct rlimit no_core = { 0, 0 };
	struct rlimit files;

	prctl(PR_SET_NAME, "schedwatch-bt");
	/* An abort is how libbabeltrace2 rejects some packets, and no reason to fill a disk. */
	setrlimit(RLIMIT_CORE, &no_core);
	/* It keeps one file open for each stream. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	limit_memory();
	bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
}

int reader_child_main(int argc, char **argv)
{
	struct job job;

	if (!job_from_arguments(&job, argc, argv)) {
		fputs(READER_CHILD " is for internal use; see --help\n", stderr);
		return 2;
	}

	/* Whatever a library prints must not get among the frames. */
	struct outbox *outbox = outbox_new(dup(STDOUT_FILENO));

	dup2(STDERR_FILENO, STDOUT_FILENO);
	prepare_process();
	if (job.directories)
		job_read_recording(&job, outbox);
	else
		job_read_live(&job, outbox);
	outbox_finish(outbox);
}
