/* The list of containers and services, which a host with no guests has in place of its vCPUs. */
#include "src/top/views.h"
#include "src/top/widgets.h"

#include <inttypes.h>

#define HEADING "CONTAINER"
#define CULPRIT_WIDTH 26
#define CPU_WIDTH 7
#define NARROWEST_TREND 6

void view_containers(struct page *page, const struct view_input *input)
{
	const json_t *list = json_object_get(input->session, "containers");
	const int64_t left = json_get_integer(input->session, "container_count", 0) -
			     (int64_t) json_array_size(list);
	int name_width = (int) strlen(HEADING);

	for (size_t i = 0; i < json_array_size(list); i++) {
		g_autofree char *name = status_subject(json_array_get(list, i));

		name_width = MAX(name_width, MIN((int) strlen(name), page->width / 3));
	}

	const int room = page->width - name_width - CPU_WIDTH - STEAL_WIDTH - CULPRIT_WIDTH - 4;
	const int trend_width = room < NARROWEST_TREND ? 0 : MIN(room, TREND_LENGTH);

	page_row(page);
	page_cell(page, STYLE_BOLD, name_width, HEADING);
	page_cell(page, STYLE_BOLD, -CPU_WIDTH, "CPU");
	page_cell(page, STYLE_BOLD, -STEAL_WIDTH, "DELAY");
	if (trend_width)
		page_cell(page, STYLE_BOLD, -trend_width, "RECENT");
	page_text(page, STYLE_BOLD, "TOP CULPRIT");
	page->pinned = page->rows->len;
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *each = json_array_get(list, i);
		g_autofree char *name = status_subject(each);

		page_row(page);
		page_cell(page, STYLE_PLAIN, name_width, name);
		page_format(page, STYLE_PLAIN, "%*.1f%% ", CPU_WIDTH - 1,
			    json_number_value(json_object_get(each, "run_percent")));
		widget_steal(page, each);
		widget_trend(page, overview_trend(input->overview, input->session, each),
			     trend_width);
		widget_culprit(page, each);
	}
	if (left <= 0)
		return;
	page_row(page);
	page_format(page, STYLE_DIM, "%" PRId64 " more have less delay; --host shows more", left);
}
