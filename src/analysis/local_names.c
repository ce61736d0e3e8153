#include "src/analysis/local_names.h"

#include "live/system/clock.h"
#include "live/system/worker.h"
#include "live/tracer/guest.h"

/* With this many look-ups stuck, further guests wait their turn. */
#define LOOKUP_LIMIT 16
/* A backlog of events may raise an alert at the very next tick, so a tick waits a moment. */
#define PATIENCE_NS (50 * NS_PER_MS)

struct local_names {
	struct ev_loop *loop;
	uint64_t asked;	    /* the serial of the newest guest that has been looked up */
	GPtrArray *workers; /* one for each look-up, since any may get stuck */
};

struct lookup {
	struct job job;
	struct local_names *names;
	struct worker *worker;
	struct guest *guest;
	int32_t tid; /* of one of its vCPUs */
	char *name;
};

struct local_names *local_names_new(struct ev_loop *loop)
{
	struct local_names *names = g_new0(struct local_names, 1);

	names->loop = loop;
	names->workers = g_ptr_array_new_with_free_func((GDestroyNotify) worker_close);
	return names;
}

void local_names_free(struct local_names *names)
{
	if (names)
		g_ptr_array_unref(names->workers);
	g_free(names);
}

static void run_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *) job;

	lookup->name = guest_name_read(lookup->guest->pid, lookup->tid);
}

static void take_name(struct job *job)
{
	struct lookup *lookup = (struct lookup *) job;

	lookup->guest->name = g_steal_pointer(&lookup->name);
	g_ptr_array_remove_fast(lookup->names->workers, lookup->worker);
}

static void release_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *) job;

	guest_unref(lookup->guest);
	g_free(lookup->name);
	g_free(lookup);
}

/* False if it has to be tried again later. */
static bool look_up(struct local_names *names, struct guest *guest, int64_t deadline)
{
	struct failure unused;
	struct worker *worker = names->workers->len < LOOKUP_LIMIT
					? worker_open(names->loop, "guest-name", &unused)
					: NULL;

	if (!worker)
		return false;

	const struct lookup lookup = {
		.job = { run_lookup, take_name, release_lookup },
		.names = names,
		.worker = worker,
		.guest = guest_ref(guest),
		.tid = ((const struct thread *) guest->vcpus->pdata[0])->tid,
	};

	g_ptr_array_add(names->workers, worker);
	worker_submit(worker, g_memdup2(&lookup, sizeof(lookup)));
	worker_wait(worker, 0, deadline - clock_monotonic_ns());
	return true;
}

void local_names_follow(struct local_names *names, const struct guests *guests)
{
	const GList *first = NULL;

	for (const GList *link = guests->present.tail;
	     link && ((struct guest *) link->data)->serial > names->asked; link = link->prev)
		first = link;

	const int64_t deadline = first ? clock_monotonic_ns() + PATIENCE_NS : 0;

	for (; first && look_up(names, first->data, deadline); first = first->next)
		names->asked = ((struct guest *) first->data)->serial;
}
