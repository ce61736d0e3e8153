/* The views of a session's vCPUs and of its alerts. */
#include "src/top/views.h"
#include "src/top/widgets.h"

#include <inttypes.h>

#define CULPRIT_WIDTH 22
#define INTERRUPT_WIDTH 6
#define ALARMING_INTERRUPT_PERCENT 20
#define BLIND_ROW_LIMIT 2
#define ROOMY_HEIGHT 16 /* from which blank rows part the sections */

struct columns {
	int name, trend;
	bool ids, interrupts;
};

static void add_gap(struct page *page, const struct view_input *input)
{
	if (input->height >= ROOMY_HEIGHT && page->column > 0)
		page_row(page);
}

/* Stops once the page has that many rows, and says how many alerts that leaves. */
static void add_alerts(struct page *page, const json_t *session, guint row_limit, const char *hint)
{
	const json_t *alerts = json_object_get(session, "alerts");
	int64_t left = json_get_integer(session, "firing", 0);

	widget_problem(page, session);
	for (size_t i = 0; i < json_array_size(alerts) && page->rows->len < row_limit; i++, left--)
		widget_alert(page, session, json_array_get(alerts, i));
	if (left > 0) {
		page_row(page);
		page_format(page, STYLE_WARNING, "%" PRId64 " more firing; %s", left, hint);
	}
}

void view_alerts(struct page *page, const struct view_input *input)
{
	widget_health(page, input->session);
	add_gap(page, input);
	page->pinned = page->rows->len;
	add_alerts(page, input->session, G_MAXUINT, "'schedwatch query alerts' lists them");
	if (page->rows->len == page->pinned)
		page_line(page, STYLE_DIM, "No alert is firing.");
	widget_blind_spots(page, input->session, G_MAXINT);
}

static const char *guest_of(const json_t *vcpu)
{
	return json_get_text(vcpu, "vm", "?");
}

static struct columns choose_columns(const struct page *page, const json_t *vcpus)
{
	struct columns columns = { .name = 5, .ids = page->width >= NARROW_WIDTH };

	for (size_t i = 0; i < json_array_size(vcpus); i++)
		columns.name =
			MAX(columns.name, (int) MIN(strlen(guest_of(json_array_get(vcpus, i))),
						    (size_t) page->width / 4));

	columns.interrupts =
		json_is_number(json_object_get(json_array_get(vcpus, 0), "interrupt_percent"));

	const int used = columns.name + 1 + 5 + (columns.ids ? 13 : 0) + STEAL_WIDTH + 1 +
			 (columns.interrupts ? INTERRUPT_WIDTH + 1 : 0);

	columns.trend = MIN(TREND_LENGTH, page->width - used - CULPRIT_WIDTH - 1);
	if (columns.trend < 6)
		columns.trend = 0;
	return columns;
}

static void add_id(struct page *page, const json_t *vcpu, const char *key, int width)
{
	const int64_t id = json_get_integer(vcpu, key, ID_UNKNOWN);

	if (id == ID_UNKNOWN)
		page_cell(page, STYLE_DIM, -width, "?");
	else
		page_format(page, STYLE_PLAIN, "%*" PRId64 " ", width, id);
}

static void add_interrupts(struct page *page, const json_t *vcpu)
{
	const double percent = json_number_value(json_object_get(vcpu, "interrupt_percent"));

	page_format(page, percent > ALARMING_INTERRUPT_PERCENT ? STYLE_WARNING : STYLE_PLAIN,
		    "%*.1f%% ", INTERRUPT_WIDTH - 1, percent);
}

static void add_vcpu(struct page *page, const struct view_input *input, const json_t *vcpu,
		     struct columns columns)
{
	page_row(page);
	page_cell(page, STYLE_PLAIN, columns.name, guest_of(vcpu));
	add_id(page, vcpu, "vcpu", 4);
	if (columns.ids) {
		add_id(page, vcpu, "tid", 7);
		add_id(page, vcpu, "cpu", 4);
	}
	if (columns.interrupts)
		add_interrupts(page, vcpu);
	widget_steal(page, vcpu);
	widget_trend(page, overview_trend(input->overview, input->session, vcpu), columns.trend);
	widget_culprit(page, vcpu);
}

/* As many as fit on one row. */
static void add_guests(struct page *page, const json_t *guests)
{
	page_line(page, STYLE_BOLD, "MEAN STEAL");
	for (size_t i = 0; i < json_array_size(guests); i++) {
		const json_t *guest = json_array_get(guests, i);
		g_autofree char *text =
			g_strdup_printf("  %s %.1f%%", guest_of(guest), status_steal(guest));

		if (i > 0 && page->column + (int) strlen(text) > page->width)
			break;
		page_text(page, STYLE_PLAIN, text);
	}
}

static void add_heading(struct page *page, struct columns columns)
{
	page_row(page);
	page_cell(page, STYLE_BOLD, columns.name, "GUEST");
	page_format(page, STYLE_BOLD, "VCPU %s", columns.ids ? "    TID  CPU " : "");
	if (columns.interrupts)
		page_cell(page, STYLE_BOLD, -INTERRUPT_WIDTH, "IRQ");
	page_cell(page, STYLE_BOLD, -STEAL_WIDTH, "STEAL");
	if (columns.trend)
		page_cell(page, STYLE_BOLD, -columns.trend, "RECENT");
	page_text(page, STYLE_BOLD, "TOP CULPRIT");
}

/* These share their rows, so that blind spots take none from the alerts or the vCPUs. */
static void add_blind_spots_and_cpus(struct page *page, const struct view_input *input,
				     int row_limit)
{
	const guint before = page->rows->len;

	widget_blind_spots(page, input->session, MIN(BLIND_ROW_LIMIT, row_limit - 1));
	row_limit -= (int) (page->rows->len - before);
	add_gap(page, input);
	view_cpus_in_brief(page, input->session, row_limit);
}

/* vCPUs are not grouped by guest, or one large guest would hide the other victims. */
void view_guests(struct page *page, const struct view_input *input)
{
	const json_t *vcpus = json_object_get(input->session, "vcpus");
	const json_t *guests = json_object_get(input->session, "guests");
	const int64_t count = json_get_integer(input->session, "vcpu_count", 0);
	const struct columns columns = choose_columns(page, vcpus);

	widget_health(page, input->session);
	add_gap(page, input);
	add_alerts(page, input->session, page->rows->len + (guint) input->height / 6,
		   "a lists them");
	add_blind_spots_and_cpus(page, input, input->height * 3 / 10);
	add_gap(page, input);
	if (json_object_get(input->session, "containers")) {
		view_containers(page, input);
		return;
	}
	if (json_array_size(guests) && (int64_t) json_array_size(guests) < count &&
	    input->height >= ROOMY_HEIGHT)
		add_guests(page, guests);
	add_heading(page, columns);
	page->pinned = page->rows->len;
	for (size_t i = 0; i < json_array_size(vcpus); i++)
		add_vcpu(page, input, json_array_get(vcpus, i), columns);
	if (count && count == (int64_t) json_array_size(vcpus))
		return;
	page_row(page);
	if (count)
		page_format(page, STYLE_DIM, "%" PRId64 " more have less steal; --host shows more",
			    count - (int64_t) json_array_size(vcpus));
	else
		page_text(page, STYLE_DIM, "No vCPU has been seen.");
}
