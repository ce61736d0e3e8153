#include "src/util/times.h"

#include "providers/event.h"
#include "src/util/units.h"

#include <glib.h>
#include <stdlib.h>

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

#define HUMAN_TIME                                                                               \
	"^(?:(?<year>\\d{4})[-/](?<month>\\d\\d?)[-/](?<day>\\d\\d?)|(?<word>today|yesterday))?" \
	"(?:(?:^|T|,? +)(?<hour>\\d\\d?)(?=:| *[ap]m)(?::(?<minute>\\d\\d)"                      \
	"(?::(?<second>\\d\\d)(?:[.,](?<fraction>\\d+))?)?)? *(?<half>[ap]m)?)?"                 \
	" *(?<zone>Z|UTC|GMT|(?:UTC|GMT)?(?<offset>[-+]\\d\\d(?::?\\d\\d)?))?$"

/* NULL if it is no such time. */
static GMatchInfo *match_human(const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(HUMAN_TIME, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) && g_ascii_isalnum(*text) &&
			       strpbrk(text, "0123456789yY")
		       ? g_steal_pointer(&match)
		       : NULL;
}

/* For g_free(); NULL if that part is not there. */
static char *part(const GMatchInfo *match, const char *name)
{
	g_autofree char *text = g_match_info_fetch_named(match, name);

	return text && *text ? g_ascii_strdown(text, -1) : NULL;
}

/* -1 if it is not there. */
static int number(const GMatchInfo *match, const char *name)
{
	g_autofree char *digits = part(match, name);

	return digits ? (int) strtol(digits, NULL, 10) : -1;
}

static GTimeZone *zone_of(const GMatchInfo *match)
{
	g_autofree char *zone = part(match, "zone");
	g_autofree char *offset = part(match, "offset");

	return offset ? g_time_zone_new_identifier(offset)
	       : zone ? g_time_zone_new_utc()
		      : g_time_zone_new_local();
}

/* The reading of a clock, as seconds since the epoch would be in UTC; or -1. */
static int64_t read_clock(const GMatchInfo *match, GTimeZone *zone, struct time_base base)
{
	g_autofree char *word = part(match, "word");
	g_autofree char *half = part(match, "half");
	const int typed_hour = MAX(0, number(match, "hour"));
	const int hour = half ? typed_hour % 12 + (*half == 'p' ? 12 : 0) : typed_hour;
	const bool dated = number(match, "year") >= 0;
	g_autoptr(GDateTime) time = g_date_time_new_utc(
		dated ? number(match, "year") : 1970, dated ? number(match, "month") : 1,
		dated ? number(match, "day") : 1, hour, MAX(0, number(match, "minute")),
		MAX(0, number(match, "second")));
	const int64_t day = DAY_NS / NS_PER_S, anchor = (word ? base.now : base.newest) / NS_PER_S;
	const int64_t local =
		anchor + g_time_zone_get_offset(zone, g_time_zone_find_interval(
							      zone, G_TIME_TYPE_UNIVERSAL, anchor));

	if (!time || (half && typed_hour > 12))
		return -1;
	if (dated)
		return g_date_time_to_unix(time);

	const int64_t today = local / day * day + g_date_time_to_unix(time);

	return MAX(0, today - ((word ? *word == 'y' : today > local) ? day : 0));
}

static bool parse_human(const char *text, const GMatchInfo *match, struct time_base base,
			struct typed_time *typed, struct failure *failure)
{
	g_autoptr(GTimeZone) zone = zone_of(match);
	g_autofree char *fraction = part(match, "fraction");
	g_autofree char *nanoseconds = g_strdup_printf("%.9s000000000", fraction ? fraction : "");
	const int64_t reading = zone ? read_clock(match, zone, base) : -1;

	if (reading < 0 || reading >= TIME_LIMIT / NS_PER_S)
		return failure_set(failure, "there is no time '%s'; check its numbers", text);

	const gint standard = g_time_zone_find_interval(zone, G_TIME_TYPE_STANDARD, reading);

	if (standard < 0 ||
	    standard != g_time_zone_find_interval(zone, G_TIME_TYPE_DAYLIGHT, reading))
		return failure_set(failure,
				   "the clocks changed around '%s', which so comes twice or never; "
				   "add its zone, such as +01:00 or UTC",
				   text);
	nanoseconds[9] = 0;
	*typed = (struct typed_time){
		.time = (reading - g_time_zone_get_offset(zone, standard)) * NS_PER_S +
			strtol(nanoseconds, NULL, 10),
		.precision = fraction			    ? 0
			     : number(match, "second") >= 0 ? NS_PER_S
			     : number(match, "minute") >= 0 ? MINUTE_NS
			     : number(match, "hour") >= 0   ? HOUR_NS
							    : DAY_NS,
		.is_floating = number(match, "year") < 0,
	};
	return true;
}

bool time_parse(const char *text, struct time_base base, struct typed_time *typed,
		struct failure *failure)
{
	g_autofree char *plain = g_strstrip(g_strdup(text));
	const bool is_ago = g_str_has_suffix(plain, " ago");
	g_autofree char *exact =
		is_ago ? g_strdup_printf("-%.*s", (int) strlen(plain) - 4, plain) : g_strdup(plain);
	const bool is_relative = *exact == '-' || !strcmp(exact, "now");

	*typed = (struct typed_time){ .is_exact = !is_relative, .is_floating = is_relative };
	if (units_parse_time(exact, base.now, &typed->time, failure))
		return true;

	g_autoptr(GMatchInfo) match = match_human(plain);

	return match ? parse_human(plain, match, base, typed, failure)
		     : failure_set(failure,
				   "'%s' is not a time; write 03:10, 2026-12-25 12:20, "
				   "2026-12-25T11:42:02.5Z, 1798198922.5 or -5s",
				   text);
}

bool time_parse_range(const char *from, const char *to, struct time_base base,
		      struct typed_time ends[2], struct failure *failure)
{
	if (from && !time_parse(from, base, &ends[0], failure))
		return failure_set(failure, "--from: %s", failure->message);
	base.newest = from ? ends[0].time + DAY_NS - NS_PER_S : base.newest + HOUR_NS;
	if (to && !time_parse(to, base, &ends[1], failure))
		return failure_set(failure, "--to: %s", failure->message);
	return true;
}

char *time_with_zone(const char *text)
{
	g_autofree char *plain = g_strstrip(g_strdup(text));
	g_autoptr(GMatchInfo) match = match_human(plain);
	g_autofree char *zone = match ? part(match, "zone") : NULL;
	const int64_t now = g_get_real_time() * 1000;
	struct typed_time typed;
	struct failure failure;

	if (!match || zone || !time_parse(plain, (struct time_base){ now, now }, &typed, &failure))
		return g_strdup(text);

	g_autoptr(GDateTime) local = g_date_time_new_from_unix_local(typed.time / NS_PER_S);
	g_autofree char *offset = g_date_time_format(local, "%:z");

	return g_strconcat(plain, " ", offset, NULL);
}
