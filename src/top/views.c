#include "src/top/views.h"

#include "live/system/clock.h"
#include "src/util/units.h"

#include <inttypes.h>

#define CULPRIT_WIDTH 22
#define ROOMY_HEIGHT 16 /* from which blank rows part the sections */
#define RATE_WIDTH 13	/* of "cpu255 12.3k " */
#define MAP_LABEL_WIDTH 7
/* Bars are to the scale of the busiest CPU, or of this rate if that is more. */
#define QUIET_RATE 1000
#define FIGURES_WIDTH 37 /* of the columns from ALERTS to STEAL */
#define VICTIM_WIDTH 14
/* Colours follow the default rule's threshold, and the point where a guest loses most of a CPU. */
#define WARNING_PERCENT 10
#define CRITICAL_PERCENT 60
#define STEAL_WIDTH 7

struct rates {
	const json_t *list;
	size_t count;
	double scale;
};

struct columns {
	int name, trend;
	bool ids;
};

/* In at most five characters: 7253, 12.3k, 148k, 1.5M. A dash if it is not a number. */
static struct short_text count_text(const json_t *count)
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
static void add_steal(struct page *page, const json_t *vcpu)
{
	const double percent = status_steal(vcpu);
	const bool certain = json_is_true(json_object_get(vcpu, "certain"));
	g_autofree char *text = g_strdup_printf("%s%.1f%%", certain ? "" : ">", percent);

	if (certain || percent > 0)
		page_cell(page, steal_style(percent), -STEAL_WIDTH, text);
	else
		page_cell(page, STYLE_DIM, -STEAL_WIDTH, vcpu ? "?" : "-");
}

static void add_trend(struct page *page, const struct trend *trend, int width)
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

static void add_culprit(struct page *page, const json_t *vcpu)
{
	const json_t *culprit = json_object_get(vcpu, "culprit");
	const int64_t index = json_get_integer(culprit, "vcpu", ID_UNKNOWN);
	const char *guest = json_get_text(culprit, "vm", NULL);
	const enum style style = status_steal(vcpu) > WARNING_PERCENT ? STYLE_BOLD : STYLE_DIM;

	if (!json_is_object(culprit))
		return;
	if (!strcmp(json_get_text(culprit, "kind", ""), "idle_cpu"))
		page_text(page, style, "nobody: the CPU idled");
	else if (guest && index != ID_UNKNOWN)
		page_format(page, style, "%s vCPU %" PRId64, guest, index);
	else
		page_format(page, style, "%s (%" PRId64 ")",
			    json_get_text(culprit, "comm", "a thread"),
			    json_get_integer(culprit, "tid", 0));
}

/* An alert with a `url` is about a source, and goes by the wall clock. */
static void add_alert(struct page *page, const json_t *scope, const json_t *alert)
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

static void add_health(struct page *page, const json_t *session)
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

/* What is wrong with a session or a source, unless one of its alerts says so already. */
static void add_problem(struct page *page, const json_t *scope)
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

void view_source_troubles(struct page *page, const json_t *sources, guint row_limit)
{
	size_t left = 0;

	for (size_t i = 0; i < json_array_size(sources); i++) {
		const json_t *source = json_array_get(sources, i);
		const json_t *alert = json_array_get(json_object_get(source, "alerts"), 0);

		if (page->rows->len >= row_limit)
			left += alert || json_get_text(source, "problem", NULL);
		else if (alert)
			add_alert(page, source, alert);
		else
			add_problem(page, source);
	}
	if (!left)
		return;
	page_row(page);
	page_format(page, STYLE_CRITICAL, "%zu more down; 'schedwatch query status' lists them",
		    left);
}

static void add_host(struct page *page, const struct view_input *input, const json_t *session,
		     int name_width, int trend_width)
{
	g_autofree char *name = status_name(session);
	const json_t *firing = json_object_get(session, "firing");
	const json_t *lost = json_object_get(session, "lost_events");
	const json_t *worst = status_is_stale(session) ? NULL : status_worst(session);

	page_row(page);
	page_cell(page, session == input->session ? STYLE_BAR : STYLE_PLAIN, name_width, name);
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
	add_steal(page, worst);
	add_trend(page, overview_trend(input->overview, session, NULL), trend_width);
	if (status_steal(worst) > 0)
		page_text(page, STYLE_PLAIN, json_get_text(worst, "vm", "?"));
}

void view_hosts(struct page *page, const struct view_input *input)
{
	const GPtrArray *sessions = input->overview->sessions;
	int name_width = 12;

	for (guint i = 0; i < sessions->len; i++) {
		g_autofree char *name = status_name(sessions->pdata[i]);

		name_width = MAX(name_width, (int) MIN(strlen(name), (size_t) page->width * 2 / 5));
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

/* In at most that many rows, for the view of the guests. */
static void view_cpus_in_brief(struct page *page, const json_t *session, int row_limit)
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

	add_health(page, input->session);
	page_line(page, STYLE_BOLD, "SWITCHES A SECOND");
	page->pinned = page->rows->len;
	add_every_rate(page, &rates);
}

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

	add_problem(page, session);
	for (size_t i = 0; i < json_array_size(alerts) && page->rows->len < row_limit; i++, left--)
		add_alert(page, session, json_array_get(alerts, i));
	if (left > 0) {
		page_row(page);
		page_format(page, STYLE_WARNING, "%" PRId64 " more firing; %s", left, hint);
	}
}

void view_alerts(struct page *page, const struct view_input *input)
{
	add_health(page, input->session);
	add_gap(page, input);
	page->pinned = page->rows->len;
	add_alerts(page, input->session, G_MAXUINT, "'schedwatch query alerts' lists them");
	if (page->rows->len == page->pinned)
		page_line(page, STYLE_DIM, "No alert is firing.");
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

	const int used = columns.name + 1 + 5 + (columns.ids ? 13 : 0) + STEAL_WIDTH + 1;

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
	add_steal(page, vcpu);
	add_trend(page, overview_trend(input->overview, input->session, vcpu), columns.trend);
	add_culprit(page, vcpu);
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
	page_format(page, STYLE_BOLD, "VCPU %s%*s ", columns.ids ? "    TID  CPU " : "",
		    STEAL_WIDTH, "STEAL");
	if (columns.trend)
		page_cell(page, STYLE_BOLD, -columns.trend, "RECENT");
	page_text(page, STYLE_BOLD, "TOP CULPRIT");
}

/* vCPUs are not grouped by guest, or one large guest would hide the other victims. */
void view_guests(struct page *page, const struct view_input *input)
{
	const json_t *vcpus = json_object_get(input->session, "vcpus");
	const json_t *guests = json_object_get(input->session, "guests");
	const int64_t count = json_get_integer(input->session, "vcpu_count", 0);
	const struct columns columns = choose_columns(page, vcpus);

	add_health(page, input->session);
	add_gap(page, input);
	add_alerts(page, input->session, page->rows->len + (guint) input->height / 6,
		   "a lists them");
	add_gap(page, input);
	view_cpus_in_brief(page, input->session, input->height * 3 / 10);
	add_gap(page, input);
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
