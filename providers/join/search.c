#include "providers/join/search.h"

/* The marks that one offset is tried with. */
#define PROBE_MARK_LIMIT 8192
#define PROBE_SPAN_NS (30 * NS_PER_S)
/* Evidence beyond this cannot change the result any more than it has. */
#define ENOUGH_BITS 1000.0
/* Two offsets with this much each are both real fits, and more marks are unlikely to part them. */
#define AMBIGUOUS_BITS 256.0
/* See beats(). */
#define LEAST_RIVAL_BITS 11.0
#define KNOWN_MARGIN_BITS 6.0
#define STRANGER_MARGIN_BITS 26.0
/* Offsets that are nearer than this are not rivals, but one offset that is not yet sharp. */
#define NEAR_NS (2 * NS_PER_MS)
/*
 * A vCPU that hardly leaves its CPU fits anything, so each bit of promise earns a guess only this
 * many more marks. A winner needs twice that rate, lest its rivals have merely been given up.
 */
#define PATIENCE 64
/* This many ns of offsets are tried at once, on each guest in turn. */
#define SLICE_NS (2 * SLAB_NS)
/* A guest that is slow to rule out has this part of the work in one slice, and leaves the rest. */
#define VM_SHARE_DIVISOR 8
#define ARM_COUNT 4
#define FINALIST_LIMIT 16

/* Offsets that have fitted the probe's marks so far. */
struct guess {
	struct offsets offsets; /* at `time` */
	int64_t time;		/* of the last of those marks */
	guint next;		/* the mark to try now */
	double bits, promise;
	int64_t first_time; /* of the first that gave evidence */
	int64_t sure_time;  /* of the one that made it SURE_BITS, or else of the last */
	struct offsets sure;
	guint vm;
};

struct search {
	const struct sleeps *guest;
	int32_t cpu_count;
	GArray *vms;
	struct search_range range;
	int64_t work_done, work_limit;

	/* The offsets that are left: down and up from each of the two likeliest. */
	struct offsets arms[ARM_COUNT];
	guint next_arm;
	bool is_surrounded; /* the slice is the last, around the best */
	bool is_spoilt;	    /* that was given up for the best's own guest */

	/* The marks from `anchor` back, newest first, gathered as far as they are needed. */
	int64_t anchor, gathered_to;
	GArray *probe, *slab;
	struct offsets slice; /* to try with them */

	guint next_vm;
	int64_t vm_deadline; /* the work by which the slice has to be over with the last one */
	GArray *guesses;     /* yet to be followed up: at most one for each mark */

	struct guess finalists[FINALIST_LIMIT]; /* the best of those that have ended */
	size_t finalist_count;
	double beaten_bits; /* the most of any other */
};

struct search *search_new(const struct sleeps *guest, GArray *vms, struct search_range range,
			  int64_t work_limit)
{
	const int64_t lowest = range.host_from - range.guest_to;
	const int64_t highest = range.host_to - range.guest_from;
	const int64_t agreeing = CLAMP(0, lowest, highest), ending = range.host_to - range.guest_to;
	const struct offsets likeliest = { MIN(agreeing, ending), MAX(agreeing, ending) };
	const int64_t middle = offsets_middle(likeliest);
	struct search *search = g_new(struct search, 1);

	*search = (struct search){
		.guest = guest,
		.cpu_count = marks_cpu_count(guest),
		.vms = vms,
		.range = range,
		.work_limit = work_limit,
		.arms = { { lowest, likeliest.low },
			  { likeliest.low, middle },
			  { middle, likeliest.high },
			  { likeliest.high, highest } },
		.probe = g_array_new(FALSE, FALSE, sizeof(struct guest_mark)),
		.slab = g_array_new(FALSE, FALSE, sizeof(struct guest_mark)),
		.next_vm = vms->len,
		.guesses = g_array_new(FALSE, FALSE, sizeof(struct guess)),
	};
	return search;
}

void search_free(struct search *search)
{
	if (!search)
		return;
	g_array_unref(search->vms);
	g_array_unref(search->probe);
	g_array_unref(search->slab);
	g_array_unref(search->guesses);
	g_free(search);
}

static const struct guest_mark *probe_mark(struct search *search, guint index)
{
	const int64_t earliest = MAX(search->guest->sched->model->history.start,
				     MAX(search->range.guest_from, search->anchor - PROBE_SPAN_NS));

	while (index >= search->probe->len) {
		const int64_t to = search->gathered_to;

		if (to <= earliest || index >= PROBE_MARK_LIMIT)
			return NULL;
		search->gathered_to = MAX(earliest, to - SLAB_NS);
		search->work_done +=
			marks_gather(search->guest, search->gathered_to, to, search->slab);
		for (guint i = search->slab->len; i-- > 0;)
			g_array_append_val(search->probe,
					   g_array_index(search->slab, struct guest_mark, i));
	}
	return &g_array_index(search->probe, struct guest_mark, index);
}

static void end_guess(struct search *search, const struct guess *guess)
{
	struct guess *weakest = search->finalists;

	if (guess->bits <= search->beaten_bits)
		return;
	for (struct guess *each = weakest; each < search->finalists + search->finalist_count;
	     each++) {
		const struct offsets shared = offsets_within(each->sure, guess->sure);

		/* It has branched off that one, or was cut from it at the edge of a slice. */
		if (each->vm == guess->vm && shared.low <= shared.high) {
			*each = guess->bits > each->bits ? *guess : *each;
			return;
		}
		weakest = each->bits < weakest->bits ? each : weakest;
	}
	if (search->finalist_count < FINALIST_LIMIT) {
		search->finalists[search->finalist_count++] = *guess;
		return;
	}
	search->beaten_bits = MAX(search->beaten_bits, MIN(weakest->bits, guess->bits));
	*weakest = guess->bits > weakest->bits ? *guess : *weakest;
}

static bool is_worth_following(const struct search *search, const struct guess *guess)
{
	return guess->bits < ENOUGH_BITS &&
	       guess->next < 4 * search->cpu_count + PATIENCE * (guess->promise + 0.5);
}

/* Narrows the guess to the next mark's first run, and leaves any others for later. */
static bool advance(struct search *search, struct guess *guess)
{
	const struct vm *vm = &g_array_index(search->vms, struct vm, guess->vm);
	const struct guest_mark *mark =
		is_worth_following(search, guess) ? probe_mark(search, guess->next) : NULL;

	if (!mark)
		return false;

	const int64_t start = MAX(search->range.host_from, vm->sched->model->history.start);
	struct offsets offsets = offsets_after(guess->offsets, guess->time - mark->time);
	struct fit fit;

	offsets.low = MAX(offsets.low, start - mark->time);

	const bool fits = offsets_fit(offsets, mark, vm, NEAR_NS, &fit);

	search->work_done += fit.lookups;
	if (!fits)
		return false;
	guess->time = mark->time;
	guess->offsets = (struct offsets){ fit.offsets.high + 1, offsets.high };
	if (guess->offsets.low <= guess->offsets.high)
		g_array_append_val(search->guesses, *guess);
	guess->offsets = offsets_within(offsets, fit.offsets);
	guess->next++;
	if (guess->bits < SURE_BITS) {
		guess->sure = guess->offsets;
		guess->sure_time = mark->time;
	}
	if (guess->bits == 0)
		guess->first_time = mark->time;
	guess->bits += fit.bits;
	guess->promise += fit.promise;
	return true;
}

/* Cuts the next slice off the arms, which take turns. False when none is left. */
static bool take_slice(struct search *search)
{
	for (int tries = 0; tries < ARM_COUNT; tries++) {
		const bool upwards = search->next_arm % 2;
		struct offsets *arm = &search->arms[search->next_arm++ % ARM_COUNT];

		if (arm->low >= arm->high)
			continue;
		search->slice = *arm;
		if (upwards)
			search->slice.high = arm->low = MIN(arm->high, arm->low + SLICE_NS);
		else
			search->slice.low = arm->high = MAX(arm->low, arm->high - SLICE_NS);
		return true;
	}
	return false;
}

/* The probe begins at the newest mark by `latest` that the slice keeps out of the host's future. */
static void aim_probe(struct search *search, int64_t latest)
{
	const struct search_range *range = &search->range;
	const int64_t anchor =
		marks_last_by(search->guest, MIN(latest, range->host_to - search->slice.high));

	search->work_done += search->guest->sched->model->cpu_count + 1;
	if (anchor <= range->guest_from || anchor + search->slice.high < range->host_from)
		return;
	search->next_vm = 0;
	if (anchor == search->anchor)
		return;
	search->anchor = search->gathered_to = anchor;
	g_array_set_size(search->probe, 0);
}

/* NULL if there is none. */
static const struct guess *best_of(const struct search *search)
{
	const struct guess *best = NULL;

	for (size_t i = 0; i < search->finalist_count; i++)
		if (!best || search->finalists[i].bits > best->bits)
			best = &search->finalists[i];
	return best;
}

/*
 * Where work nearly repeats, the offsets a period from the truth do well too, and the truth may be
 * in a slice that had other marks, or none. So last of all, the best has a slice around it.
 */
static bool surround_best(struct search *search)
{
	const struct guess *best = best_of(search);

	if (search->is_surrounded || !best || best->bits < SURE_BITS)
		return false;
	search->is_surrounded = true;
	search->slice =
		(struct offsets){ best->sure.low - SLICE_NS / 2, best->sure.high + SLICE_NS / 2 };
	aim_probe(search, best->first_time);
	return true;
}

/* Does one small part of the search. False when there is no more. */
static bool step(struct search *search)
{
	GArray *guesses = search->guesses;
	struct guess guess = { search->slice, search->anchor, .vm = search->next_vm };

	if (guesses->len && search->work_done > search->vm_deadline) {
		g_array_set_size(guesses, 0);
		search->is_spoilt |=
			search->is_surrounded && search->next_vm - 1 == best_of(search)->vm;
		return true;
	}
	if (guesses->len) {
		guess = g_array_index(guesses, struct guess, guesses->len - 1);
		g_array_remove_index(guesses, guesses->len - 1);
	} else if (search->next_vm < search->vms->len) {
		search->next_vm++;
		search->vm_deadline = search->work_done + search->work_limit / VM_SHARE_DIVISOR;
	} else if (search->work_done < search->work_limit && take_slice(search)) {
		aim_probe(search, search->range.guest_to);
		return true;
	} else {
		return surround_best(search);
	}
	while (advance(search, &guess))
		continue;
	end_guess(search, &guess);
	return true;
}

static bool overlap_mostly(int64_t from, int64_t to, int64_t other_from, int64_t other_to)
{
	return MIN(to, other_to) - MAX(from, other_from) >=
	       MIN(to - from, other_to - other_from) / 2;
}

/*
 * Before and after a step of the clock, two offsets are both right, each in a time of its own.
 * Those of neighbouring slices have different times only because their probes begin at different
 * marks.
 */
static bool are_rivals(const struct guess *a, const struct guess *b)
{
	const int64_t shift = offsets_middle(b->sure) - offsets_middle(a->sure);

	return ABS(shift) <= 2 * SLICE_NS ||
	       overlap_mostly(a->time, a->first_time, b->time, b->first_time) ||
	       overlap_mostly(a->time, a->first_time, b->time + shift, b->first_time + shift);
}

/*
 * The best of N wrong offsets has about log2(N) bits, and more where work repeats. A winner has
 * twice that, and a margin. A guest that fitted a moment ago needs less than one that may be a
 * stranger, which is searched for again and again.
 */
static bool beats(const struct search *search, const struct guess *guess, double other_bits)
{
	const bool is_known = g_array_index(search->vms, struct vm, guess->vm).is_known;

	return guess->bits >= 2 * MAX(other_bits, LEAST_RIVAL_BITS) +
				      (is_known ? KNOWN_MARGIN_BITS : STRANGER_MARGIN_BITS);
}

static enum search_result judge(const struct search *search, struct search_match *match)
{
	const struct guess *best = best_of(search),
			   *end = search->finalists + search->finalist_count;
	double rival_bits = search->beaten_bits;

	if (!best || search->is_spoilt || best->promise * PATIENCE < 2.0 * best->next)
		return SEARCH_FAILED;

	struct offsets hull = best->sure;

	for (const struct guess *each = search->finalists; each < end; each++) {
		const struct offsets own =
			offsets_after(each->sure, each->sure_time - best->sure_time);
		const struct offsets shared = offsets_within(own, best->sure);

		if (each->vm != best->vm || shared.low - shared.high > NEAR_NS)
			rival_bits = MAX(rival_bits, are_rivals(each, best) ? each->bits : 0);
		else if (!beats(search, best, each->bits))
			hull = (struct offsets){ MIN(hull.low, own.low), MAX(hull.high, own.high) };
	}
	if (!beats(search, best, rival_bits))
		return rival_bits >= AMBIGUOUS_BITS ? SEARCH_AMBIGUOUS : SEARCH_FAILED;
	*match = (struct search_match){ &g_array_index(search->vms, struct vm, best->vm),
					best->sure_time,
					{ hull.low - NEAR_NS, hull.high + NEAR_NS } };
	return SEARCH_FOUND;
}

enum search_result search_run(struct search *search, int64_t *work, struct search_match *match)
{
	while (*work > 0) {
		const int64_t before = search->work_done;

		/* A slice is tried on all the guests or on none, unless it takes for ever. */
		if (before > 3 * search->work_limit)
			return SEARCH_FAILED;
		if (!step(search))
			return judge(search, match);
		*work -= MAX(1, search->work_done - before);
	}
	return SEARCH_UNFINISHED;
}
