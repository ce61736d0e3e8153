/* --alertmanager: follows which alerts are firing, and has each Alertmanager told. */
#include "live/system/clock.h"
#include "src/outputs/alertmanager/recipient.h"
#include "src/outputs/output.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CREDENTIALS_BYTES_LIMIT 8192
#define API_PATH "/api/v2/alerts"
#define CA_BYTES_LIMIT (4 << 20)

struct alertmanager_settings {
	GPtrArray *urls;
	char *ca, *credentials; /* paths */
};

struct pusher {
	const struct output_context *context;
	struct http_client *client; /* NULL until there has been a recipient */
	GPtrArray *recipients;
	/* The firing notices; empty while there is no recipient. */
	GHashTable *by_alert;
	GHashTable *keys;
};

static bool has_control(const char *text)
{
	while (*text && !g_ascii_iscntrl(*text))
		text++;
	return *text;
}

/* No message here or below quotes what may be a secret. */
static bool check_url(const char *url, struct failure *failure)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
	const char *scheme = uri ? g_uri_get_scheme(uri) : "";

	if (strpbrk(url, "@?#"))
		return failure_set(failure, "the URL has a user, a query or a fragment; leave that "
					    "out, and use alertmanager-credentials for secrets");
	if ((strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) || !g_uri_get_host(uri) ||
	    !*g_uri_get_host(uri) || !g_uri_get_port(uri) || strchr(url, ' ') || has_control(url))
		return failure_set(failure,
				   "'%s' is not an http or https URL; write http://HOST:9093, say",
				   url);
	return true;
}

/* Where the Alertmanager at `url` takes alerts, for g_free(). */
static char *endpoint_of(const char *url)
{
	GString *endpoint = g_string_new(url);

	while (g_str_has_suffix(endpoint->str, "/"))
		g_string_truncate(endpoint, endpoint->len - 1);
	if (!g_str_has_suffix(endpoint->str, API_PATH))
		g_string_append(endpoint, API_PATH);
	return g_string_free(endpoint, FALSE);
}

/* Only a regular file can be read again at each reload, and without blocking. */
static char *read_file(const char *path, long limit, struct failure *failure)
{
	struct stat status;
	char *text = NULL;
	const bool found = !stat(path, &status);

	if (found && (!S_ISREG(status.st_mode) || status.st_size > limit))
		failure_set(failure, "%s is not a regular file of up to %ld KiB; check the path",
			    path, limit >> 10);
	else if (!found || !g_file_get_contents(path, &text, NULL, NULL))
		failure_set(failure, "cannot read %s: %s; check the path and its permissions", path,
			    strerror(errno));
	return text;
}

/* The Authorization header for the credentials in a file, for g_free(); or NULL. */
static char *read_authorization(const char *path, struct failure *failure)
{
	g_autofree char *text = read_file(path, CREDENTIALS_BYTES_LIMIT, failure);

	if (!text)
		return NULL;

	const char *secret = g_strstrip(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));

	if (!*secret || has_control(secret)) {
		failure_set(failure,
			    "%s is not one line of text; write USER:PASSWORD or a token in it",
			    path);
		return NULL;
	}
	if (g_str_has_prefix(secret, "Bearer "))
		return g_strconcat("Authorization: ", secret, NULL);
	if (!strchr(secret, ':'))
		return g_strconcat("Authorization: Bearer ", secret, NULL);

	g_autofree char *encoded = g_base64_encode((const guchar *) secret, strlen(secret));

	return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static bool holds_certificates(const char *path, struct failure *failure)
{
	g_autofree char *text = read_file(path, CA_BYTES_LIMIT, failure);

	return text && (strstr(text, "CERTIFICATE-----") ||
			failure_set(failure, "%s holds no certificate; give a PEM file", path));
}

/* Whoever only queries may share the watcher's file without being allowed to read its secrets. */
static bool is_forbidden(const char *path)
{
	return access(path, R_OK) && errno == EACCES;
}

static bool check_ca(const char *value, struct failure *failure)
{
	return is_forbidden(value) || holds_certificates(value, failure);
}

static bool check_credentials(const char *value, struct failure *failure)
{
	g_autofree char *authorization = read_authorization(value, failure);

	return authorization || is_forbidden(value);
}

#define AT(member) offsetof(struct alertmanager_settings, member)

/* clang-format off */
static const struct option_row rows[] = {
	{ { "alertmanager", "URL", "Push alerts there; repeatable, for a cluster", 0 },
	  FOR_ALERTING, OPTION_LIST, AT(urls), .check = check_url },
	{ { "alertmanager-ca", "FILE", "Trust these certificates for it", 0 },
	  FOR_ALERTING, OPTION_TEXT, AT(ca), .check = check_ca },
	{ { "alertmanager-credentials", "FILE", "Holds USER:PASSWORD or a bearer token", 0 },
	  FOR_ALERTING, OPTION_TEXT, AT(credentials), .check = check_credentials },
	{ .uses = 0 },
};
/* clang-format on */

/* Two relays may carry the same trace, so an id is unique only within its session. */
static char *alert_key(const struct view *view, const struct record *record)
{
	return g_strdup_printf("%p %s", (const void *) view, record->id);
}

static void fire(struct pusher *pusher, const struct view *view, const struct record *record)
{
	g_autofree char *key = alert_key(view, record);

	if (g_hash_table_contains(pusher->by_alert, key))
		return;

	struct notice *notice = notice_new(record);

	for (unsigned copy = 2; g_hash_table_contains(pusher->keys, notice->key); copy++)
		notice_set_copy(notice, copy);
	g_hash_table_add(pusher->keys, notice->key);
	g_hash_table_insert(pusher->by_alert, g_steal_pointer(&key), notice);
	for (guint i = 0; i < pusher->recipients->len; i++)
		recipient_add(pusher->recipients->pdata[i], notice);
}

static void resolve(struct pusher *pusher, const struct view *view, const struct record *record)
{
	g_autofree char *key = alert_key(view, record);
	struct notice *notice = g_hash_table_lookup(pusher->by_alert, key);

	if (!notice)
		return;
	notice->resolved = record_ref(record);
	notice->ends_at = clock_wall_ns();
	for (guint i = 0; i < pusher->recipients->len; i++)
		recipient_count_resolution(pusher->recipients->pdata[i]);
	g_hash_table_remove(pusher->keys, notice->key);
	g_hash_table_remove(pusher->by_alert, key);
}

static void alertmanager_deliver(void *self, const struct view *view, const struct record *record)
{
	struct pusher *pusher = self;

	if (!pusher->recipients->len)
		return;
	if (!record->fired)
		fire(pusher, view, record);
	else
		resolve(pusher, view, record);
}

/* Takes up the alerts that fired while there was no recipient. */
static void catch_up(struct pusher *pusher)
{
	for (guint i = 0; i < pusher->context->alerts->scopes->len; i++) {
		const struct scope *scope = pusher->context->alerts->scopes->pdata[i];
		g_autoptr(GPtrArray) records = scope_list_firing(scope);

		for (guint j = 0; j < records->len; j++)
			fire(pusher, &scope->view, records->pdata[j]);
	}
}

/* A recipient that stays across a reload keeps its queue. A new one is told what is firing. */
static void keep_or_add(struct pusher *pusher, GPtrArray *old, const char *url)
{
	g_autofree char *endpoint = endpoint_of(url);
	guint index;

	if (g_ptr_array_find_with_equal_func(pusher->recipients, endpoint, recipient_is_at, NULL))
		return;
	if (g_ptr_array_find_with_equal_func(old, endpoint, recipient_is_at, &index)) {
		g_ptr_array_add(pusher->recipients, g_ptr_array_steal_index(old, index));
		return;
	}

	struct recipient *recipient =
		recipient_new(pusher->context->runtime, pusher->client, endpoint);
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
		credentials ? read_authorization(credentials, failure) : NULL;

	if ((credentials && !authorization) ||
	    (settings->ca && !holds_certificates(settings->ca, failure)))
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
	pusher->by_alert = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, notice_unref);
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
	.options = { rows, .size = sizeof(struct alertmanager_settings) },
	.size = sizeof(struct pusher),
	.open = alertmanager_open,
	.close = alertmanager_close,
	.configure = alertmanager_configure,
	.deliver = alertmanager_deliver,
	.backlog = alertmanager_backlog,
};
