#include "providers/join/offsets.h"

#include <math.h>

#define MARK_BITS_LIMIT 8.0
/* Offsets seldom get sharper than this, so shorter times off a CPU promise nothing. */
#define USUAL_WIDTH_NS (NS_PER_MS / 5)
/* If more runs than this are within reach, all of it is taken for one. */
#define RUN_LIMIT 16

/*
 * Had the offset been a wrong one that the mark before fitted, this one would have missed if the
 * run had ended between the two. It cannot do so more often than the vCPU is off its CPU.
 */
static double evidence(struct offsets offsets, const struct guest_mark *mark,
		       const struct vcpu_run *run)
{
	const double target =
		(double) (run->to - run->from) + (double) (offsets.high - offsets.low);
	const double cycle = (double) (run->next - run->from);

	if (target >= cycle)
		return 0;

	const double misses =
		MIN((double) (mark->time - mark->before) / MAX(target, 1), 1 - target / cycle);

	return MIN(MARK_BITS_LIMIT, -log2(1 - misses));
}

bool offsets_fit(struct offsets offsets, const struct guest_mark *mark, const struct vm *vm,
		 int64_t reach, struct fit *fit)
{
	const int64_t from = mark->time + offsets.low, to = mark->time + offsets.high;
	struct vcpu_run run, later;

	fit->lookups = 1;
	if (from > to || !vm_find_run(vm, mark->cpu, from, to, &run))
		return false;

	const int64_t end = MIN(to, MAX(from, run.from) + reach);

	fit->promise = evidence((struct offsets){ 0, USUAL_WIDTH_NS }, mark, &run);
	while (run.to < end && run.next <= end &&
	       vm_find_run(vm, mark->cpu, run.to + 1, end, &later))
		run.to = run.next = ++fit->lookups < RUN_LIMIT ? later.to : MAX(later.to, end);
	fit->offsets = (struct offsets){ run.from - mark->time, run.to - mark->time };
	fit->bits = evidence(offsets_within(offsets, fit->offsets), mark, &run);
	return true;
}
