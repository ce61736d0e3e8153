/* The view of each CPU's switch rate. */
#include "src/top/views.h"
#include "src/top/widgets.h"

#define RATE_WIDTH 13 /* of "cpu255 12.3k " */
#define MAP_LABEL_WIDTH 7
/* Bars are to the scale of the busiest CPU, or of this rate if that is more. */
#define QUIET_RATE 1000

struct rates {
	const json_t *list;
	size_t count;
	double scale;
};

static double rate_at(const struct rates *rates, size_t cpu)
{
	return json_number_value(json_array_get(rates->list, cpu));
}

static struct rates rates_of(const json_t *session)
{
	struct rates rates = { json_object_get(session, "switch_rates"), .scale = QUIET_RATE };

	rates.count = json_array_size(rates.list);
	for (size_t cpu = 0; cpu < rates.count; cpu++)
		rates.scale = MAX(rates.scale, rate_at(&rates, cpu));
	return rates;
}

static size_t rates_per_row(const struct page *page)
{
	return (size_t) MAX(1, (page->width + 1) / RATE_WIDTH);
}

static void add_rate(struct page *page, const struct rates *rates, size_t cpu)
{
	const int end = page->column + RATE_WIDTH;

	page_format(page, STYLE_DIM, "cpu%zu ", cpu);
	page_text(page, rate_at(rates, cpu) > rates->scale / 2 ? STYLE_BOLD : STYLE_PLAIN,
		  count_text(json_array_get(rates->list, cpu)).text);
	page_pad(page, STYLE_PLAIN, end);
}

static void add_every_rate(struct page *page, const struct rates *rates)
{
	for (size_t cpu = 0; cpu < rates->count; cpu++) {
		if (cpu % rates_per_row(page) == 0)
			page_row(page);
		add_rate(page, rates, cpu);
	}
}

static gint compare_rates(gconstpointer a, gconstpointer b, gpointer rates)
{
	const double left = rate_at(rates, *(const size_t *) a);
	const double right = rate_at(rates, *(const size_t *) b);

	return (left < right) - (left > right);
}

static void add_busiest(struct page *page, struct rates *rates)
{
	g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(size_t));

	for (size_t cpu = 0; cpu < rates->count; cpu++)
		g_array_append_val(order, cpu);
	g_array_sort_with_data(order, compare_rates, rates);
	page_row(page);
	for (size_t i = 0; i < MIN(rates->count, rates_per_row(page)); i++)
		add_rate(page, rates, g_array_index(order, size_t, i));
}

/* One bar for each CPU. */
static void add_map(struct page *page, const struct rates *rates, size_t per_row)
{
	for (size_t cpu = 0; cpu < rates->count; cpu++) {
		if (cpu % per_row == 0) {
			page_row(page);
			page_format(page, STYLE_DIM, "cpu%-4zu", cpu);
		}
		if (json_is_number(json_array_get(rates->list, cpu)))
			page_bar(page, STYLE_CALM, rate_at(rates, cpu) / rates->scale);
		else
			page_text(page, STYLE_DIM, "?");
	}
}

void view_cpus_in_brief(struct page *page, const json_t *session, int row_limit)
{
	struct rates rates = rates_of(session);
	const size_t rows = (size_t) MAX(0, row_limit - 1);
	const size_t bars_per_row = (size_t) MAX(0, page->width - MAP_LABEL_WIDTH) / 32 * 32;

	if (!rates.count || !rows)
		return;
	page_line(page, STYLE_BOLD, "SWITCHES A SECOND");
	if (rates.count <= rates_per_row(page) * MIN(rows, 3)) {
		add_every_rate(page, &rates);
		return;
	}
	page_format(page, STYLE_DIM, "  the busiest of %zu CPUs; c lists all", rates.count);
	add_busiest(page, &rates);
	if (rates.count <= bars_per_row * (rows - 1))
		add_map(page, &rates, bars_per_row);
}

void view_cpus(struct page *page, const struct view_input *input)
{
	const struct rates rates = rates_of(input->session);

	widget_health(page, input->session);
	widget_blind_spots(page, input->session, input->height / 4);
	page_line(page, STYLE_BOLD, "SWITCHES A SECOND");
	page->pinned = page->rows->len;
	add_every_rate(page, &rates);
}
