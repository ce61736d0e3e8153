#include "providers/join/readings.h"

#include "providers/join/fixes.h"

/* The last piece is taken to go on for this long beyond the marks that have been tried. */
#define EXTRAPOLATION_NS NS_PER_S
/* A longer gap between two pieces may hide more than one step. */
#define GAP_LIMIT_NS (10 * NS_PER_S)

/* The guest's time up to which a fix can be used. */
static int64_t end_of(const struct alignment *alignment, guint index)
{
	const bool is_open = alignment->following && index + 1 == alignment->fixes->len;

	return fix_at(alignment->fixes, index)->to + (is_open ? EXTRAPOLATION_NS : 0);
}

void alignment_reach(const struct alignment *alignment, bool on_host, int64_t *from, int64_t *to)
{
	const GArray *fixes = alignment->fixes;

	*from = *to = 0;
	if (!fixes->len)
		return;

	const struct fix *first = fix_at(fixes, 0), *last = fix_at(fixes, fixes->len - 1);

	*from = first->from + (on_host ? first->offset : 0);
	*to = end_of(alignment, fixes->len - 1) + (on_host ? last->offset : 0);
}

/* The offsets that hold at any time in fixes `first` to `last`, by all of their piece. */
static struct offsets bound_piece(const GArray *fixes, guint start, guint end, guint first,
				  guint last)
{
	struct offsets *each = g_new(struct offsets, end - start);
	struct offsets all = { INT64_MAX, INT64_MIN };

	for (guint i = start; i < end; i++) {
		const struct fix *fix = fix_at(fixes, i);

		each[i - start] = fix->bounds;
		if (i > start)
			each[i - start] =
				offsets_within(fix->bounds, offsets_after(each[i - start - 1],
									  fix->to - fix->from));
	}
	for (guint i = end; i-- > first;) {
		const struct fix *fix = fix_at(fixes, i);
		struct offsets *own = &each[i - start];

		if (i + 1 < end)
			*own = offsets_within(*own, offsets_after(own[1], fix->to - fix->from));
		if (i <= last)
			all = (struct offsets){ MIN(all.low, own->low), MAX(all.high, own->high) };
	}
	g_free(each);
	return all;
}

bool alignment_read(const struct alignment *alignment, int64_t from, int64_t to,
		    struct clock_reading *reading)
{
	const GArray *fixes = alignment->fixes;

	if (!fixes->len)
		return false;

	/* A step forwards looks like a silence, until the marks after it are reached. */
	if (alignment->following && !alignment_is_confirmed(alignment)) {
		to = MIN(to, alignment_to_host(alignment, alignment->evidence_at));
		from = MIN(from, to);
	}

	guint last = fixes_find(fixes, to, true);

	if (last && fix_at(fixes, last)->from + fix_at(fixes, last)->offset > to)
		last--;

	const struct fix *fix = fix_at(fixes, last);
	guint start = last, end = last + 1;

	while (start && !fix_at(fixes, start)->begins_piece)
		start--;
	while (end < fixes->len && !fix_at(fixes, end)->begins_piece)
		end++;
	reading->from = MAX(from, fix_at(fixes, start)->from + fix_at(fixes, start)->offset);
	reading->to = MIN(to, end_of(alignment, last) + fix->offset);
	if (reading->from > reading->to)
		return false;

	const guint first = fixes_find(fixes, reading->from, true);
	const struct offsets bounds =
		offsets_after(bound_piece(fixes, start, end, CLAMP(first, start, last), last),
			      MAX(0, reading->to - fix->offset - fix->to));
	struct offsets steady = bounds;

	/* The best guess is that the clocks have kept in step, if the whole piece allows that. */
	for (guint i = start; i < end; i++)
		steady = offsets_within(steady, fix_at(fixes, i)->steady);
	reading->offset = offsets_middle(steady.low <= steady.high ? steady : bounds);
	reading->error = MAX(reading->offset - bounds.low, bounds.high - reading->offset);
	return true;
}

bool alignment_to_guest(const struct alignment *alignment, int64_t time, int64_t readings[2])
{
	const GArray *fixes = alignment->fixes;

	if (!fixes->len)
		return false;

	const guint index = fixes_find(fixes, time, true);
	const struct fix *fix = fix_at(fixes, index);

	readings[0] = readings[1] = time - fix->offset;
	if (readings[0] >= fix->from || (index && !fix->begins_piece))
		return readings[0] <= end_of(alignment, index);
	if (!index)
		return false;

	const struct fix *earlier = fix - 1;

	readings[0] = MIN(time - earlier->offset, fix->from);
	readings[1] = MAX(readings[1], earlier->to);
	return (fix->from + fix->offset) - (earlier->to + earlier->offset) <= GAP_LIMIT_NS;
}

int64_t alignment_to_host(const struct alignment *alignment, int64_t time)
{
	const GArray *fixes = alignment->fixes;

	if (!fixes->len)
		return 0;

	const guint index = fixes_find(fixes, time, false);
	const struct fix *fix = fix_at(fixes, index);

	if (time >= fix->from || !index)
		return CLAMP(time, fix->from, end_of(alignment, index)) + fix->offset;

	/* Between two pieces, each has the half that is nearer to it. */
	const struct fix *earlier = fix - 1;
	const int64_t from = earlier->to + earlier->offset, to = fix->from + fix->offset;
	const int64_t middle = from + (to - from) / 2;

	return time - earlier->to < fix->from - time ? MIN(time + earlier->offset, middle)
						     : MAX(time + fix->offset, middle);
}
