#include "src/outputs/incident/saver.h"

#include "src/outputs/incident/folder.h"
#include "src/outputs/incident/formats.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>

#define EXTRA_NICENESS 10

static void write_file(struct save *save, const char *suffix, const GString *text)
{
	g_autofree char *path = g_strconcat(save->stem, suffix, NULL);
	GError **error = save->error ? NULL : &save->error;

	if (text->len > save->size_limit)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, g_strerror(EFBIG));
	else
		g_file_set_contents_full(path, text->str, (gssize) text->len,
					 G_FILE_SET_CONTENTS_CONSISTENT |
						 G_FILE_SET_CONTENTS_ONLY_EXISTING,
					 0666, error);
}

static void run_save(struct job *job)
{
	struct save *save = (struct save *) job;
	g_autoptr(GString) text = g_string_new(NULL);

	/* Where the two share a CPU, the loop comes first. On Linux, each thread has its own nice.
	 */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, 0, save->niceness + EXTRA_NICENESS);
	folder_make_room(save->stem, save->count_limit);
	format_svg(text, save->timeline, save->size_limit);
	write_file(save, INCIDENT_SVG, text);
	format_trace_events(text, save->timeline, save->size_limit);
	write_file(save, INCIDENT_TRACE, text);
}

static void release_save(struct job *job)
{
	struct save *save = (struct save *) job;

	timeline_free(save->timeline);
	g_free(save->stem);
	g_clear_error(&save->error);
	g_free(save);
}

struct save *save_new(struct timeline *timeline, const char *stem, void (*done)(struct job *job))
{
	struct save *save = g_new(struct save, 1);

	*save = (struct save){
		.job = { run_save, done, release_save },
		.timeline = timeline,
		.stem = g_strdup(stem),
		.niceness = getpriority(PRIO_PROCESS, 0),
	};
	return save;
}
