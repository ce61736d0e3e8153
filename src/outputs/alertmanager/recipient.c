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
#define HURRIED_PATIENCE_S 2.0 /* with one request */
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
	bool late;  /* an outage held it up */
	bool tried; /* it has been in a request, so it may have been heard of */
	enum sending sending;
	GList link, unheard_link; /* in `deliveries`; in `unheard` if `data` is set */
};

struct recipient {
	struct runtime *runtime;
	const struct output_context *context;
	struct http_client *client;
	char *endpoint;
	GQueue deliveries; /* oldest first */
	GHashTable *by_notice;
	GQueue unheard[SEVERITY_CRITICAL + 1]; /* those that are resolved and have not been tried */
	struct http_post *post;		       /* one at a time, which keeps the order */
	double posted_at;
	double failing_since, retry_delay; /* 0 while it answers */
	long refusal;			   /* the status that was last complained of, or 0 */
	uint64_t drops;			   /* since they were last reported */
	bool hurried, hands_over;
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
	const double now = clock_monotonic_s();

	if (recipient->hurried)
		return recipient->hands_over || recipient->failing_since ||
		       (recipient->post && now - recipient->posted_at > HURRIED_PATIENCE_S);
	return recipient->failing_since && now - recipient->failing_since > PATIENCE_S;
}

static void sign(const struct recipient *recipient, const struct record *record)
{
	recipient->context->sign(recipient->context->context, recipient->endpoint, record);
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

static void leave_unheard(struct recipient *recipient, struct delivery *delivery)
{
	if (g_steal_pointer(&delivery->unheard_link.data))
		g_queue_unlink(&recipient->unheard[delivery->notice->firing->severity],
			       &delivery->unheard_link);
}

static void forget(struct recipient *recipient, struct delivery *delivery)
{
	leave_unheard(recipient, delivery);
	g_queue_unlink(&recipient->deliveries, &delivery->link);
	g_hash_table_remove(recipient->by_notice, delivery->notice);
	notice_unref(delivery->notice);
	g_free(delivery);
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
			sign(recipient, delivery->notice->resolved);
			forget(recipient, delivery);
			continue;
		}
		if (!delivery->announced)
			sign(recipient, delivery->notice->firing);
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

/* News goes before reminders, and the gravest first. */
static gint compare_urgency(gconstpointer a, gconstpointer b)
{
	const struct delivery *first = *(struct delivery *const *) a,
			      *second = *(struct delivery *const *) b;

	return is_owed(first) != is_owed(second) ? is_owed(second) - is_owed(first)
						 : (gint) second->notice->firing->severity -
							   (gint) first->notice->firing->severity;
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
	g_ptr_array_sort(sendable, compare_urgency);
	return sendable;
}

static double due_time(const struct recipient *recipient, const struct delivery *delivery)
{
	if (!delivery->announced)
		return 0;
	if (!delivery->notice->resolved)
		return delivery->resend_at;
	return recipient->runtime->signal || recipient->hurried ? 0 : delivery->shown_until;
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
		leave_unheard(recipient, delivery);
		delivery->tried = true;
		delivery->sending = resolution ? SENT_AS_RESOLVED : SENT_AS_FIRING;
		json_array_append_new(batch, notice_json(delivery->notice, resolution));
	}
	if (json_array_size(batch))
		post(recipient, batch);
	else
		wake_in(recipient, next - now);
}

struct recipient *recipient_new(const struct output_context *context, struct http_client *client,
				const char *endpoint)
{
	struct recipient *recipient = g_new0(struct recipient, 1);

	recipient->runtime = context->runtime;
	recipient->context = context;
	recipient->by_notice = g_hash_table_new(NULL, NULL);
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
		if (!recipient->hands_over && is_owed(recipient->deliveries.head->data))
			count_drop(recipient);
		forget(recipient, recipient->deliveries.head->data);
	}
	report_drops(recipient);
	g_hash_table_unref(recipient->by_notice);
	g_free(recipient->endpoint);
	g_free(recipient);
}

const char *recipient_endpoint(const struct recipient *recipient)
{
	return recipient->endpoint;
}

gboolean recipient_is_at(gconstpointer recipient, gconstpointer endpoint)
{
	return !strcmp(((const struct recipient *) recipient)->endpoint, endpoint);
}

static struct delivery *delivery_new(struct recipient *recipient, struct notice *notice)
{
	struct delivery *delivery = g_new0(struct delivery, 1);

	delivery->notice = g_rc_box_acquire(notice);
	delivery->late = recipient->failing_since != 0;
	delivery->link.data = delivery;
	g_hash_table_insert(recipient->by_notice, notice, delivery);
	wake(recipient);
	return delivery;
}

void recipient_add(struct recipient *recipient, struct notice *notice)
{
	g_queue_push_tail_link(&recipient->deliveries, &delivery_new(recipient, notice)->link);
}

void recipient_resume(struct recipient *recipient, struct notice *notice, bool has_heard)
{
	struct delivery *delivery = delivery_new(recipient, notice);

	delivery->announced = has_heard;
	delivery->late = delivery->tried = true;
	g_queue_push_head_link(&recipient->deliveries, &delivery->link);
}

static void drop_unheard(struct recipient *recipient, guint keep)
{
	guint count = 0;

	for (size_t rank = G_N_ELEMENTS(recipient->unheard); rank-- > 0;) {
		for (GQueue *unheard = &recipient->unheard[rank]; count + unheard->length > keep;) {
			struct delivery *delivery = unheard->head->data;

			if (!recipient->drops && keep)
				log_warning("dropping alerts: Alertmanager at %s is %d behind; "
					    "check it",
					    recipient->endpoint, RECIPIENT_QUEUE_LIMIT);
			count_drop(recipient);
			sign(recipient, delivery->notice->firing);
			sign(recipient, delivery->notice->resolved);
			forget(recipient, delivery);
		}
		count += recipient->unheard[rank].length;
	}
}

void recipient_take_resolution(struct recipient *recipient, const struct notice *notice)
{
	struct delivery *delivery = g_hash_table_lookup(recipient->by_notice, notice);

	if (!delivery->tried) {
		delivery->unheard_link.data = delivery;
		g_queue_push_tail_link(&recipient->unheard[notice->firing->severity],
				       &delivery->unheard_link);
	}
	if (recipient->runtime->live || is_given_up(recipient))
		drop_unheard(recipient, RECIPIENT_QUEUE_LIMIT);
	wake(recipient);
}

void recipient_hurry(struct recipient *recipient, bool hands_over)
{
	recipient->hurried = true;
	recipient->hands_over = hands_over;
	if (!hands_over)
		drop_unheard(recipient, 0);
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
