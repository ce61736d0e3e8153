#include "src/analysis/advice.h"

#include "src/util/log.h"

/* What is only counted as it happens stays a blind spot for this long. */
#define LINGER_NS (60 * NS_PER_S)

static void clear_spot(void *data)
{
	struct blind_spot *spot = data;

	g_free(spot->message);
	g_ptr_array_unref(spot->rules);
}

void advice_init(struct advice *advice, bool logs)
{
	*advice = (struct advice){ .logs = logs,
				   .spots = g_array_new(FALSE, FALSE, sizeof(struct blind_spot)) };
	g_array_set_clear_func(advice->spots, clear_spot);
}

void advice_release(struct advice *advice)
{
	g_array_unref(advice->spots);
}

static void say(enum log_level level, const struct view *view, const char *message)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	log_at(level, "%s/%s: %s", host, view->session_name, message);
}

/* Whether the cause's count has moved lately. */
static bool lingers(struct advice *advice, const struct situation *situation, size_t index)
{
	const uint64_t count = blindness_count(&blindness_causes[index], situation);
	const int64_t now = situation->host->model.now;

	if (count && count != advice->causes[index].count)
		advice->causes[index].moved_at = now;
	advice->causes[index].count = count;
	return count && now - advice->causes[index].moved_at < LINGER_NS;
}

static void review(struct advice *advice, const struct situation *situation, size_t index)
{
	const struct blindness *cause = &blindness_causes[index];
	struct blind_spot spot = { .reason = cause->reason };

	if (cause->find)
		spot.message = cause->find(situation, &spot.rules);
	else if (lingers(advice, situation, index))
		spot.message = g_strdup(cause->message);
	if (!spot.message) {
		advice->causes[index].logged &= cause->logging != LOG_EACH_TIME;
		return;
	}
	if (!spot.rules)
		spot.rules = blindness_rules(cause, situation);
	if (advice->logs && !advice->causes[index].logged && blindness_is_for_log(cause, situation))
		say(cause->logging == LOG_AS_HINT ? LEVEL_VERBOSE : LEVEL_WARNING,
		    &situation->scope->view, spot.message);
	advice->causes[index].logged = true;
	if (spot.rules->len)
		g_array_append_val(advice->spots, spot);
	else
		clear_spot(&spot);
}

void advice_review(struct advice *advice, const struct scope *scope,
		   const struct call_events *calls, bool ending)
{
	const struct host *host = scope->view.host;
	const struct situation situation = { scope, host, advice->kernel_channel, calls, ending };

	if (!ending && (host->model.now - host->model.began < BLINDNESS_GRACE_NS ||
			host->model.now % NS_PER_S))
		return;
	g_array_set_size(advice->spots, 0);
	for (size_t i = 0; blindness_causes[i].reason; i++)
		review(advice, &situation, i);
}

void advice_on_answers(const struct advice *advice, const struct scope *scope, unsigned topics)
{
	const struct situation situation = { scope, scope->view.host, advice->kernel_channel,
					     .ending = true };
	g_autofree char *message = blindness_of_answers(&situation, topics);

	if (message)
		say(LEVEL_WARNING, &scope->view, message);
}
