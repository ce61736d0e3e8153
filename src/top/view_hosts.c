/* The view of every session, and what is wrong with the sources. */
#include "src/top/views.h"
#include "src/top/widgets.h"

#define FIGURES_WIDTH 37 /* of the columns from ALERTS to STEAL */
#define VICTIM_WIDTH 14
#define BLIND_MARK "blind "

void view_source_troubles(struct page *page, const json_t *sources, guint row_limit)
{
	size_t left = 0;

	for (size_t i = 0; i < json_array_size(sources); i++) {
		const json_t *source = json_array_get(sources, i);
		const json_t *alert = json_array_get(json_object_get(source, "alerts"), 0);

		if (page->rows->len >= row_limit)
			left += alert || json_get_text(source, "problem", NULL);
		else if (alert)
			widget_alert(page, source, alert);
		else
			widget_problem(page, source);
	}
	if (!left)
		return;
	page_row(page);
	page_format(page, STYLE_CRITICAL, "%zu more down; 'schedwatch query status' lists them",
		    left);
}

/* The mark is in the column of names, which even a narrow terminal shows. */
static int mark_width(const json_t *session)
{
	return json_array_size(status_blind_spots(session)) ? (int) strlen(BLIND_MARK) : 0;
}

static void add_host(struct page *page, const struct view_input *input, const json_t *session,
		     int name_width, int trend_width)
{
	g_autofree char *name = status_name(session);
	const json_t *firing = json_object_get(session, "firing");
	const json_t *lost = json_object_get(session, "lost_events");
	const json_t *worst = status_is_stale(session) ? NULL : status_worst(session);
	g_autofree char *victim = status_subject(worst);

	page_row(page);
	page_cell(page, session == input->session ? STYLE_BAR : STYLE_PLAIN,
		  name_width - mark_width(session), name);
	if (mark_width(session))
		page_text(page, STYLE_WARNING, BLIND_MARK);
	page_cell(page, json_integer_value(firing) ? STYLE_CRITICAL : STYLE_DIM, -6,
		  count_text(firing).text);
	if (status_is_stale(session))
		page_cell(page, STYLE_CRITICAL, -8, "no data");
	else
		page_cell(page, STYLE_PLAIN, -8,
			  units_duration(json_get_integer(session, "lag_ns", 0)).text);
	if (page->width >= NARROW_WIDTH) {
		page_cell(page, json_integer_value(lost) ? STYLE_WARNING : STYLE_DIM, -5,
			  count_text(lost).text);
		page_cell(page, STYLE_PLAIN, -6,
			  count_text(json_object_get(session, "switch_rate")).text);
	}
	widget_steal(page, worst);
	widget_trend(page, overview_trend(input->overview, session, NULL), trend_width);
	if (status_steal(worst) > 0)
		page_text(page, STYLE_PLAIN, victim);
}

void view_hosts(struct page *page, const struct view_input *input)
{
	const GPtrArray *sessions = input->overview->sessions;
	int name_width = 12;

	for (guint i = 0; i < sessions->len; i++) {
		g_autofree char *name = status_name(sessions->pdata[i]);
		const int wanted = (int) strlen(name) + mark_width(sessions->pdata[i]);

		name_width = MAX(name_width, MIN(wanted, page->width * 2 / 5));
	}

	const int trend_width =
		MIN(TREND_LENGTH, page->width - name_width - FIGURES_WIDTH - VICTIM_WIDTH);

	page_row(page);
	page_cell(page, STYLE_BOLD, name_width, "HOST/SESSION");
	page_format(page, STYLE_BOLD, "ALERTS %8s %s%*s ", "LAG",
		    page->width >= NARROW_WIDTH ? " LOST   SW/S " : "", STEAL_WIDTH, "STEAL");
	if (trend_width > 0)
		page_cell(page, STYLE_BOLD, -trend_width, "RECENT");
	page_text(page, STYLE_BOLD, "WORST GUEST");
	page->pinned = page->rows->len;
	for (guint i = 0; i < sessions->len; i++)
		add_host(page, input, sessions->pdata[i], name_width, trend_width);
}
