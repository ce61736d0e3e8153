#include "src/outputs/alertmanager/http_client.h"

#include "live/system/library.h"

/* Its checks are macros that cannot stand for a member of a table. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <glib.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
	X(curl_easy_cleanup) X(curl_easy_getinfo) X(curl_easy_init) X(curl_easy_setopt) \
	X(curl_easy_strerror) X(curl_global_init) X(curl_multi_add_handle) \
	X(curl_multi_cleanup) X(curl_multi_info_read) X(curl_multi_init) \
	X(curl_multi_remove_handle) X(curl_multi_setopt) X(curl_multi_socket_action) \
	X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */
DEFINE_LIBRARY(libcurl, CURL_SONAME, LIBCURL_FUNCTIONS)

struct http_client {
	struct ev_loop *loop;
	CURLM *multi;
	GHashTable *watchers; /* ev_io, by descriptor */
	ev_timer due;
	char *ca_path, *authorization;
};

struct http_post {
	struct http_client *client;
	CURL *easy;
	struct curl_slist *headers;
	http_done *done;
	void *context;
	char error[CURL_ERROR_SIZE];
};

void http_post_cancel(struct http_post *post)
{
	if (!post)
		return;
	libcurl.curl_multi_remove_handle(post->client->multi, post->easy);
	libcurl.curl_easy_cleanup(post->easy);
	libcurl.curl_slist_free_all(post->headers);
	g_free(post);
}

static void finish(CURL *easy, CURLcode result)
{
	void *private = NULL;
	long status = 0;

	libcurl.curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
	if (result == CURLE_OK)
		libcurl.curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);

	const struct http_post post = *(struct http_post *) private;

	http_post_cancel(private);
	post.done(post.context, status,
		  *post.error ? post.error : libcurl.curl_easy_strerror(result));
}

static void act(struct http_client *client, curl_socket_t socket, int events)
{
	const CURLMsg *message;
	int count;

	libcurl.curl_multi_socket_action(client->multi, socket, events, &count);
	while ((message = libcurl.curl_multi_info_read(client->multi, &count)))
		if (message->msg == CURLMSG_DONE)
			finish(message->easy_handle, message->data.result);
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
	(void) loop;
	act(io->data, io->fd,
	    (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void watcher_free(gpointer data)
{
	ev_io *io = data;

	ev_io_stop(((struct http_client *) io->data)->loop, io);
	g_free(io);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *unused)
{
	struct http_client *client = context;

	(void) easy, (void) unused;
	g_hash_table_remove(client->watchers, GINT_TO_POINTER(socket));
	if (wanted == CURL_POLL_REMOVE)
		return 0;

	ev_io *io = g_new0(ev_io, 1);

	ev_io_init(io, on_ready, socket,
		   (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
	io->data = client;
	ev_io_start(client->loop, io);
	g_hash_table_insert(client->watchers, GINT_TO_POINTER(socket), io);
	return 0;
}

static int set_timer(CURLM *multi, long ms, void *context)
{
	struct http_client *client = context;

	(void) multi;
	ev_timer_stop(client->loop, &client->due);
	if (ms >= 0) {
		/* libcurl does not ask again if it is woken early. */
		ev_now_update(client->loop);
		ev_timer_set(&client->due, ms ? (double) (ms + 1) / 1e3 : 0, 0);
		ev_timer_start(client->loop, &client->due);
	}
	return 0;
}

/* There is no curl_global_cleanup(), since an abandoned look-up may still be using the library. */
struct http_client *http_client_new(struct ev_loop *loop, struct failure *failure)
{
	if (!load_libcurl(failure))
		return NULL;

	CURLM *multi =
		libcurl.curl_global_init(CURL_GLOBAL_DEFAULT) ? NULL : libcurl.curl_multi_init();

	if (!multi) {
		failure_set(failure, "libcurl cannot start; check that curl works on this machine");
		return NULL;
	}

	struct http_client *client = g_new(struct http_client, 1);

	*client = (struct http_client){ .loop = loop, .multi = multi };
	client->watchers = g_hash_table_new_full(NULL, NULL, NULL, watcher_free);
	ev_timer_init(&client->due, on_due, 0, 0);
	client->due.data = client;
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
	return client;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	libcurl.curl_multi_cleanup(client->multi);
	g_hash_table_unref(client->watchers);
	ev_timer_stop(client->loop, &client->due);
	g_free(client->ca_path);
	g_free(client->authorization);
	g_free(client);
}

void http_client_secure(struct http_client *client, const char *ca_path, const char *authorization)
{
	g_free(client->ca_path);
	g_free(client->authorization);
	client->ca_path = g_strdup(ca_path);
	client->authorization = g_strdup(authorization);
}

static size_t discard(const char *data, size_t size, size_t count, void *unused)
{
	(void) data, (void) unused;
	return size * count;
}

/* Neither redirects nor proxies are used, so the credentials go to the URL and nowhere else. */
static void set_options(struct http_post *post)
{
	const struct http_client *client = post->client;

	post->headers = libcurl.curl_slist_append(NULL, "Content-Type: application/json");
	post->headers = libcurl.curl_slist_append(post->headers, "Expect:");
	if (client->authorization)
		post->headers = libcurl.curl_slist_append(post->headers, client->authorization);
	if (client->ca_path) {
		libcurl.curl_easy_setopt(post->easy, CURLOPT_CAINFO, client->ca_path);
		libcurl.curl_easy_setopt(post->easy, CURLOPT_CAPATH, (char *) NULL);
	}
	libcurl.curl_easy_setopt(post->easy, CURLOPT_HTTPHEADER, post->headers);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_USERAGENT, "schedwatch/" SCHEDWATCH_VERSION);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_PROXY, "");
	libcurl.curl_easy_setopt(post->easy, CURLOPT_TIMEOUT_MS, HTTP_REQUEST_LIMIT_MS);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_NOSIGNAL, 1L);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_WRITEFUNCTION, discard);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_ERRORBUFFER, post->error);
	libcurl.curl_easy_setopt(post->easy, CURLOPT_PRIVATE, post);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or else a time-out or a cancellation waits for the thread that looks the name up. */
	libcurl.curl_easy_setopt(post->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

struct http_post *http_post_start(struct http_client *client, const char *url, const char *body,
				  http_done *done, void *context)
{
	CURL *easy = libcurl.curl_easy_init();

	if (!easy)
		return NULL;

	struct http_post *post = g_new(struct http_post, 1);

	*post = (struct http_post){ client, easy, .done = done, .context = context };
	set_options(post);
	if (libcurl.curl_easy_setopt(easy, CURLOPT_URL, url) ||
	    libcurl.curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body) ||
	    libcurl.curl_multi_add_handle(client->multi, easy)) {
		http_post_cancel(post);
		return NULL;
	}
	return post;
}
