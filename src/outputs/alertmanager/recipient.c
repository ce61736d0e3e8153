#include "src/outputs/alertmanager/recipient.h"

#include "live/system/clock.h"
#include "src/util/log.h"

#include <inttypes.h>
#include <math.h>

#define BATCH_LIMIT 64
#define RESEND_PERIOD_S 10.0
#define FIRST_RETRY_S 0.25
#define LAST_RETRY_S 5.0
#define PATIENCE_S 5.0
/*
 * Alertmanager tells nobody of an alert that is over before its dispatcher has seen it. So after
 * an outage an alert is sent as firing even if it has resolved, and stays so for this long.
 */
#define LATE_SHOWING_S 2.0

/* A delivery's part in the request under way. */
enum sending {
	NOT_SENT,
	SENT_AS_FIRING,
	SENT_AS_RESOLVED,
};

/* Times here are monotonic seconds. */
struct delivery {
	struct notice *notice;
	bool announced; /* it has been sent as firing */
	double resend_at, shown_until;
	bool late; /* an outage held it up */
	enum sending sending;
};

struct recipient {
	struct runtime *runtime;
	struct http_client *client;
	char *endpoint;
	GQueue deliveries; /* oldest first */
	size_t resolved_count;
	struct http_post *post; /* one at a time, which keeps the order */
	double posted_at;
	double failing_since, retry_delay; /* 0 while it answers */
	long refusal;			   /* the status that was last complained of, or 0 */
	uint64_t drops;			   /* since they were last reported */
	ev_timer due;
};

static void wake_in(struct recipient *recipient, double delay)
{
	ev_timer_stop(recipient->runtime->loop, &recipient->due);
	if (isinf(delay))
		return;
	ev_timer_set(&recipient->due, delay, 0);
	ev_timer_start(recipient->runtime->loop, &recipient->due);
}

/* News waits for the request under way, or for the next retry. */
static void wake(struct recipient *recipient)
{
	if (!recipient->post && !(recipient->failing_since && ev_is_active(&recipient->due)))
		wake_in(recipient, 0);
}

static bool is_owed(const struct delivery *delivery)
{
	return !delivery->announced || delivery->notice->resolved;
}

static bool is_given_up(const struct recipient *recipient)
{
	return recipient->failing_since &&
	       clock_monotonic_s() - recipient->failing_since > PATIENCE_S;
}

static void count_drop(struct recipient *recipient)
{
	recipient->drops++;
	recipient->runtime->counters.alertmanager_drops++;
}

static void report_drops(struct recipient *recipient)
{
	if (recipient->drops)
		log_warning("%" PRIu64 " alerts or resolutions did not reach Alertmanager at %s",
			    recipient->drops, recipient->endpoint);
	recipient->drops = 0;
}

static void forget(struct recipient *recipient, GList *link)
{
	struct delivery *delivery = link->data;

	recipient->resolved_count -= delivery->notice->resolved != NULL;
	notice_unref(delivery->notice);
	g_free(delivery);
	g_queue_delete_link(&recipient->deliveries, link);
}

static void retry_later(struct recipient *recipient, const char *why)
{
	for (GList *link = recipient->deliveries.head; link; link = link->next) {
		struct delivery *delivery = link->data;

		delivery->sending = NOT_SENT;
		delivery->late = true;
	}
	if (!recipient->failing_since) {
		log_warning(
			"cannot send to Alertmanager at %s: %s; check it, alerts wait meanwhile",
			recipient->endpoint, why);
		recipient->failing_since = recipient->posted_at;
	}
	recipient->retry_delay = CLAMP(2 * recipient->retry_delay, FIRST_RETRY_S, LAST_RETRY_S);
	wake_in(recipient, recipient->retry_delay);
}

/* Moves each delivery of the request on. One that was refused is not tried again as it was. */
static void settle_request(struct recipient *recipient, bool refused)
{
	const double now = clock_monotonic_s();

	for (GList *link = recipient->deliveries.head, *next; link; link = next) {
		struct delivery *delivery = link->data;

		next = link->next;
		if (delivery->sending == NOT_SENT)
			continue;
		if (refused && (!delivery->announced || delivery->sending == SENT_AS_RESOLVED))
			count_drop(recipient);
		if (delivery->sending == SENT_AS_RESOLVED) {
			forget(recipient, link);
			continue;
		}
		if (!delivery->announced && delivery->late && !refused)
			delivery->shown_until = now + LATE_SHOWING_S;
		delivery->announced = true;
		delivery->resend_at = now + RESEND_PERIOD_S;
		delivery->sending = NOT_SENT;
	}
}

static void on_answer(void *context, long status, const char *error)
{
	struct recipient *recipient = context;
	const bool refused = status < 200 || status >= 300;

	recipient->post = NULL;
	if (!status || status == 408 || status == 429 || status >= 500) {
		g_autofree char *answer = g_strdup_printf("it answers with status %ld", status);

		retry_later(recipient, status ? answer : error);
		return;
	}
	if (refused && status != recipient->refusal)
		log_warning("Alertmanager at %s refuses alerts with status %ld; check %s",
			    recipient->endpoint, status,
			    status == 401 || status == 403 ? "alertmanager-credentials"
							   : "the URL and its log");
	if (!refused && (recipient->failing_since || recipient->refusal))
		log_info("Alertmanager at %s takes alerts again", recipient->endpoint);
	if (!refused)
		report_drops(recipient);
	recipient->refusal = refused ? status : 0;
	recipient->failing_since = recipient->retry_delay = 0;
	settle_request(recipient, refused);
	wake(recipient);
}

/* Of the deliveries with the same labels only the oldest may be sent, so it must not linger. */
static GPtrArray *list_sendable(const struct recipient *recipient)
{
	g_autoptr(GHashTable) oldest = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *sendable = g_ptr_array_new();

	for (const GList *link = recipient->deliveries.head; link; link = link->next) {
		struct delivery *delivery = link->data;
		struct delivery *before = g_hash_table_lookup(oldest, delivery->notice->key);

		if (before) {
			before->shown_until = 0;
			continue;
		}
		g_hash_table_insert(oldest, delivery->notice->key, delivery);
		g_ptr_array_add(sendable, delivery);
	}
	return sendable;
}

static double due_time(const struct recipient *recipient, const struct delivery *delivery)
{
	if (!delivery->announced)
		return 0;
	if (!delivery->notice->resolved)
		return delivery->resend_at;
	return recipient->runtime->signal ? 0 : delivery->shown_until;
}

static void post(struct recipient *recipient, const json_t *batch)
{
	g_autofree char *body = json_line(batch);

	recipient->posted_at = clock_monotonic_s();
	recipient->post =
		http_post_start(recipient->client, recipient->endpoint, body, on_answer, recipient);
	if (!recipient->post)
		retry_later(recipient, "libcurl cannot start a request");
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct recipient *recipient = timer->data;
	g_autoptr(GPtrArray) sendable = list_sendable(recipient);
	g_autoptr(json_t) batch = json_array();
	const double now = clock_monotonic_s();
	double next = INFINITY;

	(void) loop, (void) events;
	for (guint i = 0; i < sendable->len && json_array_size(batch) < BATCH_LIMIT; i++) {
		struct delivery *delivery = sendable->pdata[i];
		const bool resolution = delivery->announced && delivery->notice->resolved;
		const double due = due_time(recipient, delivery);

		next = MIN(next, due);
		if (due > now)
			continue;
		delivery->sending = resolution ? SENT_AS_RESOLVED : SENT_AS_FIRING;
		json_array_append_new(batch, notice_json(delivery->notice, resolution));
	}
	if (json_array_size(batch))
		post(recipient, batch);
	else
		wake_in(recipient, next - now);
}

struct recipient *recipient_new(struct runtime *runtime, struct http_client *client,
				const char *endpoint)
{
	struct recipient *recipient = g_new0(struct recipient, 1);

	recipient->runtime = runtime;
	recipient->client = client;
	recipient->endpoint = g_strdup(endpoint);
	ev_timer_init(&recipient->due, on_due, 0, 0);
	recipient->due.data = recipient;
	return recipient;
}

void recipient_free(gpointer data)
{
	struct recipient *recipient = data;

	http_post_cancel(recipient->post);
	ev_timer_stop(recipient->runtime->loop, &recipient->due);
	while (recipient->deliveries.head) {
		if (is_owed(recipient->deliveries.head->data))
			count_drop(recipient);
		forget(recipient, recipient->deliveries.head);
	}
	report_drops(recipient);
	g_free(recipient->endpoint);
	g_free(recipient);
}

gboolean recipient_is_at(gconstpointer recipient, gconstpointer endpoint)
{
	return !strcmp(((const struct recipient *) recipient)->endpoint, endpoint);
}

void recipient_add(struct recipient *recipient, struct notice *notice)
{
	struct delivery *delivery = g_new0(struct delivery, 1);

	delivery->notice = g_rc_box_acquire(notice);
	delivery->late = recipient->failing_since != 0;
	g_queue_push_tail(&recipient->deliveries, delivery);
	wake(recipient);
}

static void drop_oldest_resolved(struct recipient *recipient)
{
	for (GList *link = recipient->deliveries.head; link; link = link->next) {
		const struct delivery *delivery = link->data;

		if (!delivery->notice->resolved || delivery->sending != NOT_SENT)
			continue;
		if (!recipient->drops)
			log_warning("dropping alerts: Alertmanager at %s is %d behind; check it",
				    recipient->endpoint, RECIPIENT_QUEUE_LIMIT);
		count_drop(recipient);
		forget(recipient, link);
		return;
	}
}

void recipient_count_resolution(struct recipient *recipient)
{
	if (++recipient->resolved_count > RECIPIENT_QUEUE_LIMIT &&
	    (recipient->runtime->live || is_given_up(recipient)))
		drop_oldest_resolved(recipient);
	wake(recipient);
}

size_t recipient_backlog(const struct recipient *recipient)
{
	size_t owed = 0;

	if (is_given_up(recipient))
		return 0;
	for (const GList *link = recipient->deliveries.head; link; link = link->next)
		owed += is_owed(link->data);
	return owed;
}
