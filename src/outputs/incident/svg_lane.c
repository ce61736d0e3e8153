#include "src/outputs/incident/svg_lane.h"

#include "src/util/text.h"

#include <math.h>
#include <string.h>

/* Slices narrower than the first are gathered into columns as wide as the second. */
#define SLICE_PIXELS 3
#define COLUMN_PIXELS 6
#define CAPTION_PIXELS 36
#define SHORTEST_CUT 12 /* columns of a caption that has to be shortened */

const struct role_look role_looks[ROLE_COUNT] = {
	[ROLE_WAITING] = { "waiting", "small light middle", "victim waiting for a CPU" },
	[ROLE_CULPRIT] = { "culprit", "small dark middle", "culprit running" },
	[ROLE_LESSER_CULPRIT] = { "accomplice", "small light middle", "other culprits" },
	[ROLE_RUNNING] = { "running", "small light middle", "victim running" },
	[ROLE_OTHER] = { "other", "small dark middle", "other threads" },
	[ROLE_OTHER_WAITING] = { "queued", "small dim middle", "culprit waiting" },
	[ROLE_SLOW_CALL] = { "slow", "small light middle", "the slow call" },
	[ROLE_CALL] = { "call", "small dark middle", "other calls" },
	[ROLE_RATE] = { "rate", "small light middle", "switch rate" },
	[ROLE_WAITED_ON] = { "helper", "small light middle", "waited on, and running" },
	[ROLE_SOFTIRQ] = { "softirq", "small dark middle", "softirq" },
	[ROLE_HARD_INTERRUPT] = { "irq", "small light middle", "hard interrupt" },
	[ROLE_ASLEEP_ON] = { "asleep", "small dim middle", "asleep, on what is named" },
	[ROLE_UNKNOWN] = { "unknown", "small dim middle", "unknown" },
	[ROLE_REST] = { "rest", "small dim middle", "idle or blocked" },
};

struct box {
	int left, right, top, bottom;
};

/* One path for each role. Its last box is held back, since the next may only prolong it. */
struct lane {
	struct canvas *canvas;
	int top, height;
	GString *paths[ROLE_COUNT];
	struct box last[ROLE_COUNT];
	/* The column being gathered. */
	int64_t column_from;
	int64_t ns[ROLE_COUNT];
};

void canvas_text(struct canvas *canvas, const char *classes, int x, int y, const char *text,
		 int columns)
{
	const bool cut = text_columns(text) > columns;
	g_autofree char *escaped = g_markup_escape_text(text, text_fit(text, columns - cut) - text);

	g_string_append_printf(canvas->out, "<text class=\"%s\" x=\"%d\" y=\"%d\">%s%s</text>\n",
			       classes, x, y, escaped, cut ? "…" : "");
}

int canvas_x(const struct canvas *canvas, int64_t time)
{
	const int64_t length = MAX(1, period_length(canvas->period));

	return PLOT_LEFT +
	       (int) ((CLAMP(time - canvas->period.from, 0, length) * PLOT_WIDTH + length / 2) /
		      length);
}

static void flush_box(struct lane *lane, enum role role)
{
	const struct box *box = &lane->last[role];

	if (box->right > box->left)
		g_string_append_printf(lane->paths[role], "M%d %dh%dv%dH%dz", box->left, box->top,
				       box->right - box->left, box->bottom - box->top, box->left);
}

static void add_box(struct lane *lane, enum role role, struct box box)
{
	struct box *last = &lane->last[role];

	if (box.right <= box.left || box.bottom <= box.top)
		return;
	lane->canvas->roles |= 1U << role;
	if (last->right == box.left && last->top == box.top && last->bottom == box.bottom) {
		last->right = box.right;
		return;
	}
	flush_box(lane, role);
	*last = box;
}

/* Each role gets the share of the column's height that it had of its time. */
static void end_column(struct lane *lane, int64_t to)
{
	const int64_t length = to - lane->column_from;
	const int bottom = lane->top + lane->height;
	struct box box = { canvas_x(lane->canvas, lane->column_from), canvas_x(lane->canvas, to),
			   bottom, bottom };
	int64_t below = 0;

	for (enum role role = 0; length > 0 && role < ROLE_COUNT; role++) {
		below += lane->ns[role];
		box.bottom = box.top;
		box.top = bottom - (int) ((below * lane->height + length / 2) / length);
		lane->canvas->mixed |= box.right - box.left >= COLUMN_PIXELS &&
				       box.top > lane->top && box.top < bottom;
		add_box(lane, role, box);
	}
	memset(lane->ns, 0, sizeof(lane->ns));
	lane->column_from = to;
}

static void add_slice(struct lane *lane, struct period slice, enum role role, int gap)
{
	const int64_t pixel =
		period_length(lane->canvas->period) * lane->canvas->coarseness / PLOT_WIDTH;
	const int64_t column = MAX(1, COLUMN_PIXELS * pixel);

	if (period_length(slice) >= SLICE_PIXELS * pixel) {
		/* What came before is not worth a whole pixel. */
		if (slice.from - lane->column_from < pixel / 2)
			slice.from = lane->column_from;
		end_column(lane, slice.from);
		add_box(lane, role,
			(struct box){ canvas_x(lane->canvas, slice.from),
				      canvas_x(lane->canvas, slice.to) - gap, lane->top,
				      lane->top + lane->height });
		lane->column_from = slice.to;
		return;
	}
	lane->ns[role] += period_length(slice);
	if (slice.to - lane->column_from >= column)
		end_column(lane, slice.to);
}

static void add_slices(struct lane *lane, const struct track *track)
{
	const struct canvas *canvas = lane->canvas;
	int64_t reached = canvas->period.from;

	for (guint i = 0; i < track->slices->len; i++) {
		const struct slice *slice = track_slice(track, i);
		const struct period part = { MAX(slice->from, canvas->period.from),
					     MIN(slice->to, canvas->period.to) };
		const enum role role = timeline_label(canvas->timeline, slice)->role;

		if (period_length(part) <= 0)
			continue;
		if (part.from > reached)
			add_slice(lane, (struct period){ reached, part.from }, ROLE_REST, 0);
		/* Neighbours of one colour are parted by a gap. */
		add_slice(lane, part, role,
			  (track->kind == TRACK_CALLS || role == ROLE_OTHER ||
			   role == ROLE_ASLEEP_ON) &&
				  part.to < canvas->period.to);
		reached = part.to;
	}
	end_column(lane, reached);
}

/* Leaves headroom for the caption. */
static int rate_y(const struct lane *lane, double rate, double peak)
{
	return lane->top + lane->height - (int) ceil(rate / MAX(peak, 1) * (lane->height - 22));
}

static double peak_of(const struct track *track)
{
	double peak = 0;

	for (guint i = 0; i < track->slices->len; i++)
		peak = MAX(peak, track_slice(track, i)->rate);
	return peak;
}

static void add_rates(struct lane *lane, const struct track *track)
{
	const double peak = MAX(peak_of(track), track->threshold);

	for (guint i = 0; i < track->slices->len; i++) {
		const struct slice *slice = track_slice(track, i);
		const enum role role = timeline_label(lane->canvas->timeline, slice)->role;

		add_box(lane, role,
			(struct box){ canvas_x(lane->canvas, slice->from),
				      canvas_x(lane->canvas, slice->to),
				      role == ROLE_RATE ? rate_y(lane, slice->rate, peak)
							: lane->top,
				      lane->top + lane->height });
	}
}

static void caption_rates(const struct lane *lane, const struct track *track)
{
	const int y = rate_y(lane, track->threshold, MAX(peak_of(track), track->threshold));
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "peak %.0f/s", peak_of(track));
	if (track->threshold > 0) {
		g_string_append_printf(text, " · threshold %.0f/s (dotted)", track->threshold);
		g_string_append_printf(lane->canvas->out,
				       "<path class=\"threshold\" d=\"M%d %d.5H%d\"/>\n", PLOT_LEFT,
				       y - 1, PLOT_RIGHT);
	}
	canvas_text(lane->canvas, "small", PLOT_LEFT + 6, lane->top + 16, text->str,
		    PLOT_WIDTH / LETTER_WIDTH);
}

/* Keeps clear of the alert's mark. Where the text is too long, its first word may do. */
static void caption(const struct lane *lane, const struct slice_label *label, struct period stretch)
{
	struct canvas *canvas = lane->canvas;
	const int mark = canvas_x(canvas, canvas->timeline->fired);
	int left = canvas_x(canvas, stretch.from), right = canvas_x(canvas, stretch.to);

	if (mark > left && mark < right)
		*(mark - left > right - mark ? &right : &left) = mark;
	if (right - left < CAPTION_PIXELS * canvas->coarseness)
		return;

	const int columns = (right - left) / LETTER_WIDTH;
	const bool fits = text_columns(label->text) <= columns;
	g_autofree char *text = g_strndup(label->text, strcspn(label->text, fits ? "" : " "));

	if (columns >= MIN(text_columns(text), SHORTEST_CUT))
		canvas_text(canvas, role_looks[label->role].ink, (left + right) / 2,
			    lane->top + lane->height / 2 + 4, text, columns);
}

/* The last slice of the stretch that begins at `first`, looking past slivers within it. */
static guint stretch_end(const struct track *track, guint first, int64_t sliver)
{
	guint last = first;

	for (guint i = first + 1; i < track->slices->len; i++) {
		const struct slice *slice = track_slice(track, i);

		if (slice->from - track_slice(track, last)->to > sliver)
			break;
		if (slice->label == track_slice(track, first)->label &&
		    slice->to - slice->from > 8 * sliver)
			last = i;
	}
	return last;
}

static void caption_slices(const struct lane *lane, const struct track *track)
{
	const int64_t sliver = period_length(lane->canvas->period) / PLOT_WIDTH / 2;

	for (guint i = 0; i < track->slices->len; i++) {
		const struct slice *first = track_slice(track, i);

		if (track->kind != TRACK_CALLS && first->to - first->from > sliver)
			i = stretch_end(track, i, sliver);
		caption(lane, timeline_label(lane->canvas->timeline, first),
			(struct period){ first->from, track_slice(track, i)->to });
	}
}

void canvas_lane(struct canvas *canvas, const struct track *track, int top, int height)
{
	struct lane lane = { canvas, top, height, .column_from = canvas->period.from };

	g_string_append_printf(
		canvas->out,
		"<rect class=\"rest\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>\n", PLOT_LEFT,
		top, PLOT_WIDTH, height);
	for (enum role role = 0; role < ROLE_COUNT; role++)
		lane.paths[role] = g_string_new(NULL);
	(track->kind == TRACK_RATE ? add_rates : add_slices)(&lane, track);
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		flush_box(&lane, role);
		if (lane.paths[role]->len && role != ROLE_REST)
			g_string_append_printf(canvas->out, "<path class=\"%s\" d=\"%s\"/>\n",
					       role_looks[role].fill, lane.paths[role]->str);
		g_string_free(lane.paths[role], TRUE);
	}
	(track->kind == TRACK_RATE ? caption_rates : caption_slices)(&lane, track);
}
