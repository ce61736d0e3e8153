/* Times point queries, from the request to its line of JSON, on a full 64 MiB window. */
#include "src/commands/monitor.h"
#include "src/query/questions.h"

#include <stdio.h>
#include <time.h>

#define CPUS 4
#define QUERIES 20000
#define TARGET_US 1000

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double) now.tv_sec * 1e6 + (double) now.tv_nsec / 1e3;
}

/* Few threads make the longest series, and so the longest searches. */
static void fill(struct session *session)
{
	for (int64_t round = 0; round < 600000; round++) {
		for (int32_t cpu = 0; cpu < CPUS; cpu++) {
			const int32_t prev = 1 + 2 * cpu + (int32_t) (round % 2);
			const int32_t next = 2 + 2 * cpu - (int32_t) (round % 2);
			const int64_t time = NS_PER_S + round * 50000;
			const struct event events[] = {
				{ time, cpu, EVENT_SWITCH,
				  .sched_switch = { .prev_tid = prev, .next_tid = next } },
				{ time, cpu, round % 4 < 2 ? EVENT_CALL_ENTRY : EVENT_CALL_EXIT,
				  .call = { { 1, next, 0 }, .address = 0x1000 } },
			};

			session_apply(session, &(struct event_batch){ events, 2, NULL, 2 });
		}
	}
}

static bool time_question(const struct monitor *monitor, const struct host *host, const char *name,
			  const char *key)
{
	GRand *random = g_rand_new_with_seed(1);
	double total = 0, worst = 0;
	struct failure failure;
	bool answered = true;

	for (int i = 0; i < QUERIES; i++) {
		const double at = g_rand_double_range(random, (double) host->model.history.start,
						      (double) host->model.now);
		g_autoptr(json_t) request = json_pack("{ss si so}", "question", name, key,
						      1 + i % 3, "at", json_time((int64_t) at));
		const double start = now_us();
		g_autoptr(json_t) answer =
			questions_answer(&monitor->analysis.alerts, request, &failure);

		g_free(json_line(answer));

		const double spent = now_us() - start;

		answered &= answer != NULL;
		total += spent;
		worst = MAX(worst, spent);
	}
	g_rand_free(random);
	printf("%-8s mean %.1f us, worst %.0f us of %d\n", name, total / QUERIES, worst, QUERIES);
	return answered && worst < TARGET_US;
}

int main(int argc, char **argv)
{
	static const struct cli_command command = { "bench_query", "", "", "", NULL, NULL };
	const char *const *operands;
	struct flags *flags = monitor_parse_flags(&command, 0, argc, argv, NULL, &operands);
	struct failure failure;
	struct monitor monitor;

	if (!monitor_open(&monitor, MONITOR_SILENT, flags_load(flags, &failure), &failure))
		return cli_fail(STATUS_FAILED, &failure);

	struct session *session = session_begin(&monitor.analysis, "host", "bench", NULL);
	const struct host *host = session->host;

	fill(session);
	printf("window: %.1f MiB, %s\n", (double) host->model.history.bytes / 0x1p20,
	       units_duration(host->model.now - host->model.history.start).text);

	bool met = host->model.history.start > NS_PER_S;

	met &= time_question(&monitor, host, "running", "cpu");
	met &= time_question(&monitor, host, "thread", "tid");
	met &= time_question(&monitor, host, "stack", "tid");
	session_end(session);
	monitor_close(&monitor);
	flags_free(flags);
	return met ? STATUS_OK : STATUS_FAILED;
}
