/* The picture: a heading, the whole period, a part of it enlarged, and a legend. */
#include "src/outputs/incident/formats.h"
#include "src/outputs/incident/svg_lane.h"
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
	".helper{fill:#2c8a4b}.softirq{fill:#f08a3c}.irq{fill:#8a4b20}.asleep{fill:#d5e0f0}\n"
	".axis,.hatch{fill:none;stroke:#9aa5b1}.flag{fill:#1f2328}.flagged{fill:#fff}\n"
	".mark,.lens,.threshold{fill:none;stroke:#1f2328}\n"
	".mark{stroke-width:2}.threshold{stroke-dasharray:2 3}\n"
	"@media(prefers-color-scheme:dark){text,.flag{fill:#e6edf3}.dim{fill:#9ba6b2}\n"
	".card{fill:#0d1117;stroke:#3d444d}.rest{fill:#1c232d}.queued{fill:#4d2930}\n"
	".asleep{fill:#263449}.beam{fill:#9ba6b2}.flagged{fill:#0d1117}.hatch{stroke:#59636e}\n"
	".mark,.lens,.threshold{stroke:#e6edf3}}\n"
	".light{fill:#fff}.dark{fill:#1f2328}\n"
	"</style>\n"
	"<defs><pattern id=\"hatch\" width=\"8\" height=\"8\" patternUnits=\"userSpaceOnUse\">"
	"<path class=\"hatch\" d=\"M-1 1l2-2M0 8l8-8M7 9l2-2\"/></pattern></defs>\n";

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

		canvas_text(canvas, "title", MARGIN + 14, y + 16, line, TITLE_COLUMNS);
		text = space ? space + 1 : end;
	}
	return y;
}

/* What the axis counts from. */
static int64_t axis_origin(const struct timeline *timeline)
{
	return timeline->fired ? timeline->fired : timeline->whole.from;
}

static int draw_heading(struct canvas *canvas, int top)
{
	const struct timeline *timeline = canvas->timeline;
	const struct short_text time = units_time(axis_origin(timeline));
	g_autofree char *facts =
		g_strdup_printf("%s  ·  %.10s %.10s UTC  ·  host %s  ·  session %s",
				timeline->rule ? timeline->rule : "range", time.text,
				time.text + 11, timeline->host, timeline->session);
	const int y = draw_title(canvas, top);

	canvas_text(canvas, "dim", MARGIN + 14, y + 14, facts, LINE_COLUMNS - 8);
	draw_rect(canvas,
		  timeline->critical ? "critical"
		  : timeline->fired  ? "warning"
				     : "other",
		  MARGIN, top, 4, y + 19 - top, 2);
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
			canvas_text(canvas, "name end", PLOT_LEFT - 10, y + 14, track->name,
				    NAME_COLUMNS);
			canvas_text(canvas, "small dim end", PLOT_LEFT - 10, y + 29, track->note,
				    NAME_COLUMNS + 4);
			name_end = y + 34;
		} else {
			y++;
		}
		canvas_lane(canvas, track, y, lane_height(track));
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
		canvas_text(canvas, "small dim middle", x, y + 20,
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
	canvas_text(canvas, "small name flagged middle", middle, top - 12, "alert fired",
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
	const int y = draw_axis(canvas, bottom, axis_origin(timeline), "+");
	const int detail_top = y + 38;

	if (timeline->fired)
		draw_mark(canvas, top, bottom);
	if (!enlarged)
		return y;

	g_autofree char *caption =
		g_strdup_printf("%s, enlarged", offset_text(enlarged, enlarged, "").text);

	draw_lens(canvas, top, bottom, detail_top);
	canvas_text(canvas, "dim end", PLOT_LEFT - 10, detail_top - 10, caption, LINE_COLUMNS);
	canvas->period = timeline->detail;
	return draw_axis(canvas, draw_tracks(canvas, detail_top, false), timeline->detail.from, "");
}

static int draw_note(struct canvas *canvas, int y, const char *note)
{
	canvas_text(canvas, "small dim", MARGIN, y + 18, note, LINE_COLUMNS);
	return y + 18;
}

static int draw_legend(struct canvas *canvas, int y)
{
	int x = MARGIN;

	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const int width =
			18 + text_columns(role_looks[role].legend) * (LETTER_WIDTH - 1) + 22;

		if (!(canvas->roles & 1U << role))
			continue;
		if (x + width > WIDTH) {
			x = MARGIN;
			y += 20;
		}
		draw_rect(canvas, role_looks[role].fill, x, y, 13, 13, 2);
		canvas_text(canvas, "small", x + 18, y + 11, role_looks[role].legend, LINE_COLUMNS);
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

	y = draw_plots(&canvas, y + (timeline->fired ? 42 : 20));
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
