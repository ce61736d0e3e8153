#include "providers/explain/steal.h"

#include "providers/explain/blame.h"
#include "providers/explain/quota.h"
#include "providers/sched/status.h"

struct charger {
	struct biller biller;
	struct vcpus *vcpus;
};

static struct taker *taker_of(struct takers *takers, const struct comm *comm)
{
	for (size_t i = 0; i < takers->count; i++)
		if (comm_equal(&takers->each[i].comm, comm))
			return &takers->each[i];
	if (takers->count < TAKER_LIMIT) {
		takers->each[takers->count] =
			(struct taker){ takers->count < TAKER_LIMIT - 1 ? *comm : comm_from(""),
					0 };
		takers->count++;
	}
	return &takers->each[takers->count - 1];
}

/* Adds a part to the totals of its CPU and its holder. */
static void charge(struct biller *biller, const struct holding *holding)
{
	struct vcpus *vcpus = ((struct charger *) biller)->vcpus;
	struct cpu *cpu = model_cpu(vcpus->sched->model, holding->cpu);

	if (cpu)
		cpu->spent.stolen += holding->ns;
	if (holding->kind == CULPRIT_OTHER_VM && holding->thread->vcpu)
		holding->thread->vcpu->caused += holding->ns;
	else if (holding->kind == CULPRIT_HOST_TASK)
		taker_of(&vcpus->takers, &holding->thread->comm)->ns += holding->ns;
}

static int64_t blame_steal(struct vcpus *vcpus, struct vcpu *vcpu, int64_t from, int64_t to)
{
	struct charger charger = { { charge }, vcpus };

	return blame_bill_waits(vcpus->sched, vcpu->thread, from, to, &charger.biller,
				vcpu->steal_by_kind);
}

static void catch_up(struct vcpus *vcpus, struct vcpu *vcpu, int64_t until)
{
	if (!vcpu->unblamed.to || until <= vcpu->unblamed.from)
		return;
	blame_steal(vcpus, vcpu, vcpu->unblamed.from, MIN(until, vcpu->unblamed.to));
	vcpu->unblamed.from = until;
	if (until >= vcpu->unblamed.to)
		vcpu->unblamed.to = 0;
}

/* Returns the steal from `settled_until` on. Finding its causes is most of a tick's work. */
static int64_t add_steal(struct vcpus *vcpus, struct vcpu *vcpu, int64_t until)
{
	const struct sched *sched = vcpus->sched;
	const int64_t from = MIN(MAX(vcpu->settled_until, sched->model->history.start), until);
	const bool wants_causes = sched->model->interest.totals;
	const int64_t blamable =
		quota_settled_until(thread_cgroup(vcpu->thread), sched->model->now);
	struct time_split split = { 0 };

	if (wants_causes && blamable >= until && !vcpu->unblamed.to)
		return blame_steal(vcpus, vcpu, from, until);
	status_split(sched, vcpu->thread, from, until, &split);
	if (!wants_causes && !vcpu->unblamed.to) {
		vcpu->steal_by_kind[CULPRIT_UNKNOWN] += split.wait;
	} else if (split.wait) {
		vcpu->unblamed.from = vcpu->unblamed.to ? vcpu->unblamed.from : from;
		vcpu->unblamed.to = until;
	}
	catch_up(vcpus, vcpu, blamable);
	return split.wait;
}

static void settle(struct vcpus *vcpus, struct vcpu *vcpu)
{
	const int64_t now = vcpus->sched->model->now;
	const int64_t known_until = status_known_until(vcpus->sched, vcpu->thread);
	const int64_t until = MIN(now, MAX(known_until, vcpu->settled_until));
	const int64_t steal = add_steal(vcpus, vcpu, until);
	uint32_t *slot = &vcpu->recent_steal[now / TICK_NS % TICKS_PER_S];

	if (known_until <= now)
		vcpu->blind_at = now;
	vcpu->settled_until = until;
	/* A wait that was confirmed late belongs mostly to earlier ticks. */
	vcpu->last_second_steal += MIN(steal, TICK_NS) - *slot;
	*slot = (uint32_t) MIN(steal, TICK_NS);
	if (!vcpu_mode_is_steal(vcpu->mode) && vcpu->last_second_steal == 0 && !vcpu->unblamed.to)
		vcpus_deactivate(vcpus, vcpu);
}

static void tick(void *self)
{
	struct vcpus *vcpus = self;
	struct charger charger = { { charge }, vcpus };

	vcpus->takers.count = 0;
	for (GList *link = vcpus->active.head, *next; link; link = next) {
		next = link->next;
		settle(vcpus, link->data);
	}
	blame_finish_billing(vcpus->sched->model, &charger.biller);
}

/* Time may jump across a loss of everything, which would leave old ticks in the last second. */
static void on_loss(void *self, const struct transition *change)
{
	if (change->cpu || change->user_space)
		return;
	for (GList *link = ((struct vcpus *) self)->active.head; link; link = link->next) {
		struct vcpu *vcpu = link->data;

		memset(vcpu->recent_steal, 0, sizeof(vcpu->recent_steal));
		vcpu->last_second_steal = 0;
	}
}

const struct provider steal_provider = {
	.on_transition = { [TRANSITION_LOSS] = on_loss },
	.tick = tick,
};
