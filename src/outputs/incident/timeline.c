#include "src/outputs/incident/timeline.h"

#include "src/util/text.h"

#define NAME_LIMIT 120

static GArray *slices_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct slice));
}

static void clear_track(gpointer track)
{
	g_array_unref(((struct track *) track)->slices);
}

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
	timeline->labels = g_array_new(FALSE, FALSE, sizeof(struct slice_label));
	timeline->texts = g_string_chunk_new(1024);
	g_array_set_clear_func(timeline->tracks, clear_track);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	g_array_unref(timeline->tracks);
	g_array_unref(timeline->labels);
	g_string_chunk_free(timeline->texts);
	g_free(timeline);
}

const char *timeline_text(struct timeline *timeline, const char *text, size_t limit)
{
	if (!text)
		return NULL;

	g_autofree char *printable = text_printable(text);

	if ((size_t) g_utf8_strlen(printable, -1) > limit)
		*g_utf8_offset_to_pointer(printable, (glong) limit) = '\0';
	return g_string_chunk_insert(timeline->texts, printable);
}

struct track *timeline_add_track(struct timeline *timeline, enum track_kind kind, int32_t id,
				 const char *name, const char *note)
{
	const struct track track = { kind, id, timeline_text(timeline, name, NAME_LIMIT),
				     timeline_text(timeline, note, NAME_LIMIT),
				     .slices = slices_new() };

	g_array_append_val(timeline->tracks, track);
	return timeline_track(timeline, timeline->tracks->len - 1);
}

uint16_t timeline_add_label(struct timeline *timeline, const char *text, enum role role,
			    int32_t tid)
{
	const struct slice_label label = { timeline_text(timeline, text, NAME_LIMIT), role, tid };

	g_array_append_val(timeline->labels, label);
	return (uint16_t) (timeline->labels->len - 1);
}

void track_append(struct track *track, struct slice slice)
{
	GArray *slices = track->slices;
	struct slice *last =
		slices->len ? &g_array_index(slices, struct slice, slices->len - 1) : NULL;

	if (slice.to <= slice.from)
		return;
	if (last && last->sampled && slice.sampled && last->to == slice.from &&
	    last->label == slice.label && last->rate == slice.rate)
		last->to = slice.to;
	else
		g_array_append_val(slices, slice);
}

struct period period_part(struct period period, size_t index, size_t count)
{
	const int64_t length = period_length(period);

	return (struct period){ period.from + length * (int64_t) index / (int64_t) count,
				period.from + length * (int64_t) (index + 1) / (int64_t) count };
}

void track_resample(struct track *track, struct period whole, size_t count)
{
	const struct track old = *track;
	guint next = 0;

	track->slices = slices_new();
	for (size_t i = 0; i < count; i++) {
		const struct period part = period_part(whole, i, count);
		const int64_t middle = part.from + period_length(part) / 2;

		while (next < old.slices->len && track_slice(&old, next)->to <= middle)
			next++;
		if (next == old.slices->len)
			break;

		const struct slice *hit = track_slice(&old, next);

		if (hit->from <= middle)
			track_append(track, (struct slice){ part.from, part.to, hit->rate,
							    hit->label, true });
	}
	g_array_unref(old.slices);
}

static void nest(struct track *inner, const struct track *outer)
{
	const struct track old = *inner;

	inner->slices = slices_new();
	for (guint i = 0, j = 0; i < old.slices->len && j < outer->slices->len;) {
		struct slice call = *track_slice(&old, i);
		const struct slice *caller = track_slice(outer, j);

		if (call.to <= caller->to)
			i++;
		else
			j++;
		call.from = MAX(call.from, caller->from);
		call.to = MIN(call.to, caller->to);
		if (call.to > call.from)
			g_array_append_val(inner->slices, call);
	}
	g_array_unref(old.slices);
}

void timeline_nest(struct timeline *timeline)
{
	for (guint i = 1; i < timeline->tracks->len; i++)
		if (!timeline_track(timeline, i)->name)
			nest(timeline_track(timeline, i), timeline_track(timeline, i - 1));
}
