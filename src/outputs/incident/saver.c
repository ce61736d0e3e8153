#include "src/outputs/incident/saver.h"

#include "src/outputs/incident/folder.h"
#include "src/outputs/incident/formats.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#define NICENESS 10

/* Shared by its owner and its thread; the last to let go frees it. */
struct saver {
	GMutex lock; /* guards what follows */
	GCond changed;
	GQueue saves; /* the head stays queued while it is written */
	size_t slices;
	uint64_t lost;
	int error;
	bool closed;
};

static void free_save(gpointer data)
{
	struct save *save = data;

	timeline_free(save->timeline);
	g_free(save->stem);
	g_free(save);
}

static void clear(gpointer data)
{
	struct saver *saver = data;

	g_queue_clear_full(&saver->saves, free_save);
	g_mutex_clear(&saver->lock);
	g_cond_clear(&saver->changed);
}

static int write_file(const struct save *save, const char *suffix, const GString *text)
{
	return text->len > save->size_limit ? EFBIG : folder_write(save->stem, suffix, text);
}

/* Returns 0 or an errno. */
static int perform(const struct save *save)
{
	g_autoptr(GString) text = g_string_new(NULL);

	folder_make_room(save->stem, save->count_limit);
	format_svg(text, save->timeline, save->size_limit);

	const int svg_error = write_file(save, INCIDENT_SVG, text);

	format_trace_events(text, save->timeline, save->size_limit);

	const int trace_error = write_file(save, INCIDENT_TRACE, text);

	return svg_error ? svg_error : trace_error;
}

static void prepare_thread(void)
{
	sigset_t signals;

	/* A limit on the size of files then fails the write, instead of ending the program. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	/* Where the two share a CPU, the loop comes first. On Linux, each thread has its own nice.
	 */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}

static gpointer run(gpointer data)
{
	struct saver *saver = data;

	prepare_thread();
	g_mutex_lock(&saver->lock);
	while (!saver->closed) {
		const struct save *save = g_queue_peek_head(&saver->saves);

		if (!save) {
			g_cond_wait(&saver->changed, &saver->lock);
			continue;
		}
		g_mutex_unlock(&saver->lock);

		const size_t slices = timeline_slice_count(save->timeline);
		const int error = perform(save);

		g_mutex_lock(&saver->lock);
		if (error) {
			saver->error = error;
			saver->lost += !save->again;
		}
		saver->slices -= slices;
		free_save(g_queue_pop_head(&saver->saves));
		g_cond_broadcast(&saver->changed);
	}
	g_mutex_unlock(&saver->lock);
	g_atomic_rc_box_release_full(saver, clear);
	return NULL;
}

struct saver *saver_open(void)
{
	struct saver *saver = g_atomic_rc_box_new0(struct saver);

	g_mutex_init(&saver->lock);
	g_cond_init(&saver->changed);
	g_thread_unref(g_thread_new("incidents", run, g_atomic_rc_box_acquire(saver)));
	return saver;
}

void saver_close(struct saver *saver)
{
	if (!saver)
		return;
	g_mutex_lock(&saver->lock);
	saver->closed = true;
	g_cond_broadcast(&saver->changed);
	g_mutex_unlock(&saver->lock);
	g_atomic_rc_box_release_full(saver, clear);
}

static bool is_full(const struct saver *saver)
{
	return saver->saves.length >= SAVER_JOB_LIMIT || saver->slices >= SAVER_SLICE_LIMIT;
}

bool saver_has_room(struct saver *saver, bool wait)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);

	while (wait && is_full(saver))
		g_cond_wait(&saver->changed, &saver->lock);
	return !is_full(saver);
}

void saver_put(struct saver *saver, struct save save)
{
	g_mutex_lock(&saver->lock);
	saver->slices += timeline_slice_count(save.timeline);
	g_queue_push_tail(&saver->saves, g_memdup2(&save, sizeof(save)));
	g_cond_broadcast(&saver->changed);
	g_mutex_unlock(&saver->lock);
}

void saver_wait(struct saver *saver)
{
	g_mutex_lock(&saver->lock);
	while (saver->saves.length)
		g_cond_wait(&saver->changed, &saver->lock);
	g_mutex_unlock(&saver->lock);
}

size_t saver_backlog(struct saver *saver)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);

	return saver->saves.length;
}

int saver_take_failures(struct saver *saver, uint64_t *lost)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
	const int error = saver->error;

	*lost += saver->lost;
	saver->lost = 0;
	saver->error = 0;
	return error;
}
