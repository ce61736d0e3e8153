#include "live/relay/url.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

/* Each take_*() moves the cursor past what it accepts. */

static bool take_prefix(const char **cursor, const char *prefix)
{
	if (!g_str_has_prefix(*cursor, prefix))
		return false;
	*cursor += strlen(prefix);
	return true;
}

static bool take_until(const char **cursor, const char *stops, char *out, size_t size)
{
	const size_t length = strcspn(*cursor, stops);

	if (length == 0 || length >= size)
		return false;
	g_strlcpy(out, *cursor, length + 1);
	*cursor += length;
	return true;
}

static bool take_relay_name(const char **cursor, struct relay_address *relay)
{
	if (!take_prefix(cursor, "net://") && !take_prefix(cursor, "net4://") &&
	    !take_prefix(cursor, "net6://"))
		return false;
	if (take_prefix(cursor, "["))
		return take_until(cursor, "] ", relay->name, sizeof(relay->name)) &&
		       take_prefix(cursor, "]");
	return take_until(cursor, ":/ *?", relay->name, sizeof(relay->name));
}

static bool take_optional_port(const char **cursor, uint16_t *port)
{
	char digits[8];
	guint64 number;

	if (!take_prefix(cursor, ":"))
		return true;
	if (!take_until(cursor, ":/", digits, sizeof(digits)) ||
	    !g_ascii_string_to_unsigned(digits, 10, 1, UINT16_MAX, &number, NULL))
		return false;
	*port = (uint16_t) number;
	return true;
}

static bool at_end(const char *cursor)
{
	return !*cursor || !strcmp(cursor, "/");
}

bool url_parse(const char *text, struct live_url *url, struct failure *failure)
{
	const char *cursor = text;
	const char *problem = NULL;

	*url = (struct live_url){ .relay.port = RELAY_LIVE_PORT, .host = "*", .session = "*" };
	if (!take_relay_name(&cursor, &url->relay))
		problem = "it does not start with net:// and a relay's name";
	else if (!take_optional_port(&cursor, &url->relay.port))
		problem = "its port is not a number from 1 to 65535";
	else if (!at_end(cursor) &&
		 !(take_prefix(&cursor, "/host/") &&
		   take_until(&cursor, "/", url->host, sizeof(url->host)) &&
		   take_prefix(&cursor, "/") &&
		   take_until(&cursor, "/", url->session, sizeof(url->session)) && at_end(cursor)))
		problem = "its path is not /host/HOST/SESSION";
	if (!problem)
		return true;
	return failure_set(failure,
			   "bad URL '%s': %s; write net://RELAY[:PORT] or "
			   "net://RELAY[:PORT]/host/HOST/SESSION",
			   text, problem);
}

bool url_parse_feed(const char *text, struct relay_address *control, uint16_t *data_port,
		    struct failure *failure)
{
	const char *cursor = text;

	control->port = RELAY_CONTROL_PORT;
	*data_port = RELAY_DATA_PORT;
	if (take_relay_name(&cursor, control) && take_optional_port(&cursor, &control->port) &&
	    take_optional_port(&cursor, data_port) && at_end(cursor))
		return true;
	return failure_set(failure, "bad URL '%s'; write net://RELAY[:CONTROL_PORT[:DATA_PORT]]",
			   text);
}

static bool name_matches(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

bool url_matches(const struct live_url *url, const char *host, const char *session)
{
	return name_matches(url->host, host) && name_matches(url->session, session);
}

bool url_is_exact(const struct live_url *url)
{
	return !strpbrk(url->host, "*?[") && !strpbrk(url->session, "*?[");
}

char *url_format(const struct relay_address *relay, const char *host, const char *session)
{
	GString *url = g_string_new(NULL);

	g_string_printf(url, strchr(relay->name, ':') ? "net://[%s]:%u" : "net://%s:%u",
			relay->name, relay->port);
	if (host)
		g_string_append_printf(url, "/host/%s/%s", host, session);
	return g_string_free(url, FALSE);
}
