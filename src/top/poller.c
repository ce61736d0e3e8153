#include "src/top/poller.h"

#include "src/query/socket.h"

#define FIRST_ANSWER_NS NS_PER_S
#define FROZEN_AFTER_S 2.0

struct question {
	struct job job;
	struct poller *poller; /* for the loop alone */
	char *path;
	json_t *request, *answer;
	struct failure failure;
};

static void question_run(struct job *job)
{
	struct question *question = (struct question *) job;

	question->answer = socket_ask(question->path, question->request, &question->failure);
}

static void set_timer(struct poller *poller, double after_s, double repeat_s)
{
	ev_timer_stop(EV_DEFAULT, &poller->timer);
	ev_now_update(EV_DEFAULT);
	ev_timer_set(&poller->timer, after_s, repeat_s);
	ev_timer_start(EV_DEFAULT, &poller->timer);
}

static void question_done(struct job *job)
{
	struct question *question = (struct question *) job;
	struct poller *poller = question->poller;

	set_timer(poller, poller->interval_s, 0);
	poller->report(poller->context, json_incref(question->answer),
		       question->answer ? NULL : question->failure.message);
}

static void question_release(struct job *job)
{
	struct question *question = (struct question *) job;

	g_free(question->path);
	json_decref(question->request);
	json_decref(question->answer);
	g_free(question);
}

static void ask(struct poller *poller)
{
	struct question *question = g_new(struct question, 1);

	*question = (struct question){
		.job = { question_run, question_done, question_release },
		.poller = poller,
		.path = g_strdup(poller->path),
		.request = json_incref(poller->request),
	};
	poller->asked_at_us = g_get_monotonic_time();
	set_timer(poller, FROZEN_AFTER_S, 1);
	worker_submit(poller->worker, &question->job);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct poller *poller = timer->data;
	g_autofree char *frozen = g_strdup_printf(
		"the watcher has not answered for %" G_GINT64_FORMAT " s; is it stopped?",
		(g_get_monotonic_time() - poller->asked_at_us) / G_USEC_PER_SEC);

	(void) loop, (void) events;
	if (worker_backlog(poller->worker))
		poller->report(poller->context, NULL, frozen);
	else
		ask(poller);
}

bool poller_start(struct poller *poller, struct failure *failure)
{
	poller->worker = worker_open(EV_DEFAULT, "poller", failure);
	if (!poller->worker)
		return false;
	ev_init(&poller->timer, on_timer);
	poller->timer.data = poller;
	ask(poller);
	worker_wait(poller->worker, 0, FIRST_ANSWER_NS);
	return true;
}

void poller_stop(struct poller *poller)
{
	ev_timer_stop(EV_DEFAULT, &poller->timer);
	worker_close(poller->worker);
}
