#include "src/analysis/session.h"

#include "live/inventory/nameplate.h"
#include "live/system/clock.h"
#include "providers/pages.h"
#include "providers/sched/machine.h"
#include "src/analysis/local_names.h"
#include "src/analysis/shares.h"
#include "src/util/log.h"

#include <malloc.h>

/* Rules read their blame from the history, so no limit may cut it below their usual look back. */
#define HISTORY_FLOOR_NS (NS_PER_S + 2 * TICK_NS)
/* These take some 10 MiB of the heap, which would keep that for good unless it is trimmed. */
#define MANY_THREADS 16384

static void advise(struct session *session, bool ending)
{
	advice_review(&session->advice, &session->scope, &session->analysis->settings->reader.calls,
		      ending);
}

static size_t bytes_of(double setting)
{
	return (size_t) MIN(setting, (double) (SIZE_MAX / 2));
}

static struct session *ended_session(const struct analysis *analysis, guint index)
{
	return (struct session *) ((char *) analysis->alerts.ended->pdata[index] -
				   offsetof(struct session, scope));
}

/* Those that run come first, then those that have ended. */
static struct session *session_at(const struct analysis *analysis, guint index)
{
	const GPtrArray *running = analysis->sessions;

	return index < running->len ? running->pdata[index]
				    : ended_session(analysis, index - running->len);
}

static void limit_history(struct session *session)
{
	const struct analysis *analysis = session->analysis;
	const size_t own = bytes_of(analysis->settings->history_memory);

	session->host->model.history.limits =
		(struct history_limits){ (int64_t) analysis->settings->history,
					 MIN(own, analysis->history_share),
					 .floor = HISTORY_FLOOR_NS };
	session->scope.view.history_is_shared = analysis->history_share < own;
}

/*
 * Cuts the window to what is yet to be explained. What is known of a program's calls and libraries
 * is forgotten with the window, so for those it stays whole.
 */
static void shorten_history(struct session *session)
{
	struct model *model = &session->host->model;
	struct history_limits *limits = &model->history.limits;

	limit_history(session);
	if (model->kinds & event_kinds_in(DOMAIN_USER))
		return;

	const int64_t needed =
		MIN(host_oldest_delay(session->host), scope_oldest_need(&session->scope));

	/* A reference that was reused sooner would break ties between culprits in another way. */
	limits->lives = limits->span;
	limits->span = MIN(limits->span, MAX(0, model->now - needed) + HISTORY_FLOOR_NS);
}

/* It may have no tick to come, so it cannot be left to trim itself. */
static void keep_to_share(struct session *session)
{
	struct model *model = &session->host->model;

	limit_history(session);
	if (model->history.bytes <= session->analysis->history_share)
		return;
	history_fit(&model->history, model->now);
	/* That forgets the exited threads, which count as history. */
	if (session->ended_at)
		sched_end_tick(&session->host->sched);
}

static void warn_if_crowded(struct session *session)
{
	const struct model *model = &session->host->model;

	if (session->said_crowded || !session->scope.view.history_is_shared ||
	    !history_is_cut_short(&model->history))
		return;
	session->said_crowded = true;
	log_warning("%s/%s: the sessions' memory is full, so this one's history is cut to %s; "
		    "raise --total-history-memory to keep more",
		    session->host_name, session->name,
		    units_duration(model->now - model->history.start).text);
}

void sessions_share_memory(struct analysis *analysis)
{
	const guint count = analysis->sessions->len + analysis->alerts.ended->len;
	g_autofree size_t *held = g_new(size_t, count);

	for (guint i = 0; i < count; i++)
		held[i] = session_at(analysis, i)->host->model.history.bytes;
	analysis->history_share =
		shares_ceiling(held, count, bytes_of(analysis->settings->total_history_memory));
	analysis->ticks_unshared = 0;
	for (guint i = 0; i < count; i++)
		keep_to_share(session_at(analysis, i));
	for (guint i = 0; i < analysis->sessions->len; i++)
		warn_if_crowded(analysis->sessions->pdata[i]);
	pages_shrink();
}

static void on_tick(void *context)
{
	struct session *session = context;
	struct analysis *analysis = session->analysis;

	if (session->local_names && !(session->host->model.kinds & EVENT_BIT(EVENT_GUEST)))
		local_names_follow(session->local_names);
	pairing_follow(&session->member);
	if (!session->scope.view.health)
		joining_pass(&analysis->joining);
	scope_evaluate(&session->scope, ON_TRACE_TIME);
	/* In the past that a ring still holds, each CPU begins at a time of its own. */
	if (session->host->model.now > session->scope.quiet_until)
		advise(session, false);
	outputs_advance(analysis->outputs, &session->scope.view);
	if (session->only_rules_read)
		shorten_history(session);
	/* Once for a round of them all, so that a tick's cost does not grow with their number. */
	if (session->scope.view.health && ++analysis->ticks_unshared >= analysis->sessions->len) {
		sessions_share_memory(analysis);
		joining_pass(&analysis->joining);
	}
}

struct session *session_begin(struct analysis *analysis, const char *host_name, const char *name,
			      const struct health *health)
{
	struct session *session = g_new0(struct session, 1);

	session->analysis = analysis;
	g_strlcpy(session->host_name, host_name, sizeof(session->host_name));
	g_strlcpy(session->name, name, sizeof(session->name));
	session->host = host_new(&(struct history_limits){ 0 }, on_tick, session);
	advice_init(&session->advice, analysis->advises);
	scope_open(&session->scope, &analysis->alerts,
		   &(struct view){ session->host_name, session->name, session->host, health,
				   .names = &analysis->names,
				   .blind_spots = session->advice.spots });
	joining_prepare(&session->member, &session->scope.view);
	pairing_add(analysis->joining.pairing, &session->member);
	session_configure(session);
	g_ptr_array_add(analysis->sessions, session);
	return session;
}

static void session_free(struct session *session)
{
	const bool was_large = session->host->model.threads.count > MANY_THREADS;

	scope_close(&session->scope);
	pairing_remove(session->analysis->joining.pairing, &session->member);
	advice_release(&session->advice);
	host_free(session->host);
	g_free(session->boot_name);
	g_free(session);
	if (was_large)
		malloc_trim(0);
}

void sessions_forget_ended(struct analysis *analysis, bool all)
{
	GPtrArray *ended = analysis->alerts.ended;

	while (ended->len) {
		struct session *oldest = ended_session(analysis, 0);

		if (!all && ended->len <= ENDED_SESSION_LIMIT &&
		    clock_monotonic_ns() - oldest->ended_at < ENDED_SESSION_KEEP_NS)
			return;
		g_ptr_array_remove_index(ended, 0);
		session_free(oldest);
	}
}

/* Its view must no longer borrow from whoever fed it. */
static void keep_ended(struct session *session)
{
	static const struct health no_source;
	struct view *view = &session->scope.view;

	view->boot = session->boot_name = g_strdup(view->boot);
	view->health = &no_source;
	session->ended_at = clock_monotonic_ns();
	g_ptr_array_add(session->analysis->alerts.ended, &session->scope);
	pairing_renew(session->analysis->joining.pairing);
	sessions_forget_ended(session->analysis, false);
}

void session_end(struct session *session)
{
	if (!session)
		return;
	if (session->host->model.began) {
		scope_evaluate_end(&session->scope);
		advise(session, true);
	}
	outputs_session_ending(session->analysis->outputs, &session->scope.view);
	scope_end(&session->scope);
	outputs_session_ended(session->analysis->outputs, &session->scope.view);
	g_ptr_array_remove(session->analysis->sessions, session);
	g_clear_pointer(&session->local_names, local_names_free);
	if (session->scope.view.health && session->host->model.used_events)
		keep_ended(session);
	else
		session_free(session);
}

/* Reading the names takes longer than an alert can wait. */
static void prepare_kernel_names(const struct session *session)
{
	const struct names *names = &session->analysis->names;

	if (session->host->model.kinds & EVENT_BIT(EVENT_KERNEL_STACK))
		kernel_symbols_prepare(session->scope.view.is_this_boot ? names->own_kernel
									: names->given_kernel);
}

void session_configure(struct session *session)
{
	struct model *model = &session->host->model;

	limit_history(session);
	model->interest = scope_interest(&session->scope);
	model->interest.totals = session->analysis->wants_totals;
	prepare_kernel_names(session);
}

void session_describe_host(struct host *host, struct member *member, const struct trace_info *trace)
{
	host->model.kinds |= trace->event_kinds;
	if (!trace_is_kernel(trace))
		return;
	host->sched.stoppers = trace->stoppers;
	joining_describe(member, trace);
}

void session_describe(struct session *session, const struct trace_info *trace)
{
	session_describe_host(session->host, &session->member, trace);
	if (!trace_is_kernel(trace))
		return;
	g_strlcpy(session->advice.kernel_channel, trace->channel,
		  sizeof(session->advice.kernel_channel));
	session->scope.view.is_this_boot = nameplate_host_is_local(trace->boot.bytes);
	prepare_kernel_names(session);
	if (session->scope.view.health && !session->local_names && session->scope.view.is_this_boot)
		session->local_names = local_names_new(session->analysis->runtime->loop,
						       &session->host->model.guests);
}

void session_apply(struct session *session, const struct event_batch *batch)
{
	struct counters *counters = &session->analysis->runtime->counters;
	const struct loss_totals *lost = &session->host->sched.losses.totals;
	const uint64_t lost_before = lost->events;

	host_apply(session->host, batch);
	counters->events += batch->trace_events;
	counters->lost_events += lost->events - lost_before;
}
