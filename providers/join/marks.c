#include "providers/join/marks.h"

#include "providers/sched/running.h"

/* A slab is looked into at this many moments, shared among the CPUs. */
#define SLAB_SAMPLES 128

struct gathering {
	const struct sleeps *guest;
	GArray *marks;
	int32_t cpu;
	int64_t after, to; /* marks come in order, so `after` moves on with them */
};

/* Adds the marks at the ends of the span that the cursor is at. Returns when that span ends. */
typedef int64_t sampler(struct gathering *gathering, struct series_cursor cursor);

static void add(struct gathering *gathering, int64_t time)
{
	const struct guest_mark mark = { .time = time, .cpu = gathering->cpu };

	if (time <= gathering->after || time > gathering->to)
		return;
	g_array_append_val(gathering->marks, mark);
	gathering->after = time;
}

static int64_t sample_switches(struct gathering *gathering, struct series_cursor cursor)
{
	struct span span, next;

	if (!series_next(&cursor, &span))
		return INT64_MAX;
	if (span.value & TENURE_SWITCHED)
		add(gathering, span.from);
	if (!series_next(&cursor, &next) || !(next.value & TENURE_SWITCHED))
		return span.to;

	const struct thread *woken = tenure_of(gathering->guest->sched->model, &next).thread;

	/* That wake-up is nearer than the switch to when a halted vCPU began to run. */
	if (woken)
		add(gathering, sleeps_woken_by_idle(woken, gathering->cpu, next.from));
	add(gathering, next.from);
	return span.to;
}

/* The end of an interrupt may be that of a loss, so only beginnings count. */
static int64_t sample_interrupts(struct gathering *gathering, struct series_cursor cursor)
{
	struct span span, next;

	if (!series_next(&cursor, &span))
		return INT64_MAX;
	if (span.value)
		add(gathering, span.from);
	if (series_next(&cursor, &next) && next.value)
		add(gathering, next.from);
	return span.to;
}

/* Evenly spaced moments fall into the long spans, whose ends tell most. */
static int64_t sample(struct gathering gathering, const struct series *series, sampler *take,
		      int64_t step)
{
	int64_t time = gathering.after, work = 0;

	while (series->open) {
		const int64_t end = take(&gathering, series_seek_uncut(series, time));

		work += 2;
		if (end > gathering.to || time == gathering.to)
			break;
		time = CLAMP(time + step, end, gathering.to);
	}
	return work;
}

static gint compare_marks(gconstpointer a, gconstpointer b)
{
	const struct guest_mark *left = a, *right = b;

	return (left->time > right->time) - (left->time < right->time);
}

int32_t marks_cpu_count(const struct sleeps *guest)
{
	const struct model *model = guest->sched->model;
	int32_t count = model->cpu_count;

	while (count && !(model->cpus[count - 1] && model->cpus[count - 1]->switches))
		count--;
	return count;
}

int64_t marks_gather(const struct sleeps *guest, int64_t from, int64_t to, GArray *marks)
{
	const struct model *model = guest->sched->model;
	const int64_t step = SLAB_NS / SLAB_SAMPLES * MAX(1, marks_cpu_count(guest));
	int64_t latest[GUEST_CPU_LIMIT], work = 1 + model->cpu_count / 8;

	g_array_set_size(marks, 0);
	for (const struct cpu *cpu = NULL;
	     (cpu = model_next_cpu(model, cpu)) && cpu->id < GUEST_CPU_LIMIT;) {
		const struct gathering gathering = { guest, marks, cpu->id, from, to };

		work += sample(gathering, &cpu->running.tenures, sample_switches, step);
		work += sample(gathering, interrupts_of(guest->interrupts, cpu->id),
			       sample_interrupts, step);
		latest[cpu->id] = from;
	}
	g_array_sort(marks, compare_marks);
	for (guint i = 0; i < marks->len; i++) {
		struct guest_mark *mark = &g_array_index(marks, struct guest_mark, i);

		mark->before = latest[mark->cpu];
		latest[mark->cpu] = mark->time;
	}
	return work + marks->len;
}

static int64_t last_entry_by(const struct series *series, int64_t time)
{
	struct span span;

	return series_entry_at(series, time, &span) ? span.from : 0;
}

int64_t marks_last_by(const struct sleeps *guest, int64_t time)
{
	int64_t last = 0;

	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(guest->sched->model, cpu));) {
		const int64_t switched = last_entry_by(&cpu->running.tenures, time);
		const int64_t interrupted =
			last_entry_by(interrupts_of(guest->interrupts, cpu->id), time);

		last = MAX(last, MAX(switched, interrupted));
	}
	return last;
}
