#include "src/rules/suspects.h"

#include "src/rules/cgroup_choice.h"

struct holder {
	const struct thread *thread;
	const char *guest;
};

/* A holder goes by its own name, its guest's, its program's and its container's. */
static bool fits_holder(const char *glob, const void *subject)
{
	const struct holder *holder = subject;
	const struct thread *thread = holder->thread;

	if (!thread)
		return selector_glob_fits(SELECT_THREADS, glob, NULL);

	const char *path = thread->program ? thread->program->executable : NULL;
	const char *slash = path ? strrchr(path, '/') : NULL;

	return selector_glob_fits(SELECT_THREADS, glob, comm_string(&thread->comm).text) ||
	       (holder->guest && selector_glob_fits(SELECT_NAMES, glob, holder->guest)) ||
	       (slash && selector_glob_fits(SELECT_NAMES, glob, *glob == '/' ? path : slash + 1)) ||
	       !g_strcmp0(glob, guest_uuid(thread->guest)) ||
	       cgroup_fitting(glob, thread_cgroup(thread));
}

static bool is_suspect(const struct rule_run *run, const struct thread *thread)
{
	const struct guest *guest = thread ? view_guest_of(run->view, thread) : NULL;
	const char *name = view_guest_name(run->view, guest);

	return selector_takes_by(run->rule->culprit, fits_holder, &(struct holder){ thread, name });
}

static bool counts(struct holder_filter *filter, const struct holding *holding)
{
	struct suspects *self = (struct suspects *) filter;
	const struct thread *holder = holding->thread;
	const uint64_t key = holder ? holder->serial : UINT64_MAX;
	const size_t slot = key % G_N_ELEMENTS(self->verdicts);

	if (!selector_takes(self->run->rule->cause, cause_word(holding->kind), NULL))
		return false;
	if (self->verdicts[slot].serial != key)
		self->verdicts[slot].counts =
			!self->run->rule->culprit || is_suspect(self->run, holder);
	self->verdicts[slot].serial = key;
	return self->verdicts[slot].counts;
}

struct holder_filter *suspects_filter(struct suspects *suspects, const struct rule_run *run)
{
	if (!run->rule->cause && !run->rule->culprit)
		return NULL;
	*suspects = (struct suspects){ { counts, run }, .run = run };
	return &suspects->filter;
}
