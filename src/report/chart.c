#include "src/report/chart.h"

#include <math.h>

#define HEIGHT 100
/* So that a little differs from nothing. */
#define LEAST_HEIGHT 3

enum column {
	STOLEN,
	BUSY,
	SEEN
};

static int64_t value_at(const json_t *series, size_t point, enum column column)
{
	return json_integer_value(json_array_get(json_array_get(series, point), column));
}

static int height_of(double part, double whole)
{
	return part > 0 && whole > 0
		       ? (int) CLAMP(round(HEIGHT * part / whole), LEAST_HEIGHT, HEIGHT)
		       : 0;
}

static void begin(GString *out, size_t width, const char *label)
{
	g_string_append_printf(out,
			       "<svg viewBox=\"0 0 %zu %d\" preserveAspectRatio=\"none\" "
			       "role=\"img\" aria-label=\"%s\">",
			       width, HEIGHT, label);
}

static void begin_outline(GString *out, const json_t *series, const char *label, const char *colour)
{
	begin(out, json_array_size(series), label);
	g_string_append_printf(out, "<path class=\"%s\" d=\"M0 %d", colour, HEIGHT);
}

static void add_step(GString *out, int height)
{
	g_string_append_printf(out, "V%dh1", HEIGHT - height);
}

static void end_outline(GString *out)
{
	g_string_append_printf(out, "V%dz\"/></svg>", HEIGHT);
}

void chart_stolen(GString *out, const json_t *series, int64_t peak, const char *colour)
{
	begin_outline(out, series, "Waiting over time", colour);
	for (size_t i = 0; i < json_array_size(series); i++)
		add_step(out, height_of((double) value_at(series, i, STOLEN), (double) peak));
	end_outline(out);
}

int64_t chart_peak(const json_t *list)
{
	int64_t peak = 0;

	for (size_t entry = 0; entry < json_array_size(list); entry++) {
		const json_t *series = json_object_get(json_array_get(list, entry), "series");

		for (size_t i = 0; i < json_array_size(series); i++)
			peak = MAX(peak, value_at(series, i, STOLEN));
	}
	return peak;
}

void chart_busy(GString *out, const json_t *series)
{
	begin_outline(out, series, "Busy share over time", "busy");
	for (size_t i = 0; i < json_array_size(series); i++)
		add_step(out, height_of((double) value_at(series, i, BUSY),
					(double) value_at(series, i, SEEN)));
	end_outline(out);
}

void chart_cpus(GString *out, const json_t *cpus)
{
	const json_t *cpu;
	int64_t highest = 0;
	size_t i;

	json_array_foreach (cpus, i, cpu)
		highest = MAX(highest, json_get_integer(cpu, "cpu", 0));
	begin(out, (size_t) highest + 1, "Busy share of each CPU");
	json_array_foreach (cpus, i, cpu) {
		const int number = (int) json_get_integer(cpu, "cpu", 0);
		const double busy = json_number_value(json_object_get(cpu, "busy_percent"));
		const int height = height_of(busy, 100);

		g_string_append_printf(out,
				       "<path class=\"busy\" d=\"M%d.1 %dv-%dh.8v%dz\"><title>CPU "
				       "%d: %.0f%% busy</title></path>",
				       number, HEIGHT, height, height, number, busy);
	}
	g_string_append(out, "</svg>");
}
