/* --alertmanager: follows which alerts are firing, and has each Alertmanager told. */
#include "live/system/clock.h"
#include "src/outputs/alertmanager/recipient.h"
#include "src/outputs/alertmanager/settings.h"

struct pusher {
	const struct output_context *context;
	struct http_client *client; /* NULL until there has been a recipient */
	GPtrArray *recipients;
	/* The firing notices; empty while there is no recipient. */
	GHashTable *by_alert; /* by serial */
	GHashTable *keys;
};

static void fire(struct pusher *pusher, const struct record *record)
{
	if (g_hash_table_contains(pusher->by_alert, &record->serial))
		return;

	struct notice *notice = notice_new(record);

	for (unsigned copy = 2; g_hash_table_contains(pusher->keys, notice->key); copy++)
		notice_set_copy(notice, copy);
	g_hash_table_add(pusher->keys, notice->key);
	g_hash_table_insert(pusher->by_alert, (gpointer) &record->serial, notice);
	for (guint i = 0; i < pusher->recipients->len; i++)
		recipient_add(pusher->recipients->pdata[i], notice);
}

static void resolve(struct pusher *pusher, const struct record *record)
{
	fire(pusher, record->fired);

	struct notice *notice = g_hash_table_lookup(pusher->by_alert, &record->serial);

	notice_resolve(notice, record);
	for (guint i = 0; i < pusher->recipients->len; i++)
		recipient_take_resolution(pusher->recipients->pdata[i], notice);
	g_hash_table_remove(pusher->keys, notice->key);
	g_hash_table_remove(pusher->by_alert, &record->serial);
}

static void alertmanager_deliver(void *self, const struct record *record)
{
	struct pusher *pusher = self;

	if (!pusher->recipients->len)
		return;
	if (!record->fired)
		fire(pusher, record);
	else
		resolve(pusher, record);
}

static void alertmanager_update(void *self, const struct record *current)
{
	struct notice *notice =
		g_hash_table_lookup(((struct pusher *) self)->by_alert, &current->serial);

	if (!notice)
		return;
	record_unref(notice->current);
	notice->current = record_ref(current);
}

/* Takes up the alerts that fired under an earlier watcher, or while there was no recipient. */
static void catch_up(struct pusher *pusher)
{
	const struct alerts *alerts = pusher->context->alerts;

	for (const GList *link = alerts->carried.records.head; link; link = link->next)
		fire(pusher, link->data);
	for (guint i = 0; i < alerts->scopes->len; i++) {
		g_autoptr(GPtrArray) records = scope_list_firing(alerts->scopes->pdata[i], false);

		for (guint j = 0; j < records->len; j++)
			fire(pusher, records->pdata[j]);
	}
}

static void alertmanager_list(const void *self, GPtrArray *names)
{
	const GPtrArray *recipients = ((const struct pusher *) self)->recipients;

	for (guint i = 0; i < recipients->len; i++)
		g_ptr_array_add(names, g_strdup(recipient_endpoint(recipients->pdata[i])));
}

/* What still fires has been taken up already. */
static void alertmanager_resume(void *self, const char *endpoint, const struct record *record,
				bool has_heard)
{
	const struct pusher *pusher = self;
	guint index;

	if (!record->fired || !g_ptr_array_find_with_equal_func(pusher->recipients, endpoint,
								recipient_is_at, &index))
		return;

	struct notice *notice = notice_new(record->fired);

	notice_resolve(notice, record);
	recipient_resume(pusher->recipients->pdata[index], notice, has_heard);
	notice_unref(notice);
}

static void alertmanager_hurry(void *self, bool hands_over)
{
	const GPtrArray *recipients = ((const struct pusher *) self)->recipients;

	for (guint i = 0; i < recipients->len; i++)
		recipient_hurry(recipients->pdata[i], hands_over);
}

/* A recipient that stays across a reload keeps its queue. A new one is told what is firing. */
static void keep_or_add(struct pusher *pusher, GPtrArray *old, const char *url)
{
	g_autofree char *endpoint = alertmanager_endpoint(url);
	guint index;

	if (g_ptr_array_find_with_equal_func(pusher->recipients, endpoint, recipient_is_at, NULL))
		return;
	if (g_ptr_array_find_with_equal_func(old, endpoint, recipient_is_at, &index)) {
		g_ptr_array_add(pusher->recipients, g_ptr_array_steal_index(old, index));
		return;
	}

	struct recipient *recipient = recipient_new(pusher->context, pusher->client, endpoint);
	g_autoptr(GList) firing = g_hash_table_get_values(pusher->by_alert);

	for (const GList *link = firing; link; link = link->next)
		recipient_add(recipient, link->data);
	g_ptr_array_add(pusher->recipients, recipient);
}

static bool prepare_client(struct pusher *pusher, const struct alertmanager_settings *settings,
			   struct failure *failure)
{
	const char *credentials = settings->credentials;
	g_autofree char *authorization =
		credentials ? alertmanager_authorization(credentials, failure) : NULL;

	if ((credentials && !authorization) ||
	    (settings->ca && !alertmanager_check_ca(settings->ca, failure)))
		return false;
	if (!pusher->client &&
	    !(pusher->client = http_client_new(pusher->context->runtime->loop, failure)))
		return false;
	http_client_secure(pusher->client, settings->ca, authorization);
	return true;
}

static bool alertmanager_configure(void *self, const void *values, struct failure *failure)
{
	struct pusher *pusher = self;
	const struct alertmanager_settings *settings = values;
	const GPtrArray *urls = settings->urls;
	GPtrArray *old = pusher->recipients;

	if (urls->len && !prepare_client(pusher, settings, failure))
		return false;
	pusher->recipients = g_ptr_array_new_with_free_func(recipient_free);
	for (guint i = 0; i < urls->len; i++)
		keep_or_add(pusher, old, urls->pdata[i]);
	g_ptr_array_unref(old);
	if (urls->len) {
		catch_up(pusher);
	} else {
		g_hash_table_remove_all(pusher->keys);
		g_hash_table_remove_all(pusher->by_alert);
	}
	return true;
}

static size_t alertmanager_backlog(const void *self)
{
	const struct pusher *pusher = self;
	size_t backlog = 0;

	for (guint i = 0; i < pusher->recipients->len; i++)
		backlog += recipient_backlog(pusher->recipients->pdata[i]);
	return backlog;
}

static void alertmanager_open(void *self, const struct output_context *context)
{
	struct pusher *pusher = self;

	pusher->context = context;
	pusher->recipients = g_ptr_array_new_with_free_func(recipient_free);
	pusher->by_alert = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, notice_unref);
	pusher->keys = g_hash_table_new(g_str_hash, g_str_equal);
}

static void alertmanager_close(void *self)
{
	struct pusher *pusher = self;

	g_ptr_array_unref(pusher->recipients);
	g_hash_table_unref(pusher->keys);
	g_hash_table_unref(pusher->by_alert);
	http_client_free(pusher->client);
}

const struct output_kind alertmanager_output = {
	.options = { alertmanager_rows, .size = sizeof(struct alertmanager_settings) },
	.size = sizeof(struct pusher),
	.open = alertmanager_open,
	.close = alertmanager_close,
	.configure = alertmanager_configure,
	.acts = true,
	.deliver = alertmanager_deliver,
	.update = alertmanager_update,
	.backlog = alertmanager_backlog,
	.hurry = alertmanager_hurry,
	.owed = alertmanager_backlog,
	.list_recipients = alertmanager_list,
	.resume = alertmanager_resume,
};
