#include "providers/join/fixes.h"

guint fixes_count_sure(const GArray *fixes, guint least)
{
	guint count = fixes->len;

	for (double bits = 0; count > least && bits < SURE_BITS;) {
		const struct fix *fix = fix_at(fixes, --count);

		bits += fix->begins_piece ? SURE_BITS : fix->bits;
	}
	return count;
}

guint fixes_count_before(const GArray *fixes, int64_t time, bool on_host)
{
	guint low = 0;

	for (guint high = fixes->len; low < high;) {
		const struct fix *middle = fix_at(fixes, low + (high - low) / 2);

		if (middle->to + (on_host ? middle->offset : 0) <= time)
			low += (high - low) / 2 + 1;
		else
			high = low + (high - low) / 2;
	}
	return low;
}

guint fixes_find(const GArray *fixes, int64_t time, bool on_host)
{
	const guint index = fixes_count_before(fixes, time, on_host);

	return MIN(index, fixes->len - 1);
}
