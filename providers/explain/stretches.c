#include "providers/explain/stretches.h"

#include <glib.h>

#define FIRST_SIZE 4

void stretches_release(struct stretches *stretches)
{
	g_free(stretches->each);
}

void stretches_add(struct stretches *stretches, int64_t from, int64_t to, void *owner)
{
	const size_t count = stretches->count++;

	/* It is full at each power of two from the first size on. */
	if (!count || (count >= FIRST_SIZE && !(count & (count - 1))))
		stretches->each =
			g_renew(struct stretch, stretches->each, MAX(FIRST_SIZE, 2 * count));

	struct stretch *each = &stretches->each[count];

	*each = (struct stretch){ from, to, .owner = owner };
	if (count)
		each->before = each[-1].before + each[-1].to - each[-1].from;
}

struct stretch *stretches_before(const struct stretches *stretches, int64_t time)
{
	struct stretch *found = stretches->each;

	if (!stretches->count || found->from >= time)
		return NULL;
	for (size_t left = stretches->count; left > 1; left -= left / 2)
		found += found[left / 2].from < time ? left / 2 : 0;
	return found;
}

static int64_t sum_until(const struct stretches *stretches, int64_t time)
{
	const struct stretch *last = stretches_before(stretches, time);

	return last ? last->before + MIN(last->to, time) - last->from : 0;
}

int64_t stretches_sum(const struct stretches *stretches, int64_t from, int64_t to)
{
	return sum_until(stretches, to) - sum_until(stretches, from);
}

static void cover_until(const struct stretches *stretches, int64_t time, int64_t times)
{
	struct stretch *last = stretches_before(stretches, time);

	if (!last)
		return;
	last->ends += times;
	last->covered += times * (MIN(last->to, time) - last->from);
}

void stretches_cover(const struct stretches *stretches, int64_t from, int64_t to, int64_t times)
{
	cover_until(stretches, to, times);
	cover_until(stretches, from, -times);
}

void stretches_settle(const struct stretches *stretches, void (*add)(void *owner, int64_t ns))
{
	int64_t times = 0;

	for (size_t i = stretches->count; i-- > 0;) {
		const struct stretch *each = &stretches->each[i];

		add(each->owner, each->covered + times * (each->to - each->from));
		times += each->ends;
	}
}
