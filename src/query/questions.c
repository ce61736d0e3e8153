#include "src/query/questions.h"

#include "live/system/clock.h"
#include "src/util/text.h"
#include "src/util/times.h"

#include <inttypes.h>

#define LISTED_SESSIONS 8

extern const struct question running_question, thread_question, switches_question, usage_question,
	vcpus_question, stack_question, alerts_question, status_question, why_question,
	timeline_question;

static const struct question *const questions[] = {
	&running_question, &thread_question,   &switches_question, &usage_question,
	&vcpus_question,   &stack_question,    &alerts_question,   &status_question,
	&why_question,	   &timeline_question,
};

static const struct {
	const char *key;
	enum parameter parameter;
} parameters[] = {
	{ "cpu", PARAMETER_CPU },	{ "tid", PARAMETER_TID },	{ "at", PARAMETER_AT },
	{ "from", PARAMETER_RANGE },	{ "to", PARAMETER_RANGE },	{ "vm", PARAMETER_VM },
	{ "output", PARAMETER_OUTPUT }, { "pid", PARAMETER_PID },	{ "by", PARAMETER_GROUPS },
	{ "comm", PARAMETER_GROUPS },	{ "cgroup", PARAMETER_GROUPS },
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
	const int64_t now = clock_wall_ns();
	struct typed_time time;

	if (!value)
		return !(question->needs & parameter) ||
		       failure_set(failure, "'%s' needs --%s; add it", question->name, key);
	if (!(question->takes & parameter))
		return failure_set(failure, "'%s' takes no --%s; leave it out", question->name,
				   key);
	if (parameter & (PARAMETER_CPU | PARAMETER_TID | PARAMETER_PID))
		return (json_is_integer(value) && json_integer_value(value) >= 0 &&
			json_integer_value(value) <= INT32_MAX) ||
		       failure_set(failure, "%s must be a whole number from 0", key);
	if (!(parameter & (PARAMETER_AT | PARAMETER_RANGE)))
		return json_is_string(value) || failure_set(failure, "%s must be text", key);
	return time_parse(json_is_string(value) ? json_string_value(value) : "",
			  (struct time_base){ now, now }, &time, failure) ||
	       failure_set(failure, "--%s: %s", key, failure->message);
}

const struct question *questions_check(const json_t *request, struct failure *failure)
{
	const struct question *question =
		find_question(json_get_text(request, "question", ""), failure);

	if (!question)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
		if (!check_parameter(question, parameters[i].key, parameters[i].parameter,
				     json_object_get(request, parameters[i].key), failure))
			return NULL;

	struct query_choice choice;
	const bool sound = query_choose(request, &choice, failure) &&
			   query_grouping(request, failure) != QUERY_GROUPING_COUNT;

	query_choice_clear(&choice);
	return sound ? question : NULL;
}

/* A question about guests is for the one session that has any, if the choice leaves just one. */
static bool choose_hypervisor(struct query *query)
{
	const struct view *found = NULL;

	for (guint i = 0; i < query->scopes->len; i++) {
		const struct view *view = &((const struct scope *) query->scopes->pdata[i])->view;

		if (!view->host || !member_is_hypervisor(view->member) ||
		    !query_selects_view(query, view))
			continue;
		if (found)
			return false;
		found = view;
	}
	query->view = found;
	return found;
}

static bool choose_session(struct query *query, struct failure *failure)
{
	g_autoptr(GString) names = g_string_new(NULL);
	size_t sessions = 0, matches = 0;

	for (guint i = 0; i < query->scopes->len; i++) {
		const struct view *view = &((const struct scope *) query->scopes->pdata[i])->view;
		g_autofree char *host = view_host_label(view->host_name, view->boot);

		if (view->host && sessions++ < LISTED_SESSIONS)
			g_string_append_printf(names, "%s%s/%s", names->len ? ", " : "", host,
					       view->session_name);
		if (view->host && query_selects_view(query, view)) {
			query->view = view;
			matches++;
		}
	}
	/* One that has ended stands in only where none is running. */
	for (guint i = query->ended->len;
	     i-- > 0 && (!matches || (matches == 1 && !query->view->host->model.began));) {
		const struct view *view = &((const struct scope *) query->ended->pdata[i])->view;

		if (query_selects_view(query, view)) {
			query->view = view;
			return true;
		}
	}
	if (!sessions)
		failure_set(failure, "no session is being watched; see 'schedwatch sessions'");
	else if (matches != 1)
		failure_set(failure, "%s; choose with --host and --session among %s%s",
			    matches ? "there are several sessions" : "no session matches",
			    names->str, sessions > LISTED_SESSIONS ? ", ..." : "");
	else if (!query->view->host->model.began)
		failure_set(failure, "the session has sent no event yet; check that it is started");
	return matches == 1 && query->view->host->model.began;
}

static bool check_window(const struct view *view, int64_t time, struct failure *failure)
{
	const struct model *model = &view->host->model;
	const char *remedy =
		"ask about a later time, or keep more with --history and --history-memory";

	if (time >= model_window_start(model) && time <= model->now)
		return true;
	if (time > model->now)
		remedy = "ask about an earlier time";
	else if (view->history_is_shared && history_is_cut_short(&model->history))
		remedy = "ask about a later time, or keep more with --total-history-memory";
	return failure_set(failure, "%s is outside the window, which runs from %s to %s; %s",
			   units_time(time).text, units_time(model_window_start(model)).text,
			   units_time(model->now).text, remedy);
}

static bool choose_moment(struct query *query, json_t *answer, struct failure *failure)
{
	const struct model *model = &query->view->host->model;
	struct typed_time at;

	if (!time_parse(json_get_text(query->request, "at", "now"),
			(struct time_base){ model->now, model->now }, &at, failure) ||
	    !check_window(query->view, at.time, failure))
		return false;
	query->from = query->to = at.time;
	json_put(answer, "at", json_time(at.time));
	return true;
}

/* What a person has typed is cut to the window. An exact time has to be within it. */
static bool choose_range(struct query *query, json_t *answer, struct failure *failure)
{
	const struct model *model = &query->view->host->model;
	struct typed_time ends[2] = { { .time = model->history.start }, { .time = model->now } };

	if (!time_parse_range(json_get_text(query->request, "from", NULL),
			      json_get_text(query->request, "to", NULL),
			      (struct time_base){ model->now, model->now }, ends, failure))
		return false;
	query->from = ends[0].is_exact ? ends[0].time : MAX(ends[0].time, model->history.start);
	query->to = ends[1].is_exact ? ends[1].time : MIN(ends[1].time, model->now);
	if (!check_window(query->view, query->to, failure) ||
	    !check_window(query->view, query->from, failure))
		return false;
	if (query->from > query->to)
		return failure_set(failure, "--from is later than --to; swap them");
	json_put(answer, "from", json_time(query->from));
	json_put(answer, "to", json_time(query->to));
	json_put(answer, "clamped",
		 json_boolean(query->from != ends[0].time || query->to != ends[1].time));
	return true;
}

static bool choose_subject(struct query *query, const struct question *question, json_t *answer,
			   struct failure *failure)
{
	const bool is_about_guests = question == &vcpus_question || query->choice.vm;

	if (!(is_about_guests && choose_hypervisor(query)) && !choose_session(query, failure))
		return false;
	json_object_update_new(answer, render_session(query->view));
	return (question->takes & PARAMETER_RANGE ? choose_range : choose_moment)(query, answer,
										  failure);
}

json_t *questions_answer(const struct alerts *alerts, const json_t *request,
			 struct failure *failure)
{
	const struct question *question = questions_check(request, failure);

	if (!question)
		return NULL;

	g_autoptr(json_t) answer = json_pack("{si ss ss}", "version", RECORD_VERSION, "type",
					     "answer", "question", question->name);
	struct query query = {
		.request = request,
		.scopes = alerts->scopes,
		.ended = alerts->ended,
		.cpu = (int32_t) json_get_integer(request, "cpu", ID_UNKNOWN),
		.tid = (int32_t) json_get_integer(request, "tid", ID_UNKNOWN),
	};
	const bool answered =
		query_choose(request, &query.choice, failure) &&
		(question->of_watcher || choose_subject(&query, question, answer, failure)) &&
		question->answer(&query, answer, failure);

	query_choice_clear(&query.choice);
	return answered ? json_incref(answer) : NULL;
}
