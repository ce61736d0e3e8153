#include "providers/facts.h"

/* The whole inventory is told every 5 s, and each guest every second. */
#define LISTED_NS (16 * NS_PER_S)
#define GUEST_PATIENCE_NS (1200 * NS_PER_MS)
/* The kernel's own. */
#define PERIOD_LIMIT_US UINT64_C(1000000)
#define QUOTA_LIMIT_US (UINT64_C(1) << 44)

void facts_init(struct facts *facts, struct model *model)
{
	*facts = (struct facts){ .model = model };
}

static void join_program(struct model *model, struct thread *thread)
{
	struct program *old = thread->program;

	if (thread->pid == ID_UNKNOWN)
		return;
	thread->program = programs_get(&model->programs, thread->pid);
	program_unref(old);
}

/* Threads have programs only once there is an inventory, so that other traces pay nothing. */
static struct model *hear(struct facts *facts)
{
	struct model *model = facts->model;

	for (struct thread *each = NULL;
	     !facts->told_at && (each = threads_next(&model->threads, each));)
		if (each->state != THREAD_EXITED)
			join_program(model, each);
	facts->told_at = MAX(model->now, 1);
	return model;
}

static void on_pid(void *self, const struct transition *change)
{
	const struct facts *facts = self;

	if (facts->told_at)
		join_program(facts->model, change->thread);
}

static void place(struct facts *facts, struct cgroup **holder, uint64_t id)
{
	if (!id || (*holder && (*holder)->id == id) || (facts->version_1 && !(id & CGROUP_V1)))
		return;
	cgroup_unref(*holder);
	*holder = cgroups_get(&facts->model->cgroups, id);
}

static void on_thread(void *facts, const struct resolved_event *in)
{
	if (in->thread->state != THREAD_EXITED)
		place(facts, &in->thread->cgroup, in->event->task.cgroup);
}

static bool is_pid(int32_t number)
{
	return number > 0 && number < TID_LIMIT;
}

/* The inventory is slow to notice an old process's exec, and repeats what it knew meanwhile. */
static void on_process(void *facts, const struct resolved_event *in)
{
	const char *executable = event_text_of(in->batch, in->event->process.executable);
	struct model *model = hear(facts);

	if (!is_pid(in->event->process.pid))
		return;

	struct program *program =
		programs_list(&model->programs, in->event->process.pid, model->now);

	place(facts, &program->cgroup, in->event->process.cgroup);
	if (!*executable || !g_strcmp0(executable, program->outdated))
		return;
	program_set_executable(program, executable);
	program->is_told = true;
}

static void on_guest(void *facts, const struct resolved_event *in)
{
	const struct event *event = in->event;
	struct model *model = hear(facts);

	if (!is_pid(event->guest.pid))
		return;

	struct program *program = programs_list(&model->programs, event->guest.pid, model->now);
	struct guest *guest = guests_find(&model->guests, event->guest.pid);

	g_free(program->guest_name);
	program->guest_name = g_strdup(event_text_of(in->batch, event->guest.name));
	program->uuid_high = event->guest.uuid_high;
	program->uuid_low = event->guest.uuid_low;
	program->is_guest = true;
	if (guest)
		guest_identify(guest, program->guest_name, program->uuid_high, program->uuid_low);
}

static void on_cgroup(void *self, const struct resolved_event *in)
{
	const struct event *event = in->event;
	struct facts *facts = self;
	struct model *model = hear(facts);
	struct cgroup *cgroup =
		cgroups_list(&model->cgroups, event->cgroup.id,
			     event_text_of(in->batch, event->cgroup.path), model->now);

	facts->version_1 = event->cgroup.id & CGROUP_V1;
	if (!cgroup)
		return;
	cgroup->is_limited = event->cgroup.quota_us && event->cgroup.period_us;
	if (!cgroup->is_limited)
		return;
	cgroup->quota_ns = (int64_t) MIN(event->cgroup.quota_us, QUOTA_LIMIT_US) * 1000;
	cgroup->period_ns = (int64_t) MIN(event->cgroup.period_us, PERIOD_LIMIT_US) * 1000;
}

/* Gives the thread a new program in that cgroup. Returns its reference to the old one. */
static struct program *renew_program(struct model *model, struct thread *thread,
				     const struct cgroup *cgroup)
{
	struct program *old = thread->program;

	thread->program = programs_add(&model->programs, thread->tid);
	thread->program->cgroup = cgroup_ref(cgroup);
	return old;
}

static void on_fork(void *self, const struct resolved_event *in)
{
	const struct facts *facts = self;
	const struct thread *parent = in->cpu->running.thread;
	const struct cgroup *cgroup = parent ? thread_cgroup(parent) : NULL;
	struct thread *child = in->thread;

	if (!facts->told_at || !child->program)
		return;
	if (child->pid == child->tid) {
		program_unref(renew_program(facts->model, child, cgroup));
		if (parent && parent->program)
			program_set_executable(child->program, parent->program->executable);
	} else if (cgroup != child->program->cgroup && !child->cgroup) {
		child->cgroup = cgroup_ref(cgroup);
	}
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void on_exec(void *self, const struct resolved_event *in)
{
	const struct facts *facts = self;
	const char *path = event_text_of(in->batch, in->event->exec.filename);
	struct thread *thread = in->thread;

	if (!facts->told_at || !thread->program)
		return;

	struct program *old = renew_program(facts->model, thread, thread_cgroup(thread));
	char *told = old->is_told ? old->executable : old->outdated;

	/* Other paths mean something only to the process itself. */
	if (*path == '/' && !g_str_has_prefix(path, "/proc/") && !g_str_has_prefix(path, "/dev/"))
		program_set_executable(thread->program, path);
	if (told && strcmp(base_name(told), base_name(path)) != 0 &&
	    !g_str_has_suffix(path, "/exe"))
		thread->program->outdated = g_ref_string_acquire(told);
	program_unref(old);
}

/* Nothing expires while the inventory is silent. */
static void tick(void *self)
{
	const struct facts *facts = self;

	cgroups_expire(&facts->model->cgroups, facts->told_at - LISTED_NS);
	programs_expire(&facts->model->programs, facts->told_at - LISTED_NS);
}

const struct provider facts_provider = {
	.on_event = {
		[EVENT_FORK] = on_fork,
		[EVENT_EXEC] = on_exec,
		[EVENT_THREAD_FACTS] = on_thread,
		[EVENT_PROCESS] = on_process,
		[EVENT_GUEST] = on_guest,
		[EVENT_CGROUP] = on_cgroup,
	},
	.on_transition = { [TRANSITION_PROCESS] = on_pid },
	.tick = tick,
};

bool facts_await_guest(const struct facts *facts, const struct thread *vcpu, int64_t found_at)
{
	return facts->model->kinds & EVENT_BIT(EVENT_GUEST) &&
	       !(vcpu->program && vcpu->program->is_guest) &&
	       facts->model->now - found_at < GUEST_PATIENCE_NS;
}
