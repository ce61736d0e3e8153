#include "providers/join/alignment.h"

#include "providers/join/fixes.h"

/* Where marks tell nothing, drift leaves more and more offsets open. This many are too many. */
#define WIDTH_LIMIT_NS (20 * NS_PER_MS)
#define UNCONFIRMED_NS NS_PER_S
/* The look-ups that one call may begin to follow with, so that a rush is spread over many. */
#define FOLLOW_WORK 512

#define ANY_OFFSET ((struct offsets){ INT64_MIN, INT64_MAX })

struct growth {
	struct search_range range;
	bool is_newest;
	struct frontier seed, frontier;
	int direction; /* -1 at first, and then 1 */
	GArray *fixes; /* in the order of their finding */
	struct search_range before;
};

enum progress {
	PROGRESS_MADE,
	PROGRESS_CAUGHT_UP, /* with all that the histories hold on that side */
	PROGRESS_VAGUE,
	PROGRESS_REFUTED,
};

static const struct model *guest_model(const struct alignment *alignment)
{
	return alignment->guest->sched->model;
}

void alignment_init(struct alignment *alignment, const struct sleeps *guest, const struct vm *vm)
{
	*alignment =
		(struct alignment){ guest, .fixes = g_array_new(FALSE, FALSE, sizeof(struct fix)),
				    .marks = g_array_new(FALSE, FALSE, sizeof(struct guest_mark)) };
	vm_copy(&alignment->vm, vm);
}

void alignment_abandon_piece(struct alignment *alignment)
{
	if (alignment->growth)
		g_array_unref(alignment->growth->fixes);
	g_clear_pointer(&alignment->growth, g_free);
}

void alignment_release(struct alignment *alignment)
{
	alignment_abandon_piece(alignment);
	g_array_unref(alignment->fixes);
	g_array_unref(alignment->marks);
	vm_release(&alignment->vm);
}

bool alignment_is_empty(const struct alignment *alignment)
{
	return !alignment->fixes->len && !alignment->growth;
}

/* Narrows the frontier to the runs that the mark may be in. False if there is none. */
static bool fit_mark(const struct vm *vm, const struct guest_mark *mark, struct frontier *frontier,
		     struct fix *fix)
{
	const struct offsets offsets =
		offsets_after(frontier->offsets, mark->time - frontier->time);
	struct fit fit;

	if (!offsets_fit(offsets, mark, vm, offsets.high - offsets.low, &fit))
		return false;
	*frontier = (struct frontier){ mark->time, offsets_within(offsets, fit.offsets) };
	fix->steady = offsets_within(fix->steady, fit.offsets);
	fix->bits += (float) fit.bits;
	return true;
}

/* Moves the frontier over a slab in that direction, if the range has one, and adds its fix. */
static enum progress cross_slab(struct alignment *alignment, struct frontier *frontier,
				int direction, struct search_range range, GArray *fixes,
				int64_t *work)
{
	const struct model *guest = guest_model(alignment), *host = alignment->vm.sched->model;
	const struct offsets widest = offsets_after(frontier->offsets, SLAB_NS);
	const int64_t earliest = MAX(MAX(range.guest_from, guest->history.start),
				     MAX(range.host_from, host->history.start) - widest.low);
	const int64_t latest =
		MIN(MIN(range.guest_to, guest->now), MIN(range.host_to, host->now) - widest.high);
	const int64_t end =
		direction > 0 ? frontier->time + SLAB_NS : MAX(frontier->time - SLAB_NS, earliest);
	struct fix fix = { MIN(frontier->time, end), MAX(frontier->time, end),
			   .steady = ANY_OFFSET };
	GArray *marks = alignment->marks;

	if (direction > 0 ? end > latest : end >= frontier->time)
		return PROGRESS_CAUGHT_UP;
	if (fix.from < earliest || widest.high - widest.low > WIDTH_LIMIT_NS)
		return PROGRESS_VAGUE;
	*work -= marks_gather(alignment->guest, fix.from, fix.to, marks) + marks->len;
	for (guint i = 0; i < marks->len; i++)
		if (!fit_mark(&alignment->vm,
			      &g_array_index(marks, struct guest_mark,
					     direction > 0 ? i : marks->len - 1 - i),
			      frontier, &fix))
			return PROGRESS_REFUTED;
	*frontier =
		(struct frontier){ end, offsets_after(frontier->offsets, end - frontier->time) };
	fix.bounds = offsets_after(frontier->offsets, fix.to - fix.from);
	fix.offset = offsets_middle(frontier->offsets);
	g_array_append_val(fixes, fix);
	return PROGRESS_MADE;
}

static void drop_unsure(GArray *fixes, guint least)
{
	g_array_set_size(fixes, fixes_count_sure(fixes, least));
}

/* The last that no later mark will take back, or NULL. */
static const struct fix *last_sure(const struct alignment *alignment)
{
	const GArray *fixes = alignment->fixes;
	const guint count = alignment->following ? fixes_count_sure(fixes, 0) : fixes->len;

	return count ? fix_at(fixes, count - 1) : NULL;
}

void alignment_skip_sure(const struct alignment *alignment, struct search_range *range)
{
	const struct fix *last = last_sure(alignment);

	if (!last)
		return;
	range->guest_from = MAX(range->guest_from, last->to);
	range->host_from = MAX(range->host_from, last->to + last->offset);
}

bool alignment_begin_piece(struct alignment *alignment, const struct search_match *match,
			   struct search_range range, bool is_newest)
{
	const struct frontier seed = { match->time, match->offsets };
	const struct offsets shared = offsets_within(
		offsets_after(alignment->frontier.offsets, seed.time - alignment->frontier.time),
		seed.offsets);

	if (is_newest && alignment->following && shared.low <= shared.high)
		return false;
	if (is_newest) {
		alignment->following = false;
		while (alignment->fixes->len &&
		       fix_at(alignment->fixes, alignment->fixes->len - 1)->to > range.guest_from)
			g_array_set_size(alignment->fixes, alignment->fixes->len - 1);
		range.guest_to = range.host_to = INT64_MAX;
		vm_release(&alignment->vm);
		vm_copy(&alignment->vm, match->vm);
	}
	alignment->growth = g_memdup2(
		&(struct growth){ range, is_newest, seed, seed, -1,
				  .fixes = g_array_new(FALSE, FALSE, sizeof(struct fix)) },
		sizeof(struct growth));
	return true;
}

static gint compare_fixes(gconstpointer a, gconstpointer b)
{
	const struct fix *left = a, *right = b;

	return (left->from > right->from) - (left->from < right->from);
}

/* The marks just after a step, or after the piece before one, may have fitted by chance. */
static void turn_forwards(const struct alignment *alignment, struct growth *growth,
			  enum progress progress)
{
	const struct frontier *end = &growth->frontier;
	const struct search_range *range = &growth->range;

	if (progress != PROGRESS_CAUGHT_UP && end->time - range->guest_from > NS_PER_S)
		growth->before =
			(struct search_range){ range->guest_from, end->time, range->host_from,
					       end->time + end->offsets.low };
	if (progress == PROGRESS_REFUTED ||
	    (progress == PROGRESS_CAUGHT_UP &&
	     fixes_count_before(alignment->fixes, end->time, false)))
		drop_unsure(growth->fixes, 0);
	g_array_sort(growth->fixes, compare_fixes);
	growth->frontier = growth->seed;
	growth->direction = 1;
}

static void place(struct alignment *alignment, struct growth *growth, enum progress progress)
{
	GArray *fixes = growth->fixes;
	const bool goes_on = growth->is_newest && progress == PROGRESS_CAUGHT_UP;

	if (!goes_on && progress != PROGRESS_VAGUE)
		drop_unsure(fixes, fixes_count_before(fixes, growth->seed.time, false));
	if (!fixes->len)
		return;
	fix_at(fixes, 0)->begins_piece = true;
	g_array_insert_vals(alignment->fixes,
			    fixes_count_before(alignment->fixes, growth->seed.time, false),
			    fixes->data, fixes->len);
	if (!goes_on)
		return;
	alignment->following = true;
	alignment->frontier = growth->frontier;
	alignment->evidence_at = growth->frontier.time;
}

bool alignment_grow(struct alignment *alignment, int64_t *work, struct search_range *before)
{
	struct growth *growth = alignment->growth;

	*before = (struct search_range){ 0 };
	while (*work > 0) {
		const enum progress progress =
			growth->fixes->len >= FIX_LIMIT
				? PROGRESS_VAGUE
				: cross_slab(alignment, &growth->frontier, growth->direction,
					     growth->range, growth->fixes, work);

		if (progress == PROGRESS_MADE)
			continue;
		if (growth->direction < 0) {
			turn_forwards(alignment, growth, progress);
			continue;
		}
		place(alignment, growth, progress);
		*before = growth->before;
		alignment_abandon_piece(alignment);
		return true;
	}
	return false;
}

/* The last fix stays while it is being followed, as a piece with none would have no reach. */
static void forget_old(struct alignment *alignment)
{
	GArray *fixes = alignment->fixes;
	const guint left_host =
		fixes_count_before(fixes, alignment->vm.sched->model->history.start, true);
	const guint left_guest =
		fixes_count_before(fixes, guest_model(alignment)->history.start, false);
	const guint too_many = fixes->len > FIX_LIMIT ? fixes->len - FIX_LIMIT * 7 / 8 : 0;
	const guint count =
		MIN(MAX(MAX(left_host, left_guest), too_many), fixes->len - alignment->following);

	g_array_remove_range(fixes, 0, count);
}

void alignment_follow(struct alignment *alignment)
{
	static const struct search_range whole = { 0, INT64_MAX, 0, INT64_MAX };
	GArray *fixes = alignment->fixes;
	enum progress progress = alignment->following ? PROGRESS_MADE : PROGRESS_CAUGHT_UP;

	for (int64_t work = FOLLOW_WORK; progress == PROGRESS_MADE && work > 0;) {
		progress = cross_slab(alignment, &alignment->frontier, 1, whole, fixes, &work);
		if (progress == PROGRESS_MADE && fix_at(fixes, fixes->len - 1)->bits > 0)
			alignment->evidence_at = alignment->frontier.time;
	}
	if (progress == PROGRESS_REFUTED)
		drop_unsure(fixes, 0);
	if (progress == PROGRESS_REFUTED || progress == PROGRESS_VAGUE)
		alignment->following = false;
	forget_old(alignment);
}

bool alignment_is_confirmed(const struct alignment *alignment)
{
	return alignment->following &&
	       alignment->frontier.time - alignment->evidence_at < UNCONFIRMED_NS;
}

int64_t alignment_sure_until(const struct alignment *alignment)
{
	const struct fix *last = last_sure(alignment);

	return last ? last->to + last->offset : 0;
}
