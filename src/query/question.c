#include "src/query/question.h"

#include "src/util/table.h"
#include "src/util/text.h"

#include <inttypes.h>

#define LISTED_SESSIONS 8

static const struct question *const questions[] = {
	&running_question, &thread_question, &switches_question, &usage_question,
	&vcpus_question,   &stack_question,  &alerts_question,	 &status_question,
};

static const struct {
	const char *key;
	enum parameter parameter;
} parameters[] = {
	{ "cpu", PARAMETER_CPU },    { "tid", PARAMETER_TID },	{ "at", PARAMETER_AT },
	{ "from", PARAMETER_RANGE }, { "to", PARAMETER_RANGE },
};

static const struct question *find_question(const char *name, struct failure *failure)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct nearest nearest = { .word = name };

	for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
		if (!strcmp(name, questions[i]->name))
			return questions[i];
		nearest_consider(&nearest, questions[i]->name);
		g_string_append_printf(names, "%s%s", i ? ", " : "", questions[i]->name);
	}
	if (nearest_is_close(&nearest))
		failure_set(failure, "unknown question '%s'; did you mean '%s'?", name,
			    nearest.best);
	else
		failure_set(failure, "unknown question '%s'; ask one of %s", name, names->str);
	return NULL;
}

static bool check_parameter(const struct question *question, const char *key,
			    enum parameter parameter, const json_t *value, struct failure *failure)
{
	int64_t time;

	if (!value)
		return !(question->needs & parameter) ||
		       failure_set(failure, "'%s' needs --%s; add it", question->name, key);
	if (!(question->takes & parameter))
		return failure_set(failure, "'%s' takes no --%s; leave it out", question->name,
				   key);
	if (parameter & (PARAMETER_CPU | PARAMETER_TID))
		return (json_is_integer(value) && json_integer_value(value) >= 0 &&
			json_integer_value(value) <= INT32_MAX) ||
		       failure_set(failure, "%s must be a whole number from 0", key);
	return units_parse_time(json_is_string(value) ? json_string_value(value) : "", 0, &time,
				failure) ||
	       failure_set(failure, "--%s: %s", key, failure->message);
}

const struct question *question_check(const json_t *request, struct failure *failure)
{
	const struct question *question =
		find_question(json_get_text(request, "question", ""), failure);

	for (size_t i = 0; question && i < G_N_ELEMENTS(parameters); i++)
		if (!check_parameter(question, parameters[i].key, parameters[i].parameter,
				     json_object_get(request, parameters[i].key), failure))
			return NULL;
	return question;
}

static bool name_matches(const char *glob, const char *name)
{
	return rule_glob_matches(glob, name) || !g_strcmp0(glob, name);
}

bool query_selects(const struct query *query, const char *host, const char *session)
{
	return name_matches(query->host_glob, host) && name_matches(query->session_glob, session);
}

static bool choose_session(struct query *query, struct failure *failure)
{
	const GPtrArray *sessions = query->monitor->sessions;
	g_autoptr(GString) names = g_string_new(NULL);
	size_t matches = 0;

	for (guint i = 0; i < sessions->len; i++) {
		const struct session *session = sessions->pdata[i];

		if (i < LISTED_SESSIONS)
			g_string_append_printf(names, "%s%s/%s", i ? ", " : "", session->host_name,
					       session->name);
		if (query_selects(query, session->host_name, session->name)) {
			query->session = session;
			matches++;
		}
	}
	if (!sessions->len)
		failure_set(failure, "no session is being watched; see 'schedwatch sessions'");
	else if (matches != 1)
		failure_set(failure, "%s; choose with --host and --session among %s%s",
			    matches ? "there are several sessions" : "no session matches",
			    names->str, sessions->len > LISTED_SESSIONS ? ", ..." : "");
	else if (!query->session->host->model.began)
		failure_set(failure, "the session has sent no event yet; check that it is started");
	return matches == 1 && query->session->host->model.began;
}

static bool choose_time(const struct host *host, const json_t *request, const char *key,
			int64_t *time, struct failure *failure)
{
	const char *text = json_get_text(request, key, NULL);

	if (!text)
		return true;
	if (!units_parse_time(text, host->model.now, time, failure))
		return false;
	if (*time >= model_window_start(&host->model) && *time <= host->model.now)
		return true;
	return failure_set(
		failure, "%s is outside the window, which runs from %s to %s; %s",
		units_time(*time).text, units_time(model_window_start(&host->model)).text,
		units_time(host->model.now).text,
		*time < host->model.now ? "ask about a later time, or keep more with --history "
					  "and --history-memory"
					: "ask about an earlier time");
}

static bool choose_times(struct query *query, const struct question *question,
			 const json_t *request, json_t *answer, struct failure *failure)
{
	const struct host *host = query->session->host;
	const bool is_range = question->takes & PARAMETER_RANGE;

	query->to = host->model.now;
	if (!choose_time(host, request, is_range ? "to" : "at", &query->to, failure))
		return false;
	query->from = is_range ? host->model.history.start : query->to;
	if (!choose_time(host, request, "from", &query->from, failure))
		return false;
	if (query->from > query->to)
		return failure_set(failure, "--from is later than --to; swap them");
	json_object_update_new(answer, session_json(query->session));
	if (is_range)
		json_put(answer, "from", json_time(query->from));
	json_put(answer, is_range ? "to" : "at", json_time(query->to));
	return true;
}

json_t *question_error(const struct failure *failure)
{
	return json_pack("{si ss so}", "version", RECORD_VERSION, "type", "error", "error",
			 json_text(failure->message));
}

json_t *question_answer(const struct monitor *monitor, const json_t *request)
{
	struct failure failure;
	const struct question *question = question_check(request, &failure);

	if (!question)
		return question_error(&failure);

	g_autoptr(json_t) answer = json_pack("{si ss ss}", "version", RECORD_VERSION, "type",
					     "answer", "question", question->name);
	struct query query = {
		.monitor = monitor,
		.host_glob = json_get_text(request, "host", NULL),
		.session_glob = json_get_text(request, "session", NULL),
		.cpu = (int32_t) json_get_integer(request, "cpu", ID_UNKNOWN),
		.tid = (int32_t) json_get_integer(request, "tid", ID_UNKNOWN),
	};

	if (question->takes && !(choose_session(&query, &failure) &&
				 choose_times(&query, question, request, answer, &failure)))
		return question_error(&failure);
	return question->answer(&query, answer, &failure) ? json_incref(answer)
							  : question_error(&failure);
}

const struct cpu *query_cpu(const struct query *query, struct failure *failure)
{
	const struct host *host = query->session->host;
	static const struct cpu silent = { 0 };

	if (query->cpu < host->model.cpu_count)
		return host->model.cpus[query->cpu] ? host->model.cpus[query->cpu] : &silent;
	failure_set(failure, "the trace has shown no CPU %" PRId32 "; ask about one below %" PRId32,
		    query->cpu, host->model.cpu_count);
	return NULL;
}

void query_put_lossy(const struct query *query, const struct loss_log *log, json_t *answer)
{
	json_put(answer, "lossy", json_boolean(loss_log_overlaps(log, query->from, query->to)));
}

void question_print_row(GString *out, const json_t *answer, const char *columns)
{
	g_autoptr(json_t) rows = json_pack("[O]", answer);

	table_append(out, "", rows, columns);
}
