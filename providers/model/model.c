#include "providers/model/model.h"

void model_init(struct model *model, const struct history_limits *limits)
{
	*model = (struct model){ .interest = NO_INTEREST, .history.limits = *limits };
	threads_init(&model->threads, &model->history);
	guests_init(&model->guests);
	programs_init(&model->programs);
	cgroups_init(&model->cgroups);
}

void model_release(struct model *model)
{
	for (struct thread *thread = threads_next(&model->threads, NULL), *next; thread;
	     thread = next) {
		next = threads_next(&model->threads, thread);
		model_forget_thread(model, thread);
	}
	for (struct cpu *cpu = model_next_cpu(model, NULL), *next; cpu; cpu = next) {
		next = model_next_cpu(model, cpu);
		series_release(&model->history, &cpu->running.tenures);
		series_release(&model->history, &cpu->losses.ends);
		g_free(cpu);
	}
	threads_release(&model->threads);
	guests_release(&model->guests);
	programs_release(&model->programs);
	cgroups_release(&model->cgroups);
	history_release(&model->history);
}

G_NO_INLINE struct cpu *model_add_cpu(struct model *model, int32_t id)
{
	if (id < 0 || id >= CPU_LIMIT)
		return NULL;
	model->cpu_count = MAX(model->cpu_count, id + 1);
	model->cpus[id] = g_new(struct cpu, 1);
	*model->cpus[id] = (struct cpu){ .id = id, .ends_at = INT64_MAX };
	return model->cpus[id];
}

void model_forget_thread(struct model *model, struct thread *thread)
{
	guests_disown(&model->guests, thread);
	threads_remove(&model->threads, thread);
}

int64_t model_window_start(const struct model *model)
{
	const bool whole = model->history.start == model->began;

	return whole && model->opened ? model->opened : model->history.start;
}
