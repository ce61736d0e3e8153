#include "src/report/page.h"

#include "providers/event.h"
#include "src/report/chart.h"
#include "src/report/report.h"
#include "src/report/text.h"
#include "src/util/table.h"
#include "src/util/text.h"
#include "src/util/units.h"

#define AXIS_MARKS 3

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\"\n"
	" content=\"default-src 'none';style-src 'unsafe-inline'\">\n"
	"<title>schedwatch report</title><style>\n"
	":root{color-scheme:light dark;--paper:#fff;--ink:#1f2328;--dim:#59636e;--well:#eef1f4}\n"
	"@media(prefers-color-scheme:dark){\n"
	":root{--paper:#0d1117;--ink:#e6edf3;--dim:#9ba6b2;--well:#1c232d}}\n"
	"body{font:14px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);\n"
	"max-width:1120px;margin:24px auto;padding:0 20px}\n"
	"h1{font-size:22px;margin:0}h2{font-size:17px;margin:28px 0 0}p{margin:2px 0 8px}\n"
	".advice{font-size:16px;border-left:4px solid #2f6fdb;padding:2px 12px;margin:16px 0}\n"
	"small,th,.dim{color:var(--dim);font-size:12px;font-weight:400}\n"
	"small{display:block;white-space:nowrap}\n"
	"section{overflow-x:auto}table{width:100%;border-collapse:collapse}\n"
	"td,th{padding:4px 14px 4px 0;text-align:left;vertical-align:top}\n"
	"th{vertical-align:bottom}tr>:last-child{padding-right:0}\n"
	".name{max-width:16em;overflow-wrap:break-word}\n"
	"td.name:first-child{font-weight:600;min-width:9em}\n"
	".number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
	".wide{width:56%}.narrow{width:22%}\n"
	".axis{display:flex;justify-content:space-between;gap:8px;white-space:nowrap}\n"
	"svg{display:block;width:100%;min-width:140px;height:26px;background:var(--well)}\n"
	".lost{fill:#e5484d}.taken{fill:#e59f13}.busy{fill:#3d7be0}\n"
	"</style></head><body>\n<h1>schedwatch report</h1>\n";

/* All text that is not a constant passes through here. */
static void add_element(GString *out, const char *tag, const char *style, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *escaped = g_markup_escape_text(printable, -1);

	g_string_append_printf(out, "<%s class=\"%s\">%s</%s>", tag, style, escaped, tag);
}

static bool is_name(const char *key)
{
	return !strcmp(key, "vm") || !strcmp(key, "host") || !strcmp(key, "name") ||
	       !strcmp(key, "kind");
}

static void add_cell(GString *out, const json_t *row, const char *key)
{
	const json_t *value = json_object_get(row, key);
	const bool is_percent = json_is_number(value) && g_str_has_suffix(key, "_percent");
	g_autofree char *cell = table_cell(key, value);
	g_autofree char *text = g_strconcat(cell, is_percent ? "%" : "", NULL);

	add_element(out, "td", is_name(key) ? "name" : "number", text);
}

static int64_t step_of(const json_t *report, bool of_hosts)
{
	return json_get_integer(report, of_hosts ? "host_step_ns" : "step_ns", 1);
}

/* The charts' own times, which may begin before the report does. */
static void add_axis(GString *out, const json_t *report, const char *title, bool of_hosts)
{
	const int marks = of_hosts ? 2 : AXIS_MARKS;
	const int64_t step = step_of(report, of_hosts);
	const int64_t from = json_get_time(report, "from", 0) / step * step;
	const int64_t to = (json_get_time(report, "to", 0) + step - 1) / step * step;

	g_string_append_printf(out, "<th class=\"%s\">%s<div class=\"axis\">",
			       of_hosts ? "narrow" : "wide", title);
	for (int i = 0; i < marks; i++) {
		g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(
			(from + (to - from) / (marks - 1) * i) / NS_PER_S);
		g_autofree char *label = g_date_time_format(
			time, to - from > DAY_S * NS_PER_S ? "%a %-d %b %R" : "%T");

		add_element(out, "span", "dim", label);
	}
	g_string_append(out, "</div></th>");
}

struct section {
	const char *list, *title, *note;
	size_t shown;
	const char *colour;
	struct {
		const char *key, *heading;
	} columns[7]; /* up to one with no key */
};

/* clang-format off */
static const struct section sections[] = {
	{ "guests", "Guests that lost the most",
	  "Steal is the time that a guest's vCPUs were ready to run, and had no CPU.",
	  REPORT_WORST, "lost",
	  { { "vm", "Guest" }, { "host", "Host" }, { "steal_ns", "Steal" },
	    { "steal_percent", "Share" }, { "alerts", "Alerts" } } },
	{ "culprits", "Neighbours that took it",
	  "Each held a CPU while a vCPU waited for it; with two waiting, that counts twice.",
	  REPORT_WORST, "taken",
	  { { "name", "Name" }, { "kind", "Kind" }, { "host", "Host" }, { "held_ns", "Held" } } },
	{ "hosts", "Hosts",
	  "Busy is drawn from 0 to 100%, and is empty where the host was not watched.",
	  REPORT_HOSTS, "lost",
	  { { "host", "Host" }, { "watched_ns", "Watched" }, { "guests", "Guests" },
	    { "steal_ns", "Steal" }, { "busy_percent", "Busy" } } },
};
/* clang-format on */

static void add_host_charts(GString *out, const json_t *host)
{
	g_autofree char *busiest = report_cpus(json_object_get(host, "busiest_cpus"));
	g_autofree char *idlest = report_cpus(json_object_get(host, "idlest_cpus"));

	chart_busy(g_string_append(out, "<td>"), json_object_get(host, "series"));
	chart_cpus(g_string_append(out, "</td><td>"), json_object_get(host, "cpus"));
	g_string_append_printf(out, "<small>Busiest: %s</small><small>Idlest: %s</small></td>",
			       busiest, idlest);
}

static void add_headings(GString *out, const json_t *report, const struct section *section,
			 bool of_hosts)
{
	g_string_append(out, "<table><tr>");
	for (size_t i = 0; section->columns[i].key; i++)
		add_element(out, "th", is_name(section->columns[i].key) ? "" : "number",
			    section->columns[i].heading);
	if (of_hosts) {
		add_axis(out, report, "Steal over time", true);
		add_axis(out, report, "Busy over time", true);
		g_string_append(out, "<th>Busy by CPU</th>");
	} else {
		add_axis(out, report, "Over time", false);
	}
	g_string_append(out, "</tr>\n");
}

static void add_section(GString *out, const json_t *report, const struct section *section)
{
	const json_t *list = json_object_get(report, section->list);
	const size_t count = json_array_size(list);
	const bool of_hosts = json_object_get(json_array_get(list, 0), "cpus");
	const int64_t peak = chart_peak(list);

	if (!count)
		return;
	g_string_append_printf(
		out, "<section><h2>%s</h2><p class=\"dim\">%s The tallest bar is %s in %s.</p>\n",
		section->title, section->note, units_duration(peak).text,
		units_duration(step_of(report, of_hosts)).text);
	add_headings(out, report, section, of_hosts);
	for (size_t line = 0; line < MIN(count, section->shown); line++) {
		const json_t *row = json_array_get(list, line);

		g_string_append(out, "<tr>");
		for (size_t i = 0; section->columns[i].key; i++)
			add_cell(out, row, section->columns[i].key);
		chart_stolen(g_string_append(out, "<td>"), json_object_get(row, "series"), peak,
			     section->colour);
		g_string_append(out, "</td>");
		if (of_hosts)
			add_host_charts(out, row);
		g_string_append(out, "</tr>\n");
	}
	g_string_append(out, "</table>");
	if (count > section->shown)
		g_string_append_printf(
			out, "<p class=\"dim\">And %zu more, which --format json lists.</p>",
			count - section->shown);
	g_string_append(out, "</section>\n");
}

void report_as_page(GString *out, const json_t *report)
{
	g_autofree char *range = report_range(report);
	g_autofree char *advice = report_advice(report);

	add_element(g_string_append(out, head), "p", "dim", range);
	add_element(out, "p", "advice", advice);
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		add_section(out, report, &sections[i]);
	g_string_append(out, "</body></html>\n");
}
