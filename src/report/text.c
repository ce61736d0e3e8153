#include "src/report/text.h"

#include "providers/event.h"
#include "src/report/report.h"
#include "src/util/table.h"
#include "src/util/text.h"
#include "src/util/units.h"

/* A guest whose vCPUs waited for less of their time is not worth moving. */
#define NOTABLE_STEAL_PERCENT 1
/* A CPU or a host that is busier has no room to offer. */
#define ROOMY_PERCENT 60

char *report_range(const json_t *report)
{
	g_autoptr(GDateTime) from =
		g_date_time_new_from_unix_local(json_get_time(report, "from", 0) / NS_PER_S);
	g_autoptr(GDateTime) to =
		g_date_time_new_from_unix_local(json_get_time(report, "to", 0) / NS_PER_S);
	g_autofree char *start = g_date_time_format(from, "%F %R");
	g_autofree char *end = g_date_time_format(to, "%F %R %Z");

	return g_strconcat(start, " to ", end, NULL);
}

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

char *report_cpus(const json_t *cpus)
{
	GString *out = g_string_new(NULL);
	const json_t *cpu;
	size_t i;

	json_array_foreach (cpus, i, cpu)
		g_string_append_printf(out, "%s%.0f (%.0f%%)", i ? ", " : "", number(cpu, "cpu"),
				       number(cpu, "busy_percent"));
	return g_string_free(out, FALSE);
}

/* The first of the list that is on the guest's host, or NULL. */
static const json_t *beside(const json_t *guest, const json_t *list)
{
	const json_t *each;
	size_t i;

	json_array_foreach (list, i, each)
		if (json_equal(json_object_get(each, "host"), json_object_get(guest, "host")))
			return each;
	return NULL;
}

static const json_t *idlest_other_host(const json_t *hosts, const json_t *own)
{
	const json_t *idlest = NULL, *host;
	size_t i;

	json_array_foreach (hosts, i, host)
		if (host != own && number(host, "guests") > 0 &&
		    number(host, "busy_percent") <
			    (idlest ? number(idlest, "busy_percent") : ROOMY_PERCENT))
			idlest = host;
	return idlest;
}

static void add_room(GString *out, const json_t *hosts, const json_t *host)
{
	const json_t *cpu = json_array_get(json_object_get(host, "idlest_cpus"), 0);
	const json_t *other = idlest_other_host(hosts, host);

	if (cpu && number(cpu, "busy_percent") < ROOMY_PERCENT)
		g_string_append_printf(out,
				       " There is room on its CPU %.0f, which was %.0f%% busy.",
				       number(cpu, "cpu"), number(cpu, "busy_percent"));
	else if (cpu)
		g_string_append_printf(out, " Even its idlest CPU was %.0f%% busy.",
				       number(cpu, "busy_percent"));
	if (other)
		g_string_append_printf(out, " The idlest other host with guests is %s, at %.0f%%.",
				       json_get_text(other, "host", ""),
				       number(other, "busy_percent"));
}

char *report_advice(const json_t *report)
{
	const json_t *hosts = json_object_get(report, "hosts"),
		     *guests = json_object_get(report, "guests");
	g_autoptr(GString) out = g_string_new(NULL);
	const json_t *guest = NULL;

	for (size_t i = json_array_size(guests); i--;)
		if (number(json_array_get(guests, i), "steal_percent") >= NOTABLE_STEAL_PERCENT)
			guest = json_array_get(guests, i);
	if (!guest)
		return g_strdup(!json_array_size(hosts)
					? "The journal has nothing of that choice and range."
				: !json_array_size(guests) ? "No guest ran."
							   : "No guest waited for as much as 1% of "
							     "the time that it wanted a CPU.");

	const json_t *culprit = beside(guest, json_object_get(report, "culprits"));

	g_string_append_printf(out, "%s on %s lost %s, %.0f%% of the time that it wanted a CPU.",
			       json_get_text(guest, "vm", ""), json_get_text(guest, "host", ""),
			       units_duration(json_get_integer(guest, "steal_ns", 0)).text,
			       number(guest, "steal_percent"));
	/* What nobody took was lost to a quota or on the way out of idle, which no move mends. */
	if (!culprit || number(culprit, "held_ns") < number(guest, "steal_ns") / 20) {
		g_string_append(out, " No neighbour took much of that, so look at its quota.");
	} else {
		g_string_append_printf(
			out, " On that host the %s %s kept guests waiting longest, for %s.",
			json_get_text(culprit, "kind", ""), json_get_text(culprit, "name", ""),
			units_duration(json_get_integer(culprit, "held_ns", 0)).text);
		add_room(out, hosts, beside(guest, hosts));
	}
	return text_printable(out->str);
}

static void add_section(GString *out, const char *title, const json_t *list, size_t shown,
			const char *columns)
{
	g_autoptr(json_t) rows = json_array();

	if (!json_array_size(list))
		return;
	for (size_t i = 0; i < MIN(shown, json_array_size(list)); i++) {
		json_t *row = json_copy(json_array_get(list, i));
		g_autofree char *busiest = report_cpus(json_object_get(row, "busiest_cpus"));
		g_autofree char *idlest = report_cpus(json_object_get(row, "idlest_cpus"));

		json_put(row, "busiest_cpus", json_text(busiest));
		json_put(row, "idlest_cpus", json_text(idlest));
		json_array_append_new(rows, row);
	}
	table_append(g_string_append(g_string_append_c(out, '\n'), title), "  ", rows, columns);
	if (json_array_size(list) > shown)
		g_string_append_printf(out, "  and %zu more, which --format json lists\n",
				       json_array_size(list) - shown);
}

void report_as_text(GString *out, const json_t *report)
{
	g_autofree char *range = report_range(report);
	g_autofree char *advice = report_advice(report);

	g_string_append_printf(out, "From %s\n%s\n", range, advice);
	add_section(out, "Guests that lost the most\n", json_object_get(report, "guests"),
		    REPORT_WORST, "vm host steal_ns steal_percent alerts");
	add_section(out, "Neighbours that took it\n", json_object_get(report, "culprits"),
		    REPORT_WORST, "name kind host held_ns");
	add_section(out, "Hosts\n", json_object_get(report, "hosts"), REPORT_HOSTS,
		    "host watched_ns guests steal_ns alerts busy_percent busiest_cpus idlest_cpus");
}
