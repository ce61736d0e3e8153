/*
 * bench_query [TRACE]: times questions, from the request to its line of JSON. Point queries are on
 * a full 64 MiB window. With a recording, `why` is asked of each thread over ten seconds of that.
 */
#include "src/analysis/playback.h"
#include "src/commands/monitor.h"
#include "src/query/questions.h"

#include <stdio.h>
#include <time.h>

#define CPUS 4
#define QUERIES 20000
#define TARGET_US 1000
#define WHY_RANGE_NS (10 * NS_PER_S)
#define WHY_TARGET_US 50000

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

/* Returns the microseconds that it took, and unsets `*answered` if it failed. */
static double time_request(const struct monitor *monitor, const json_t *request, bool *answered)
{
	struct failure failure;
	const double start = now_us();
	g_autoptr(json_t) answer = questions_answer(&monitor->analysis.alerts, request, &failure);

	g_free(json_line(answer));
	*answered &= answer != NULL;
	return now_us() - start;
}

static bool time_question(const struct monitor *monitor, const struct host *host, const char *name,
			  const char *key)
{
	GRand *random = g_rand_new_with_seed(1);
	double total = 0, worst = 0;
	bool answered = true;

	for (int i = 0; i < QUERIES; i++) {
		const double at = g_rand_double_range(random, (double) host->model.history.start,
						      (double) host->model.now);
		g_autoptr(json_t) request = json_pack("{ss si so}", "question", name, key,
						      1 + i % 3, "at", json_time((int64_t) at));
		const double spent = time_request(monitor, request, &answered);

		total += spent;
		worst = MAX(worst, spent);
	}
	g_rand_free(random);
	printf("%-8s mean %.1f us, worst %.0f us of %d\n", name, total / QUERIES, worst, QUERIES);
	return answered && worst < TARGET_US;
}

static bool time_points(struct monitor *monitor)
{
	struct session *session = session_begin(&monitor->analysis, "host", "bench", NULL);
	const struct host *host = session->host;

	fill(session);
	printf("window: %.1f MiB, %s\n", (double) host->model.history.bytes / 0x1p20,
	       units_duration(host->model.now - host->model.history.start).text);

	bool met = host->model.history.start > NS_PER_S;

	met &= time_question(monitor, host, "running", "cpu");
	met &= time_question(monitor, host, "thread", "tid");
	met &= time_question(monitor, host, "stack", "tid");
	session_end(session);
	return met;
}

/* The range is the middle of the window. */
static bool time_whys(const struct monitor *monitor, const struct model *model)
{
	const int64_t from =
		model->history.start + (model->now - model->history.start - WHY_RANGE_NS) / 2;
	double total = 0, worst = 0;
	bool answered = true;
	int count = 0;

	for (const struct thread *thread = NULL;
	     (thread = threads_next(&model->threads, thread));) {
		if (thread->born > from + WHY_RANGE_NS)
			continue;

		g_autoptr(json_t) request =
			json_pack("{ss si so so}", "question", "why", "tid", thread->tid, "from",
				  json_time(from), "to", json_time(from + WHY_RANGE_NS));
		const double spent = time_request(monitor, request, &answered);

		total += spent;
		worst = MAX(worst, spent);
		count++;
	}
	printf("%-8s mean %.1f us, worst %.0f us of %d\n", "why", total / MAX(count, 1), worst,
	       count);
	return answered && count && worst < WHY_TARGET_US;
}

static bool time_recording(struct monitor *monitor, const char *const *roots)
{
	struct failure failure;
	g_autoptr(GPtrArray) recordings = recording_find(roots, &failure);
	struct session *session = session_begin(&monitor->analysis, "host", "bench", NULL);
	g_autoptr(recording_company) company =
		recordings ? company_new(&monitor->analysis, recordings) : NULL;
	const bool played = company && playback_run(session, recordings->pdata[0], company,
						    (struct playback_end){ 0 }, &failure);
	const bool met = played && time_whys(monitor, &session->host->model);

	if (!played)
		cli_fail(STATUS_FAILED, &failure);
	session_end(session);
	return met;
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

	const bool met = *operands ? time_recording(&monitor, operands) : time_points(&monitor);

	monitor_close(&monitor);
	flags_free(flags);
	return met ? STATUS_OK : STATUS_FAILED;
}
