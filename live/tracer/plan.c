#include "live/tracer/plan.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define DEFAULT_DISK_LIMIT (1024 * MIB)
#define SMALLEST_SUBBUFFER (64 * KIB) /* no architecture has larger pages */
#define LARGEST_SUBBUFFER (128 * KIB)
#define FILE_COUNT 4 /* a live viewer needs at least two */

/* What each stream may take when a kernel session starts: the larger of the two. */
#define STREAM_ALLOWANCE_US 1500
#define STREAM_ALLOWANCE_ROUND_TRIPS 8

static event_set kinds_in_domain(event_set event_kinds, bool user_space)
{
	return event_kinds & event_kinds_in(user_space ? DOMAIN_USER : DOMAIN_KERNEL);
}

bool plan_has_domain(event_set event_kinds, bool user_space)
{
	return kinds_in_domain(event_kinds, user_space) != 0;
}

unsigned int plan_domain_count(event_set event_kinds)
{
	return (unsigned int) (plan_has_domain(event_kinds, false) +
			       plan_has_domain(event_kinds, true));
}

const char **plan_events(event_set event_kinds, const struct call_events *calls, bool user_space)
{
	const char **names = g_new0(const char *, EVENT_KIND_COUNT *EVENT_TRACEPOINT_LIMIT + 3);
	event_set kinds = kinds_in_domain(event_kinds, user_space);
	size_t count = 0;

	if (kinds & EVENT_BIT(EVENT_WAKEUP))
		kinds &= ~EVENT_BIT(EVENT_WAKING);
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
		for (size_t i = 0; i < EVENT_TRACEPOINT_LIMIT; i++)
			if (kinds & EVENT_BIT(kind) && event_traits[kind].tracepoints[i])
				names[count++] = event_traits[kind].tracepoints[i];
	if (calls && calls->entry[0] && kinds & EVENT_BIT(EVENT_CALL_ENTRY))
		names[count++] = calls->entry;
	if (calls && calls->exit[0] && kinds & EVENT_BIT(EVENT_CALL_EXIT))
		names[count] = calls->exit;
	return names;
}

char *plan_event_list(event_set event_kinds, bool user_space)
{
	g_autofree const char **names = plan_events(event_kinds, NULL, user_space);

	return g_strjoinv(",", (char **) names);
}

event_set plan_fit_kernel(event_set wanted_kinds, const char *const *tracepoints)
{
	event_set offered = 0;

	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const char *const *names = event_traits[kind].tracepoints;

		for (size_t i = 0; i < EVENT_TRACEPOINT_LIMIT && names[i]; i++)
			offered |= g_strv_contains(tracepoints, names[i]) ? EVENT_BIT(kind) : 0;
	}
	if (wanted_kinds & ~offered & EVENT_BIT(EVENT_WAKEUP))
		wanted_kinds |= EVENT_BIT(EVENT_WAKING);
	return wanted_kinds & ~kinds_in_domain(~offered, false);
}

uint32_t plan_live_timer(const struct tracer_options *options, uint32_t cpus, int64_t round_trip_us)
{
	const int64_t needed =
		cpus * MAX(STREAM_ALLOWANCE_US, STREAM_ALLOWANCE_ROUND_TRIPS * round_trip_us);
	const uint32_t whole_ms = (uint32_t) MIN(needed, STRETCHED_TIMER_LIMIT_US) / 1000 * 1000;

	return MAX(options->live_timer_us,
		   plan_has_domain(options->event_kinds, false) ? whole_ms : 0);
}

/*
 * For each CPU, the kernel gets 8 MiB, falling to 2 MiB from 128 CPUs on: two seconds of a CPU
 * that switches 10,000 times a second. User space gets less, since /dev/shm is often small.
 */
static uint64_t buffer_size_for(bool user_space, uint32_t cpus)
{
	return user_space ? CLAMP(32 * MIB / cpus, MIB, 4 * MIB)
			  : CLAMP(256 * MIB / cpus, 2 * MIB, 8 * MIB);
}

static uint64_t power_of_two_within(uint64_t limit)
{
	return UINT64_C(1) << (g_bit_storage(limit) - 1);
}

bool plan_channel(struct channel_plan *plan, const struct tracer_options *options, bool user_space,
		  uint32_t cpus, struct failure *failure)
{
	const uint64_t limit = options->disk_limit ? options->disk_limit : DEFAULT_DISK_LIMIT;
	const uint64_t files = (uint64_t) cpus *
			       (plan_domain_count(options->event_kinds) > 1 ? 2 : 1) * FILE_COUNT;
	const uint64_t buffer = buffer_size_for(user_space, cpus);
	/*
	 * Each live timer uses up a sub-buffer, however little it holds, so only their number
	 * carries a session over a slow moment of the relay. Each has to fit in a file.
	 */
	const uint64_t subbuffer =
		MIN(CLAMP(buffer / 32, SMALLEST_SUBBUFFER, LARGEST_SUBBUFFER), limit / files);

	if (subbuffer < SMALLEST_SUBBUFFER)
		return failure_set(failure,
				   "the relay's disk limit is too small for %u CPUs; raise it to "
				   "%" G_GUINT64_FORMAT "MiB or more",
				   cpus, (files * SMALLEST_SUBBUFFER + MIB - 1) / MIB);
	*plan = (struct channel_plan){
		.subbuffer_size = power_of_two_within(subbuffer),
		.subbuffer_count = power_of_two_within(buffer / power_of_two_within(subbuffer)),
		.file_size = limit / files,
		.file_count = FILE_COUNT,
	};
	return true;
}
