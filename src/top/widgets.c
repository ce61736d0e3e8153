#include "src/top/widgets.h"

#include "live/system/clock.h"
#include "src/render/render.h"

#include <inttypes.h>

/* Colours follow the default rule's threshold, and the point where a guest loses most of a CPU. */
#define WARNING_PERCENT 10
#define CRITICAL_PERCENT 60

struct short_text count_text(const json_t *count)
{
	const char *prefix = "kMGTPE";
	double value = json_number_value(count) / 1000;
	struct short_text out = { "-" };

	while (value >= 999.5 && prefix[1]) {
		value /= 1000;
		prefix++;
	}
	if (json_number_value(count) >= 10000)
		g_snprintf(out.text, sizeof(out.text), "%.*f%c", value < 99.95, value, *prefix);
	else if (json_is_number(count))
		g_snprintf(out.text, sizeof(out.text), "%.0f", json_number_value(count));
	return out;
}

static enum style steal_style(double percent)
{
	if (percent > WARNING_PERCENT)
		return percent > CRITICAL_PERCENT ? STYLE_CRITICAL : STYLE_WARNING;
	return STYLE_CALM;
}

/* After a loss the figure is only a lower bound. */
void widget_steal(struct page *page, const json_t *subject)
{
	const double percent = status_steal(subject);
	const bool certain = json_is_true(json_object_get(subject, "certain"));
	g_autofree char *text = g_strdup_printf("%s%.1f%%", certain ? "" : ">", percent);

	if (certain || percent > 0)
		page_cell(page, steal_style(percent), -STEAL_WIDTH, text);
	else
		page_cell(page, STYLE_DIM, -STEAL_WIDTH, subject ? "?" : "-");
}

void widget_trend(struct page *page, const struct trend *trend, int width)
{
	const size_t shown = MIN(trend->count, (size_t) MAX(width, 0));

	if (width <= 0)
		return;
	page_pad(page, STYLE_PLAIN, page->column + width - (int) shown);
	for (size_t i = trend->count - shown; i < trend->count; i++) {
		const double percent = trend->percent[i];

		if (percent < 0)
			page_text(page, STYLE_DIM, " ");
		else
			page_bar(page, steal_style(percent), percent / 100);
	}
	page_text(page, STYLE_PLAIN, " ");
}

void widget_culprit(struct page *page, const json_t *subject)
{
	const json_t *culprit = json_object_get(subject, "culprit");
	const char *quota = json_get_text(subject, "throttled_by", NULL);
	const enum style style = status_steal(subject) > WARNING_PERCENT ? STYLE_BOLD : STYLE_DIM;
	g_autofree char *label = render_culprit_label(culprit, status_is_container(subject));

	if (quota)
		page_format(page, style, "the quota of %s", quota);
	else if (!strcmp(json_get_text(culprit, "kind", ""), "idle_cpu"))
		page_text(page, style, "nobody: the CPU idled");
	else if (json_is_object(culprit))
		page_text(page, style, label);
}

/* An alert with a `url` is about a source, and goes by the wall clock. */
void widget_alert(struct page *page, const json_t *scope, const json_t *alert)
{
	const char *severity = json_get_text(alert, "severity", "");
	const int64_t now =
		json_object_get(alert, "url") ? clock_wall_ns() : json_get_time(scope, "time", 0);

	page_row(page);
	page_format(page, strcmp(severity, "critical") ? STYLE_WARNING : STYLE_CRITICAL, "%s",
		    json_get_text(alert, "name", ""));
	page_format(page, STYLE_DIM, " (%s, %s) ", severity,
		    units_duration(MAX(0, now - json_get_time(alert, "since", 0))).text);
	page_wrap(page, STYLE_PLAIN, json_get_text(alert, "summary", ""));
}

void widget_health(struct page *page, const json_t *session)
{
	const int64_t lag = json_get_integer(session, "lag_ns", 0);
	const json_t *events = json_object_get(session, "lost_events");
	const json_t *packets = json_object_get(session, "lost_packets");

	page_row(page);
	if (status_is_stale(session))
		page_format(page, STYLE_CRITICAL, "no data for %s   ",
			    units_duration(json_get_integer(session, "silent_ns", 0)).text);
	else
		page_format(page, lag > NS_PER_S ? STYLE_WARNING : STYLE_PLAIN, "lag %s   ",
			    units_duration(lag).text);
	page_format(page, json_integer_value(events) ? STYLE_WARNING : STYLE_PLAIN, "lost %s",
		    count_text(events).text);
	if (json_integer_value(packets))
		page_format(page, STYLE_WARNING, " and %s packets", count_text(packets).text);
	page_format(page, STYLE_PLAIN, "   events %s   switches %s/s   alerts %s",
		    count_text(json_object_get(session, "events")).text,
		    count_text(json_object_get(session, "switch_rate")).text,
		    count_text(json_object_get(session, "firing")).text);
}

void widget_problem(struct page *page, const json_t *scope)
{
	const char *problem = json_get_text(scope, "problem", NULL);
	const json_t *alerts = json_object_get(scope, "alerts");

	if (!problem)
		return;
	for (size_t i = 0; i < json_array_size(alerts); i++)
		if (!strcmp(json_get_text(json_array_get(alerts, i), "rule", ""), "source_down"))
			return;
	page_row(page);
	page_wrap(page, STYLE_CRITICAL, problem);
}

void widget_blind_spots(struct page *page, const json_t *session, int row_limit)
{
	const json_t *spots = status_blind_spots(session);
	const guint end = page->rows->len + (guint) MAX(0, row_limit);
	size_t shown = 0;

	for (; shown < json_array_size(spots) && page->rows->len < end; shown++) {
		page_line(page, STYLE_WARNING, "BLIND: ");
		page_wrap(page, STYLE_WARNING,
			  json_get_text(json_array_get(spots, shown), "message", ""));
	}

	const size_t left = json_array_size(spots) - shown;

	if (!shown || (!left && page->rows->len <= end))
		return;

	g_autofree char *ending =
		left ? g_strdup_printf("... %zu more; press a", left) : g_strdup("... press a");

	page_cut(page, end, STYLE_WARNING, ending);
}
