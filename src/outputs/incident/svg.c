/* The picture: a heading, the whole period, a part of it enlarged, and a legend. */
#include "src/outputs/incident/timeline.h"
#include "src/util/text.h"
#include "src/util/units.h"

#include <math.h>
#include <string.h>

/* Lengths are in pixels. */
#define WIDTH 960
#define MARGIN 24
#define TITLE_COLUMNS 88
#define LINE_COLUMNS 132
#define NAME_COLUMNS 18
#define AXIS_TICK_LIMIT 10
#define PLOT_LEFT 168
#define PLOT_RIGHT 924
#define PLOT_WIDTH (PLOT_RIGHT - PLOT_LEFT)
/* A generous guess at a character of ordinary text, since the reader chooses the font. */
#define LETTER_WIDTH 7
/* Slices narrower than the first are gathered into columns as wide as the second. */
#define SLICE_PIXELS 3
#define COLUMN_PIXELS 6
#define CAPTION_PIXELS 36
#define SHORTEST_CUT 12 /* columns of a caption that has to be shortened */

/* The picture brings its own background, so it reads on any page, whichever scheme applies. */
static const char style[] =
	"<style>\n"
	"text{font:13px system-ui,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2328}\n"
	".title{font-size:17px;font-weight:600}.name{font-weight:600}.small{font-size:11.5px}\n"
	".dim{fill:#59636e}.middle{text-anchor:middle}.end{text-anchor:end}\n"
	".card{fill:#fff;stroke:#d1d9e0}.rest{fill:#eef1f4}.beam{fill:#59636e;opacity:.13}\n"
	".waiting,.critical{fill:#d92d3a}.running{fill:#2f6fdb}.rate{fill:#1f9e8f}\n"
	".culprit,.warning{fill:#f7b32b}.accomplice{fill:#8957d6}.other{fill:#9aa5b1}\n"
	".queued{fill:#f3d3d6}.call{fill:#a9c7f2}.slow{fill:#c2298a}.unknown{fill:url(#hatch)}\n"
	".axis,.hatch{fill:none;stroke:#9aa5b1}.flag{fill:#1f2328}.flagged{fill:#fff}\n"
	".mark,.lens,.threshold{fill:none;stroke:#1f2328}\n"
	".mark{stroke-width:2}.threshold{stroke-dasharray:2 3}\n"
	"@media(prefers-color-scheme:dark){text,.flag{fill:#e6edf3}.dim{fill:#9ba6b2}\n"
	".card{fill:#0d1117;stroke:#3d444d}.rest{fill:#1c232d}.queued{fill:#4d2930}\n"
	".beam{fill:#9ba6b2}.flagged{fill:#0d1117}.hatch{stroke:#59636e}\n"
	".mark,.lens,.threshold{stroke:#e6edf3}}\n"
	".light{fill:#fff}.dark{fill:#1f2328}\n"
	"</style>\n"
	"<defs><pattern id=\"hatch\" width=\"8\" height=\"8\" patternUnits=\"userSpaceOnUse\">"
	"<path class=\"hatch\" d=\"M-1 1l2-2M0 8l8-8M7 9l2-2\"/></pattern></defs>\n";

static const struct {
	const char *fill, *ink; /* CSS classes: of a slice, and of a caption on it */
	const char *legend;
} looks[ROLE_COUNT] = {
	[ROLE_WAITING] = { "waiting", "small light middle", "victim waiting for a CPU" },
	[ROLE_CULPRIT] = { "culprit", "small dark middle", "culprit running" },
	[ROLE_LESSER_CULPRIT] = { "accomplice", "small light middle", "other culprits" },
	[ROLE_RUNNING] = { "running", "small light middle", "victim running" },
	[ROLE_OTHER] = { "other", "small dark middle", "other threads" },
	[ROLE_OTHER_WAITING] = { "queued", "small dim middle", "culprit waiting" },
	[ROLE_SLOW_CALL] = { "slow", "small light middle", "the slow call" },
	[ROLE_CALL] = { "call", "small dark middle", "other calls" },
	[ROLE_RATE] = { "rate", "small light middle", "switch rate" },
	[ROLE_UNKNOWN] = { "unknown", "small dim middle", "unknown" },
	[ROLE_REST] = { "rest", "small dim middle", "idle or blocked" },
};

struct canvas {
	GString *out;
	const struct timeline *timeline;
	struct period period; /* what the plot spans */
	int coarseness;	      /* from 1; more makes a smaller file */
	unsigned roles;	      /* a bit for each that has been drawn */
	bool mixed;	      /* some column stands for several slices */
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

/* Escapes the text, and shortens it to `columns`. */
static void draw_text(struct canvas *canvas, const char *classes, int x, int y, const char *text,
		      int columns)
{
	const bool cut = text_columns(text) > columns;
	g_autofree char *escaped = g_markup_escape_text(text, text_fit(text, columns - cut) - text);

	g_string_append_printf(canvas->out, "<text class=\"%s\" x=\"%d\" y=\"%d\">%s%s</text>\n",
			       classes, x, y, escaped, cut ? "…" : "");
}

static int canvas_x(const struct canvas *canvas, int64_t time)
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
			  (track->kind == TRACK_CALLS || role == ROLE_OTHER) &&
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
	draw_text(lane->canvas, "small", PLOT_LEFT + 6, lane->top + 16, text->str,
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
		draw_text(canvas, looks[label->role].ink, (left + right) / 2,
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

static void draw_lane(struct canvas *canvas, const struct track *track, int top, int height)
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
					       looks[role].fill, lane.paths[role]->str);
		g_string_free(lane.paths[role], TRUE);
	}
	(track->kind == TRACK_RATE ? caption_rates : caption_slices)(&lane, track);
}

static void draw_rect(struct canvas *canvas, const char *classes, int x, int y, int width,
		      int height, int radius)
{
	g_string_append_printf(
		canvas->out,
		"<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>\n",
		classes, x, y, width, height, radius);
}

/* These draw downwards from `y`, and return where they end. */
static int draw_title(struct canvas *canvas, int y)
{
	for (const char *text = canvas->timeline->summary; *text; y += 23) {
		const char *end = text_fit(text, TITLE_COLUMNS);
		const char *space = *end ? memrchr(text, ' ', (size_t) (end - text) + 1) : NULL;
		g_autofree char *line = g_strndup(text, (gsize) ((space ? space : end) - text));

		draw_text(canvas, "title", MARGIN + 14, y + 16, line, TITLE_COLUMNS);
		text = space ? space + 1 : end;
	}
	return y;
}

static int draw_heading(struct canvas *canvas, int top)
{
	const struct timeline *timeline = canvas->timeline;
	const struct short_text time = units_time(timeline->fired);
	g_autofree char *facts =
		g_strdup_printf("%s  ·  %.10s %.10s UTC  ·  host %s  ·  session %s", timeline->rule,
				time.text, time.text + 11, timeline->host, timeline->session);
	const int y = draw_title(canvas, top);

	draw_text(canvas, "dim", MARGIN + 14, y + 14, facts, LINE_COLUMNS - 8);
	draw_rect(canvas, timeline->critical ? "critical" : "warning", MARGIN, top, 4, y + 19 - top,
		  2);
	return y + 19;
}

static int lane_height(const struct track *track)
{
	return track->kind == TRACK_RATE ? 84 : track->kind == TRACK_CALLS ? 20 : 34;
}

static int draw_tracks(struct canvas *canvas, int top, bool with_rates)
{
	int y = top, name_end = top;

	for (guint i = 0; i < canvas->timeline->tracks->len; i++) {
		const struct track *track = timeline_track(canvas->timeline, i);

		if (track->kind == TRACK_RATE && !with_rates)
			continue;
		if (track->name) {
			y = y == top ? y : MAX(y, name_end) + 8;
			draw_text(canvas, "name end", PLOT_LEFT - 10, y + 14, track->name,
				  NAME_COLUMNS);
			draw_text(canvas, "small dim end", PLOT_LEFT - 10, y + 29, track->note,
				  NAME_COLUMNS + 4);
			name_end = y + 34;
		} else {
			y++;
		}
		draw_lane(canvas, track, y, lane_height(track));
		y += lane_height(track);
	}
	return MAX(y, name_end);
}

/* In the unit that suits an axis of that length. */
static struct short_text offset_text(int64_t ns, int64_t length, const char *plus)
{
	static const char *const units[] = { "µs", "ms", "s" };
	const int unit = (length >= NS_PER_MS) + (length >= NS_PER_S);
	struct short_text out;

	g_snprintf(out.text, sizeof(out.text), "%s%g %s",
		   ns < 0 ? "−"
		   : ns	  ? plus
			  : "",
		   (double) ABS(ns) / pow(1000, unit + 1), units[unit]);
	return out;
}

static int draw_axis(struct canvas *canvas, int y, int64_t origin, const char *plus)
{
	const struct period period = canvas->period;
	int64_t step = 1000;

	for (int i = 0; period_length(period) > step * AXIS_TICK_LIMIT; i++)
		step = i % 3 == 1 ? step * 5 / 2 : step * 2;
	for (int64_t offset = (period.from - origin) / step * step; origin + offset <= period.to;
	     offset += step) {
		const int x = canvas_x(canvas, origin + offset);

		g_string_append_printf(canvas->out, "<path class=\"axis\" d=\"M%d %dv5\"/>\n", x,
				       y + 2);
		draw_text(canvas, "small dim middle", x, y + 20,
			  offset_text(offset, period_length(period), plus).text, LINE_COLUMNS);
	}
	return y + 24;
}

static void draw_mark(struct canvas *canvas, int top, int bottom)
{
	const int x = canvas_x(canvas, canvas->timeline->fired);
	const int middle = CLAMP(x, PLOT_LEFT + 30, PLOT_RIGHT - 30);

	g_string_append_printf(canvas->out, "<path class=\"mark\" d=\"M%d %dV%d\"/>\n", x, top - 8,
			       bottom + 7);
	draw_rect(canvas, "flag", middle - 40, top - 26, 80, 19, 4);
	draw_text(canvas, "small name flagged middle", middle, top - 12, "alert fired",
		  LINE_COLUMNS);
}

/* A frame around the enlarged period in the upper plot, and a beam from it to the lower one. */
static void draw_lens(struct canvas *canvas, int top, int bottom, int detail_top)
{
	const int right = MAX(canvas_x(canvas, canvas->timeline->detail.to), PLOT_LEFT + 4);
	const int left = MIN(canvas_x(canvas, canvas->timeline->detail.from), right - 4);

	draw_rect(canvas, "lens", left, top - 3, right - left, bottom - top + 6, 1);
	g_string_append_printf(canvas->out,
			       "<path class=\"beam\" d=\"M%d %dv24L%d %dH%dL%d %dv-24z\"/>\n", left,
			       bottom + 3, PLOT_LEFT, detail_top, PLOT_RIGHT, right, bottom + 27);
}

static int draw_plots(struct canvas *canvas, int top)
{
	const struct timeline *timeline = canvas->timeline;
	const int64_t enlarged = period_length(timeline->detail);
	const int bottom = draw_tracks(canvas, top, true);
	const int y = draw_axis(canvas, bottom, timeline->fired, "+");
	const int detail_top = y + 38;

	draw_mark(canvas, top, bottom);
	if (!enlarged)
		return y;

	g_autofree char *caption =
		g_strdup_printf("%s, enlarged", offset_text(enlarged, enlarged, "").text);

	draw_lens(canvas, top, bottom, detail_top);
	draw_text(canvas, "dim end", PLOT_LEFT - 10, detail_top - 10, caption, LINE_COLUMNS);
	canvas->period = timeline->detail;
	return draw_axis(canvas, draw_tracks(canvas, detail_top, false), timeline->detail.from, "");
}

static int draw_note(struct canvas *canvas, int y, const char *note)
{
	draw_text(canvas, "small dim", MARGIN, y + 18, note, LINE_COLUMNS);
	return y + 18;
}

static int draw_legend(struct canvas *canvas, int y)
{
	int x = MARGIN;

	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const int width = 18 + text_columns(looks[role].legend) * (LETTER_WIDTH - 1) + 22;

		if (!(canvas->roles & 1U << role))
			continue;
		if (x + width > WIDTH) {
			x = MARGIN;
			y += 20;
		}
		draw_rect(canvas, looks[role].fill, x, y, 13, 13, 2);
		draw_text(canvas, "small", x + 18, y + 11, looks[role].legend, LINE_COLUMNS);
		x += width;
	}
	y += 15;
	if (canvas->mixed)
		y = draw_note(canvas, y,
			      "Where slices are too fine to see, a colour's height is its share of "
			      "the time.");
	return canvas->timeline->footnote ? draw_note(canvas, y, canvas->timeline->footnote) : y;
}

static void draw(GString *out, const struct timeline *timeline, int coarseness)
{
	g_autoptr(GString) body = g_string_new(NULL);
	g_autofree char *title = g_markup_escape_text(timeline->summary, -1);
	struct canvas canvas = { body, timeline, timeline->whole, .coarseness = coarseness };
	int y = draw_heading(&canvas, MARGIN);

	y = draw_plots(&canvas, y + 42);
	y = draw_legend(&canvas, y + 16) + MARGIN - 4;
	g_string_printf(out,
			"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
			"viewBox=\"0 0 %d %d\" role=\"img\">\n<title>%s</title>\n%s"
			"<rect class=\"card\" x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" "
			"rx=\"8\"/>\n%s</svg>\n",
			WIDTH, y, WIDTH, y, title, style, WIDTH - 1, y - 1, body->str);
}

void format_svg(GString *out, const struct timeline *timeline, size_t limit)
{
	int coarseness = 1;

	do
		draw(out, timeline, coarseness);
	while (out->len > limit && (coarseness *= 2) < PLOT_WIDTH);
}
