/* The process that runs libbabeltrace2. */
#include "live/babeltrace/read.h"
#include "live/babeltrace/source.h"

#include <babeltrace2/babeltrace.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Beyond what the child has mapped when it starts. A live stream takes 256 KiB. */
#define MEMORY_LIMIT ((rlim_t) 2 << 30)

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
	struct read_request request;

	if (argc < 3 || read(STDIN_FILENO, &request, sizeof(request)) != sizeof(request)) {
		fputs(READER_CHILD " is for internal use; see --help\n", stderr);
		return 2;
	}

	/* Whatever a library prints must not get among the frames. */
	struct outbox *outbox = outbox_new(dup(STDOUT_FILENO));

	dup2(STDERR_FILENO, STDOUT_FILENO);
	prepare_process();
	if (request.live)
		read_live(&request, argv[2], outbox);
	else
		read_recording(&request, argv + 2, (size_t) argc - 2, outbox);
	outbox_finish(outbox);
}
