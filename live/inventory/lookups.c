#include "live/inventory/lookups.h"

#include "live/system/worker.h"

#include <glib.h>

struct lookups {
	struct ev_loop *loop;
	char *proc;
	lookup_answer *answer;
	void *context;
	GPtrArray *workers;
};

struct lookup_job {
	struct job job;
	struct lookups *lookups;
	struct worker *worker;
	struct lookup lookup;
	bool found;
	struct nameplate nameplate;
	char proc[];
};

struct lookups *lookups_new(struct ev_loop *loop, const char *proc, lookup_answer *answer,
			    void *context)
{
	const struct lookups lookups = {
		loop,
		g_strdup(proc),
		answer,
		context,
		g_ptr_array_new_with_free_func((GDestroyNotify) worker_close),
	};

	return g_memdup2(&lookups, sizeof(lookups));
}

void lookups_free(struct lookups *lookups)
{
	g_ptr_array_unref(lookups->workers);
	g_free(lookups->proc);
	g_free(lookups);
}

static void run(struct job *base)
{
	struct lookup_job *job = (struct lookup_job *) base;

	job->found = nameplate_read(job->proc, job->lookup.pid, job->lookup.tid, &job->nameplate);
}

static void done(struct job *base)
{
	const struct lookup_job *job = (struct lookup_job *) base;
	const struct lookups *lookups = job->lookups;

	g_ptr_array_remove_fast(lookups->workers, job->worker);
	lookups->answer(lookups->context, &job->lookup, job->found ? &job->nameplate : NULL);
}

bool lookups_ask(struct lookups *lookups, const struct lookup *lookup, int64_t patience_ns)
{
	const size_t proc_size = strlen(lookups->proc) + 1;
	struct failure unused;
	struct worker *worker = lookups->workers->len < LOOKUP_LIMIT
					? worker_open(lookups->loop, "guest-name", &unused)
					: NULL;

	if (!worker)
		return false;

	struct lookup_job *job = g_malloc(sizeof(*job) + proc_size);

	*job = (struct lookup_job){ { run, done, NULL }, lookups, worker, .lookup = *lookup };
	memcpy(job->proc, lookups->proc, proc_size);
	g_ptr_array_add(lookups->workers, worker);
	worker_submit(worker, &job->job);
	if (patience_ns > 0)
		worker_wait(worker, 0, patience_ns);
	return true;
}
