#include "src/analysis/playback.h"
#include "src/commands/commands.h"
#include "src/commands/monitor.h"
#include "src/outputs/print.h"
#include "src/query/questions.h"
#include "src/query/server.h"
#include "src/query/socket.h"
#include "src/util/times.h"

#include <stdio.h>

/* A recording is held whole if it fits in this; otherwise up to the time that is asked about. */
#define TRACE_HISTORY_MEMORY "1GiB"
#define TRACE_HISTORY "10000d"
#define TRACE_ALERT_LIMIT 65536

static const struct cli_option options[] = {
	{ "cpu", "N", "The CPU to ask about", 0 },
	{ "tid", "N", "The thread to ask about", 0 },
	{ "vm", "GLOB", "The guests to ask about", 0 },
	{ "pid", "N", "For usage: only this process", 0 },
	{ "comm", "GLOB", "For usage: only threads of that name", 0 },
	{ "cgroup", "GLOB", "For usage: only these cgroups, containers or services", 0 },
	{ "by", "thread|process|cgroup", "What a row of usage stands for", 0 },
	{ "at", "TIME", "The moment; the newest by default", 0 },
	{ "from", "TIME", "The range's start; the window's by default", 0 },
	{ "to", "TIME", "The range's end; the newest by default", 0 },
	{ "output", "FILE", "Where the timeline goes: trace events if *.json, else SVG", 0 },
	{ "host", "GLOB", "Choose among several sessions", 0 },
	{ "session", "GLOB", "Likewise", 0 },
	{ "trace", "DIR", "Ask a recording, not a running watcher", 0 },
	{ 0 },
};

/* Each option is a key of the request. */
static bool take(void *context, size_t index, const char *value, struct failure *failure)
{
	const bool is_number = !strcmp(options[index].argument, "N");
	int64_t number = 0;

	if (is_number && !units_parse_integer(value, 0, INT32_MAX, &number, failure))
		return false;
	json_put(context, options[index].name,
		 is_number ? json_integer(number) : json_string_nocheck(value));
	return true;
}

static const struct cli_command command = {
	.name = "query",
	.operands = "QUESTION",
	.description =
		"Asks a running watcher, or a recording, about the past.\n\n"
		"  running --cpu N [--at T]             the thread on a CPU\n"
		"  thread --tid N [--at T]              a thread's status\n"
		"  stack --tid N [--at T]               its call stack\n"
		"  switches [--cpu N] [--from T --to T] context switches\n"
		"  usage [--by B] [--from T --to T]     time running and waiting, and who "
		"preempted\n"
		"  why --tid N [--from T --to T]        where a thread's time went, and why\n"
		"  vcpus [--vm G] [--from T --to T]     where each vCPU's time went, and who took "
		"it\n"
		"  timeline [--tid N|--vm G|--cpu N]    a range, as SVG or trace events\n"
		"  alerts [--from T --to T]             what is firing now, or was then\n"
		"  status                               each session's last second\n\n"
		"A time is 03:10 or 2026-12-25 12:20, local unless a zone follows;\n"
		"2026-12-25T11:42:02.5Z; 1798198922.5; or -5s before the newest.",
	.examples = "  schedwatch query running --cpu 1 --at -5s\n"
		    "  schedwatch query vcpus --from -10s\n"
		    "  schedwatch query usage --by cgroup --from -10s\n"
		    "  schedwatch query why --tid 221 --from -10s\n"
		    "  schedwatch query stack --tid 181 --at 1798199247.5 --trace trace/\n",
	.options = options,
	.take = take,
};

/* The request's last time if it is absolute, plus a second for names to settle; otherwise 0. */
static int64_t wanted_until(const json_t *request)
{
	const int64_t time = json_get_time(request, "at", json_get_time(request, "to", 0));

	return time > 0 ? time + NS_PER_S : 0;
}

static json_t *read_and_ask(struct monitor *monitor, const GPtrArray *recordings,
			    const json_t *request, struct failure *failure)
{
	g_autoptr(recording_company) company = company_new(&monitor->analysis, recordings);
	struct query_choice choice;
	bool read = query_choose(request, &choice, failure);

	monitor->analysis.alerts.past_limit = TRACE_ALERT_LIMIT;
	for (guint i = 0; read && i < recordings->len; i++) {
		const struct recording *recording = recordings->pdata[i];
		struct session *session = session_begin(&monitor->analysis, recording->host,
							recording->session, NULL);

		read = !query_selects(&choice, recording->host, recording->session) ||
		       playback_run(session, recording, company,
				    (struct playback_end){ .wanted = wanted_until(request) },
				    failure);
	}
	query_choice_clear(&choice);
	if (!read || (monitor->runtime.signal && !failure_set(failure, "interrupted")))
		return NULL;
	joining_settle(&monitor->analysis.joining);
	return questions_answer(&monitor->analysis.alerts, request, failure);
}

/* Takes `config` over. */
static json_t *ask_recording(struct config *config, const struct question *question,
			     const json_t *request, struct failure *failure)
{
	const char *const roots[] = { json_get_text(request, "trace", NULL), NULL };
	struct monitor monitor;

	if (!monitor_open(&monitor, MONITOR_SILENT, config, failure))
		return NULL;

	g_autoptr(GPtrArray) recordings = recording_find(roots, failure);
	json_t *answer = recordings ? read_and_ask(&monitor, recordings, request, failure) : NULL;

	while (monitor.analysis.sessions->len) {
		struct session *session = monitor.analysis.sessions->pdata[0];

		if (answer && session->host->model.began)
			advice_on_answers(&session->advice, &session->scope, question->topics);
		session_end(session);
	}
	monitor_close(&monitor);
	return answer;
}

static void print_answer(const struct question *question, const json_t *answer, bool as_json)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *line = as_json ? json_line(answer) : NULL;

	if (!line)
		question->print(text, answer);
	if (json_is_true(json_object_get(answer, "clamped")))
		g_string_append(text, "The range was cut to the window, which holds no more.\n");
	if (json_is_true(json_object_get(answer, "lossy")))
		g_string_append(text, "Events were lost at that time, so this may not be all.\n");
	fputs(line ? line : text->str, stdout);
}

/* The watcher may be another user's, so the file is written here. */
static bool save_answer(const json_t *answer, const char *path, struct failure *failure)
{
	const char *text = json_get_text(answer, "svg", json_get_text(answer, "trace", ""));

	return cli_write(path, text, failure);
}

/* The watcher's own zone may be another. */
static json_t *ask_watcher(const char *socket, json_t *request, struct failure *failure)
{
	static const char *const keys[] = { "at", "from", "to" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const char *typed = json_get_text(request, keys[i], NULL);
		g_autofree char *whole = typed ? time_with_zone(typed) : NULL;

		if (whole)
			json_put(request, keys[i], json_text(whole));
	}
	return socket_ask(socket, request, failure);
}

static const struct question *check_request(json_t *request, const char *const *operands,
					    struct failure *failure)
{
	if (!operands[0] || operands[1]) {
		failure_set(failure, "ask one question; see 'schedwatch query --help'");
		return NULL;
	}
	json_put(request, "question", json_text(operands[0]));
	return questions_check(request, failure);
}

int command_query(int argc, char **argv)
{
	g_autoptr(json_t) request = json_object();
	const char *const *operands;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_QUERY, argc, argv, request, &operands);
	struct failure failure;
	const struct question *question = check_request(request, operands, &failure);

	flags_add_default(flags, "history", TRACE_HISTORY);
	flags_add_default(flags, "history-memory", TRACE_HISTORY_MEMORY);
	if (question && question->is_own)
		flags_add(flags, "no-join", NULL);

	struct config *config = question ? flags_load(flags, &failure) : NULL;

	if (!config)
		return cli_fail(STATUS_USAGE, &failure);

	const struct server_settings *server = settings_of(&config->settings, &server_options);
	const bool as_json = print_wants_json(&config->settings);
	g_autoptr(json_t) answer =
		json_object_get(request, "trace")
			? ask_recording(g_steal_pointer(&config), question, request, &failure)
			: ask_watcher(server->socket, request, &failure);

	config_free(config);
	if (!answer)
		return cli_fail(STATUS_FAILED, &failure);

	const char *output = json_get_text(request, "output", NULL);

	if (output)
		return save_answer(answer, output, &failure) ? STATUS_OK
							     : cli_fail(STATUS_FAILED, &failure);
	print_answer(question, answer, as_json);
	return STATUS_OK;
}
