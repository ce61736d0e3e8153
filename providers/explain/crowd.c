#include "providers/explain/crowd.h"

#include "providers/sched/running.h"
#include "providers/sched/status.h"

struct crowd_part *crowd_part_of(struct crowd *crowd, int32_t pid)
{
	struct crowd_part *part = g_hash_table_lookup(crowd->by_pid, GINT_TO_POINTER(pid));

	if (!part)
		g_hash_table_insert(crowd->by_pid, GINT_TO_POINTER(pid),
				    part = g_new0(struct crowd_part, 1));
	return part;
}

static void add_to_part(struct crowd_part *part, const struct crowd_holder *holder)
{
	*(holder->is_vcpu ? &part->vcpu_ns : &part->other_ns) += holder->ns;
}

static void add_tenure(struct crowd *crowd, GHashTable *places, const struct thread *thread,
		       const struct span *span)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, thread));

	if (!place) {
		const struct crowd_holder first = { thread, thread_was_vcpu(thread, span->from), 0,
						    0 };

		place = g_array_append_val(crowd->holders, first)->len;
		g_hash_table_insert(places, (gpointer) thread, GUINT_TO_POINTER(place));
	}

	struct crowd_holder *holder =
		&g_array_index(crowd->holders, struct crowd_holder, place - 1);

	holder->ns += span->to - span->from;
	holder->last_seen = span->to;
}

static gint longest_first(gconstpointer a, gconstpointer b)
{
	const struct crowd_holder *x = a, *y = b;

	return (x->ns < y->ns) - (x->ns > y->ns);
}

static struct crowd *crowd_new(const struct model *model, struct cpu *cpu)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	struct crowd *crowd = g_new(struct crowd, 1);

	*crowd = (struct crowd){ cpu, model->now - TICK_NS, model->now,
				 g_array_new(FALSE, FALSE, sizeof(struct crowd_holder)),
				 .by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	struct series_cursor cursor = series_seek(&cpu->running.tenures, crowd->from, crowd->to);

	for (struct span span; series_next(&cursor, &span);) {
		const struct tenure tenure = tenure_of(model, &span);

		if (tenure.known && tenure.thread) {
			add_tenure(crowd, places, tenure.thread, &span);
		} else if (tenure.known) {
			crowd->idle_ns += span.to - span.from;
			crowd->idle_seen = span.to;
		}
	}
	g_array_sort(crowd->holders, longest_first);
	for (guint i = 0; i < crowd->holders->len; i++) {
		const struct crowd_holder *holder =
			&g_array_index(crowd->holders, struct crowd_holder, i);

		add_to_part(&crowd->all, holder);
		add_to_part(crowd_part_of(crowd, holder->thread->pid), holder);
	}
	return crowd;
}

static void tick(void *self)
{
	const struct sched *sched = self;
	const struct model *model = sched->model;

	if (sched->waits.open_count < CROWD_WAITERS || model->now - TICK_NS < model->history.start)
		return;

	g_autofree uint32_t *waiters = g_new0(uint32_t, (size_t) model->cpu_count);

	for (uint32_t i = 0; i < sched->waits.open_count; i++) {
		const struct thread *thread = sched->waits.open[i];
		struct cpu *cpu = model_cpu(model, thread->cpu);

		if (cpu && thread_is_vcpu(thread) && ++waiters[cpu->id] == CROWD_WAITERS &&
		    running_switches(cpu, model->now - TICK_NS, model->now) >= CROWD_SWITCHES)
			cpu->crowd = crowd_new(model, cpu);
	}
}

static void end_tick(void *self)
{
	const struct sched *sched = self;

	for (struct cpu *cpu = NULL; sched->waits.open_count >= CROWD_WAITERS &&
				     (cpu = model_next_cpu(sched->model, cpu));) {
		if (!cpu->crowd)
			continue;
		g_array_unref(cpu->crowd->holders);
		g_hash_table_unref(cpu->crowd->by_pid);
		g_clear_pointer(&cpu->crowd, g_free);
	}
}

const struct provider crowd_provider = { .tick = tick, .end_tick = end_tick };

/* How long it ran in the crowd's tick; -1 if it ever did other than run or wait on that CPU. */
static int64_t own_run(const struct sched *sched, const struct thread *victim,
		       const struct crowd *crowd)
{
	struct status_cursor cursor = status_seek(sched, victim, crowd->from, crowd->to);
	int64_t run = 0, seen = 0;

	for (struct status status; status_next(&cursor, &status);) {
		if (status.cpu == crowd->cpu->id &&
		    (status.state == THREAD_RUNNING || state_is_waiting(status.state)))
			seen += status.to - status.from;
		run += status.state == THREAD_RUNNING ? status.to - status.from : 0;
	}
	return seen == crowd->to - crowd->from ? run : -1;
}

struct crowd *crowd_ride(const struct sched *sched, const struct thread *victim, int64_t from,
			 int64_t to, int64_t by_kind[CULPRIT_KIND_COUNT])
{
	const struct cpu *cpu = model_cpu(sched->model, victim->cpu);
	struct crowd *crowd = cpu ? cpu->crowd : NULL;

	if (!crowd || from > crowd->from || to != crowd->to || !victim->guest ||
	    !thread_is_vcpu(victim))
		return NULL;

	const struct crowd_part *kin = crowd_part_of(crowd, victim->guest->pid);
	const int64_t run = own_run(sched, victim, crowd);

	if (run < 0 || run > kin->vcpu_ns)
		return NULL;
	by_kind[CULPRIT_SAME_VM] += kin->vcpu_ns + kin->other_ns - run;
	by_kind[CULPRIT_OTHER_VM] += crowd->all.vcpu_ns - kin->vcpu_ns;
	by_kind[CULPRIT_HOST_TASK] += crowd->all.other_ns - kin->other_ns;
	by_kind[CULPRIT_IDLE_CPU] += crowd->idle_ns;
	by_kind[CULPRIT_UNKNOWN] +=
		TICK_NS - crowd->all.vcpu_ns - crowd->all.other_ns - crowd->idle_ns;
	return crowd;
}
