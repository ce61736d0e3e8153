#include "live/tracer/plan.h"

#include "live/publish/retention.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define INVENTORY_SHARE 16
#define SMALLEST_INVENTORY (256 * KIB)
#define LARGEST_INVENTORY (64 * MIB)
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

bool plan_has_channel(event_set event_kinds, enum channel_role role)
{
	return role == CHANNEL_STACKS ? event_kinds & EVENT_BIT(EVENT_KERNEL_STACK)
				      : plan_has_domain(event_kinds, role == CHANNEL_USER);
}

bool plan_same_channels(event_set event_kinds, event_set other_kinds)
{
	for (enum channel_role role = 0; role < CHANNEL_ROLE_COUNT; role++)
		if (plan_has_channel(event_kinds, role) != plan_has_channel(other_kinds, role))
			return false;
	return true;
}

static uint32_t count_kernel_channels(event_set event_kinds)
{
	return (uint32_t) (plan_has_channel(event_kinds, CHANNEL_KERNEL) +
			   plan_has_channel(event_kinds, CHANNEL_STACKS));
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

	if (kinds & EVENT_BIT(EVENT_VECTOR_ENTRY))
		names[count++] = VECTOR_PREFIX "*_entry";
	if (kinds & EVENT_BIT(EVENT_VECTOR_EXIT))
		names[count++] = VECTOR_PREFIX "*_exit";
	kinds &= ~(VECTOR_KINDS | EVENT_BIT(EVENT_KERNEL_STACK));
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
	if (offered & EVENT_BIT(EVENT_SWITCH))
		offered |= EVENT_BIT(EVENT_KERNEL_STACK);
	if (wanted_kinds & ~offered & EVENT_BIT(EVENT_WAKEUP))
		wanted_kinds |= EVENT_BIT(EVENT_WAKING);
	return wanted_kinds & ~kinds_in_domain(~offered, false);
}

uint32_t plan_live_timer(const struct tracer_options *options, uint32_t cpus, int64_t round_trip_us)
{
	const int64_t needed =
		(int64_t) cpus * count_kernel_channels(options->event_kinds) *
		MAX(STREAM_ALLOWANCE_US, STREAM_ALLOWANCE_ROUND_TRIPS * round_trip_us);
	const uint32_t whole_ms = (uint32_t) MIN(needed, STRETCHED_TIMER_LIMIT_US) / 1000 * 1000;

	return MAX(options->live_timer_us, whole_ms);
}

/*
 * For each CPU, the kernel gets 8 MiB, falling to 2 MiB from 128 CPUs on: two seconds of a CPU
 * that switches 10,000 times a second. User space gets less, since /dev/shm is often small, and so
 * do stacks, which are few.
 */
static uint64_t buffer_size_for(enum channel_role role, uint32_t cpus)
{
	return role != CHANNEL_KERNEL ? CLAMP(32 * MIB / cpus, MIB, 4 * MIB)
				      : CLAMP(256 * MIB / cpus, 2 * MIB, 8 * MIB);
}

static uint64_t power_of_two_within(uint64_t limit)
{
	return UINT64_C(1) << (g_bit_storage(limit) - 1);
}

static uint64_t limit_for(const struct tracer_options *options, uint32_t cpus, uint64_t files)
{
	if (options->disk_limit || options->remote)
		return options->disk_limit ? options->disk_limit : RETENTION_ON_DISK;

	const uint64_t ring = MAX(retention_in_memory(cpus), files * LARGEST_SUBBUFFER);

	return options->memory_limit ? MIN(ring, options->memory_limit) : ring;
}

bool plan_channel(struct channel_plan *plan, const struct tracer_options *options,
		  enum channel_role role, uint32_t cpus, struct failure *failure)
{
	const uint32_t channels = count_kernel_channels(options->event_kinds) +
				  plan_has_channel(options->event_kinds, CHANNEL_USER);
	const uint64_t files = (uint64_t) cpus * MAX(channels, 1) * FILE_COUNT;
	const uint64_t limit = limit_for(options, cpus, files);
	const uint64_t inventory =
		plan_has_domain(options->event_kinds, false)
			? CLAMP(limit / INVENTORY_SHARE, SMALLEST_INVENTORY, LARGEST_INVENTORY)
			: 0;
	const uint64_t buffer = buffer_size_for(role, cpus);
	/*
	 * Each live timer uses up a sub-buffer, however little it holds, so only their number
	 * carries a session over a slow moment of the relay. Each has to fit in a file.
	 */
	const uint64_t subbuffer =
		MIN(CLAMP(buffer / 32, SMALLEST_SUBBUFFER, LARGEST_SUBBUFFER), limit / files);

	if (subbuffer < SMALLEST_SUBBUFFER)
		return failure_set(
			failure,
			"the relay's disk limit is too small for %u CPUs; set --disk-limit to "
			"%" G_GUINT64_FORMAT "MiB or more",
			cpus, (files * SMALLEST_SUBBUFFER + MIB - 1) / MIB);
	*plan = (struct channel_plan){
		.subbuffer_size = power_of_two_within(subbuffer),
		.subbuffer_count = power_of_two_within(buffer / power_of_two_within(subbuffer)),
		/* Where a limit has nothing to spare, the inventory comes on top of it. */
		.file_size = MAX((limit - inventory) / files, power_of_two_within(subbuffer)),
		.file_count = FILE_COUNT,
		.inventory_limit = inventory,
	};
	return true;
}
