#include "providers/explain/indexing.h"

/* Shorter walks are not counted. */
#define NOTED_WALK 8
/* A crowd is made once its tenures have been walked this many times over. */
#define WALKS_BEFORE_INDEX 8
/* In all crowds at once, at some 300 bytes each. Beyond that, tenures are walked. */
#define TENURE_LIMIT 262144

/* The walks of one CPU through one lens, until they have earned a crowd. */
struct indexing {
	struct crowd_lens lens;
	struct indexing *next; /* of the same CPU */
	size_t walked, size;   /* tenures, and how many there are since `earliest` */
	int64_t earliest;      /* of those walks that a crowd could reach back to */
	struct crowd *crowd;   /* or NULL */
};

static struct indexing *add(struct cpu *cpu, const struct crowd_lens *lens, int64_t earliest)
{
	struct indexing *indexing = g_new(struct indexing, 1);

	*indexing = (struct indexing){ *lens, cpu->indexing, .earliest = earliest };
	return cpu->indexing = indexing;
}

/* Frees it, and returns the next. */
static struct indexing *drop(struct indexing *indexing)
{
	struct indexing *next = indexing->next;

	crowd_free(indexing->crowd);
	g_free(indexing);
	return next;
}

static bool has_lens(const struct indexing *indexing, const struct crowd_lens *lens)
{
	return indexing->lens.role_of == lens->role_of && indexing->lens.key == lens->key &&
	       indexing->lens.team_of == lens->team_of;
}

/* No fewer than the CPU's tenures in the range, and at most a few blocks more. */
static size_t size_between(const struct cpu *cpu, int64_t from, int64_t to)
{
	const struct series *tenures = &cpu->running.tenures;

	return series_size_from(tenures, from) - series_size_from(tenures, to) +
	       HISTORY_BLOCK_WORDS;
}

void indexing_note_walk(struct model *model, struct cpu *cpu, const struct crowd_lens *lens,
			int64_t from, size_t tenures)
{
	if (tenures < NOTED_WALK || !model->index_room || indexing_find(cpu, lens, from))
		return;

	struct indexing *self = cpu->indexing;

	while (self && (self->crowd || !has_lens(self, lens)))
		self = self->next;
	if (!self)
		self = add(cpu, lens, model->index_until);
	from -= from % TICK_NS;
	if (from < self->earliest) {
		const size_t size = size_between(cpu, from, model->index_until);

		if (size > model->index_room)
			return;
		self->earliest = from;
		self->size = size;
	}
	self->walked += tenures;
	if (self->walked < WALKS_BEFORE_INDEX * self->size || self->size > model->index_room)
		return;
	self->crowd = crowd_new(model, cpu, lens, self->earliest, model->index_until);
	model->index_room -= self->size;
}

struct crowd *indexing_find(const struct cpu *cpu, const struct crowd_lens *lens, int64_t from)
{
	for (const struct indexing *each = cpu ? cpu->indexing : NULL; each; each = each->next)
		if (each->crowd && each->earliest <= from && has_lens(each, lens))
			return each->crowd;
	return NULL;
}

void indexing_collect(const struct cpu *cpu,
		      void (*pay)(void *context, const struct crowd_share *share), void *context)
{
	for (const struct indexing *each = cpu->indexing; each; each = each->next)
		if (each->crowd)
			crowd_collect(each->crowd, pay, context);
}

static void tick(void *self)
{
	struct model *model = self;

	model->index_room = TENURE_LIMIT;
	model->index_until = model->now;
}

static void drop_all(void *self)
{
	struct model *model = self;

	model->index_room = 0;
	for (struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
		while (cpu->indexing)
			cpu->indexing = drop(cpu->indexing);
}

const struct provider indexing_provider = { .tick = tick, .end_tick = drop_all };

/* The end of the first part of the range in which there is room for a crowd on every CPU. */
static int64_t end_of_part(const struct model *model, int64_t from, int64_t to)
{
	for (; to - from > 2 * TICK_NS; to = (from + (to - from) / 2) / TICK_NS * TICK_NS) {
		size_t size = 0;

		for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
			size += size_between(cpu, from - from % TICK_NS, to);
		if (size <= TENURE_LIMIT)
			break;
	}
	return to;
}

/* A CPU that had a crowd in the part before gets its next at the first long walk. */
static void carry_over(struct cpu *cpu, int64_t from, int64_t to)
{
	for (struct indexing *old = g_steal_pointer(&cpu->indexing); old; old = drop(old)) {
		if (old->crowd) {
			struct indexing *renewed = add(cpu, &old->lens, from);

			renewed->size = size_between(cpu, from, to);
			renewed->walked = WALKS_BEFORE_INDEX * renewed->size;
		}
	}
}

void indexing_visit(struct model *model, int64_t from, int64_t to,
		    void (*visit)(void *context, int64_t from, int64_t to), void *context)
{
	for (; from < to; from = model->index_until) {
		model->index_room = TENURE_LIMIT;
		model->index_until = end_of_part(model, from, to);
		for (struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
			carry_over(cpu, from, model->index_until);
		visit(context, from, model->index_until);
	}
	drop_all(model);
}
