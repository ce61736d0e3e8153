#include "src/outputs/alertmanager/settings.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CREDENTIALS_BYTES_LIMIT 8192
#define API_PATH "/api/v2/alerts"
#define CA_BYTES_LIMIT (4 << 20)

static bool has_control(const char *text)
{
	while (*text && !g_ascii_iscntrl(*text))
		text++;
	return *text;
}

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

char *alertmanager_endpoint(const char *url)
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

char *alertmanager_authorization(const char *path, struct failure *failure)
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

bool alertmanager_check_ca(const char *path, struct failure *failure)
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
	return is_forbidden(value) || alertmanager_check_ca(value, failure);
}

static bool check_credentials(const char *value, struct failure *failure)
{
	g_autofree char *authorization = alertmanager_authorization(value, failure);

	return authorization || is_forbidden(value);
}

#define AT(member) offsetof(struct alertmanager_settings, member)

/* clang-format off */
const struct option_row alertmanager_rows[] = {
	{ { "alertmanager", "URL", "Push alerts there; repeatable, for a cluster", 0 },
	  FOR_ALERTING, OPTION_LIST, AT(urls), .check = check_url },
	{ { "alertmanager-ca", "FILE", "Trust these certificates for it", 0 },
	  FOR_ALERTING, OPTION_TEXT, AT(ca), .check = check_ca },
	{ { "alertmanager-credentials", "FILE", "Holds USER:PASSWORD or a bearer token", 0 },
	  FOR_ALERTING, OPTION_TEXT, AT(credentials), .check = check_credentials },
	{ .uses = 0 },
};
/* clang-format on */
