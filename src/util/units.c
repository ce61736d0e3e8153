#include "src/util/units.h"

#include "providers/event.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

static const struct {
	const char *what;
	double most;
} units[] = {
	[UNIT_DURATION] = { "a duration, such as 250ms, 1.5s or 10min", 1e18 },
	[UNIT_PERCENT] = { "a percentage from 0% to 100%, such as 10%", 100 },
	[UNIT_RATE] = { "a rate, such as 1000/s", 1e12 },
	[UNIT_FACTOR] = { "a factor, such as 4x", 1e9 },
	[UNIT_BYTES] = { "a size, such as 64MiB", 1e18 },
	[UNIT_COUNT] = { "a whole number, such as 100", 1e15 },
};

static const struct {
	enum unit unit;
	const char *spellings; /* each between bars */
	double scale;
} suffixes[] = {
	{ UNIT_DURATION, "|ns|", 1 },
	{ UNIT_DURATION, "|us|µs|μs|", 1e3 },
	{ UNIT_DURATION, "|ms|msec|", 1e6 },
	{ UNIT_DURATION, "|s|sec|secs|second|seconds|", 1e9 },
	{ UNIT_DURATION, "|m|min|mins|minute|minutes|", 60e9 },
	{ UNIT_DURATION, "|h|hour|hours|", 3600e9 },
	{ UNIT_DURATION, "|d|day|days|", 86400e9 },
	{ UNIT_PERCENT, "|%|percent|", 1 },
	{ UNIT_RATE, "|/s|/sec|", 1 },
	{ UNIT_RATE, "|k/s|", 1e3 },
	{ UNIT_FACTOR, "||x|×|", 1 },
	{ UNIT_BYTES, "|b|", 1 },
	{ UNIT_BYTES, "|k|kib|", 0x1p10 },
	{ UNIT_BYTES, "|m|mib|", 0x1p20 },
	{ UNIT_BYTES, "|g|gib|", 0x1p30 },
	{ UNIT_BYTES, "|kb|", 1e3 },
	{ UNIT_BYTES, "|mb|", 1e6 },
	{ UNIT_BYTES, "|gb|", 1e9 },
	{ UNIT_COUNT, "||", 1 },
};

/* Returns 0 if the unit has no such suffix. */
static double scale_of(enum unit unit, const char *suffix)
{
	g_autoptr(GString) key = g_string_new("|");

	for (; *suffix; suffix++) {
		if (*suffix == '|')
			return 0;
		if (!g_ascii_isspace(*suffix))
			g_string_append_c(key, g_ascii_tolower(*suffix));
	}
	g_string_append_c(key, '|');
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (suffixes[i].unit == unit && strstr(suffixes[i].spellings, key->str))
			return suffixes[i].scale;
	return 0;
}

bool units_parse(const char *text, enum unit unit, double *value, struct failure *failure)
{
	const size_t length = strspn(text, unit == UNIT_COUNT ? DIGITS : DIGITS ".");
	g_autofree char *digits = g_strndup(text, length);
	char *end;
	const double number = g_ascii_strtod(digits, &end);
	const double scale = number == 0 && !text[length] ? 1 : scale_of(unit, text + length);

	if (length == 0 || *end || scale == 0 || number * scale > units[unit].most)
		return failure_set(failure, "'%s' is not %s", text, units[unit].what);
	*value = number * scale;
	if (unit == UNIT_DURATION)
		*value = (double) (int64_t) (*value + 0.5);
	return true;
}

bool units_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
			 struct failure *failure)
{
	return g_ascii_string_to_signed(text, 10, least, most, value, NULL) ||
	       failure_set(failure, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text,
			   least, most);
}

bool units_parse_switch(const char *text, bool *value, struct failure *failure)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (!g_ascii_strcasecmp(text, words[i])) {
			*value = i % 2;
			return true;
		}
	}
	return failure_set(failure, "'%s' is neither yes nor no", text);
}

/* Removes ".DIGITS" from `text` and returns it in ns: a double would round it. */
static int64_t cut_fraction(char *text)
{
	char *point = strchr(text, '.');
	int64_t ns = 0, weight = NS_PER_S;

	if (!point)
		return 0;

	const char *rest = point + 1;

	for (; g_ascii_isdigit(*rest); rest++) {
		weight /= 10;
		ns += (*rest - '0') * weight;
	}
	memmove(point, rest, strlen(rest) + 1);
	return ns;
}

bool units_parse_time(const char *text, int64_t newest, int64_t *time, struct failure *failure)
{
	g_autofree char *whole = g_ascii_strup(text, -1);
	const int64_t fraction = cut_fraction(whole);
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, NULL);
	int64_t seconds = date ? g_date_time_to_unix(date) : -1;
	double ago = 0;

	if (!strcmp(text, "now") ||
	    (*text == '-' && units_parse(text + 1, UNIT_DURATION, &ago, failure))) {
		*time = newest - (int64_t) ago;
		return true;
	}
	if (!date)
		g_ascii_string_to_signed(whole, 10, 0, INT64_MAX, &seconds, NULL);
	if (seconds < 0 || seconds >= TIME_LIMIT / NS_PER_S)
		return failure_set(failure,
				   "'%s' is not a time; write 2026-12-25T11:42:02.5Z, "
				   "1798198922.5 or -5s",
				   text);
	*time = seconds * NS_PER_S + fraction;
	return true;
}

struct short_text units_duration(int64_t ns)
{
	const double value = (double) ns;
	struct short_text out;

	if (ns == 0)
		g_strlcpy(out.text, "0 ms", sizeof(out.text));
	else if (ns < NS_PER_MS)
		snprintf(out.text, sizeof(out.text), "%.3f ms", value / 1e6);
	else if (ns < 10 * NS_PER_MS)
		snprintf(out.text, sizeof(out.text), "%.1f ms", value / 1e6);
	else if (ns < NS_PER_S)
		snprintf(out.text, sizeof(out.text), "%.0f ms", value / 1e6);
	else if (ns < 600 * NS_PER_S)
		snprintf(out.text, sizeof(out.text), "%.1f s", value / 1e9);
	else if (ns < 7200 * NS_PER_S)
		snprintf(out.text, sizeof(out.text), "%.0f min", value / 60e9);
	else
		snprintf(out.text, sizeof(out.text), "%.1f h", value / 3600e9);
	return out;
}

struct short_text units_time(int64_t time)
{
	const time_t seconds = (time_t) (MAX(time, 0) / NS_PER_S);
	struct short_text out;
	struct tm parts;
	const size_t length =
		strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(out.text + length, sizeof(out.text) - length, ".%09dZ",
		 (int) (MAX(time, 0) % NS_PER_S));
	return out;
}
