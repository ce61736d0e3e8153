#include "live/relay/listing.h"
#include "src/commands/commands.h"
#include "src/util/cli.h"
#include "src/util/log.h"
#include "src/util/table.h"
#include "src/util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_URL "net://127.0.0.1"

static const struct cli_option option_table[] = {
	{ "format", "text|json", "Default: text on a terminal, otherwise JSON Lines", 0 },
	{ 0 },
};

static bool take_format(void *context, size_t index, const char *value, struct failure *failure)
{
	bool *json = context;

	(void) index;
	*json = !strcmp(value, "json");
	return *json || !strcmp(value, "text") ||
	       failure_set(failure, "'%s' is not a format; choose text or json", value);
}

static const struct cli_command command = {
	.name = "sessions",
	.operands = "[URL]",
	.description = "Lists the sessions on a relay, with the URL to watch each by.\n"
		       "The default is " DEFAULT_URL ".",
	.examples = "  schedwatch sessions\n"
		    "  schedwatch sessions net://relay:6344\n"
		    "  schedwatch sessions 'net://relay/host/hv*/*' --format json\n",
	.options = option_table,
	.take = take_format,
};

static int compare_names(const void *left, const void *right)
{
	const struct relay_session *a = left, *b = right;
	const int order = strcmp(a->host, b->host);

	return order ? order : strcmp(a->name, b->name);
}

/* Keeps what the URL matches, sorted, with each session's domains as one. Returns how many. */
static size_t select_sessions(struct relay_session *sessions, size_t count,
			      const struct live_url *url)
{
	size_t kept = 0;

	if (count)
		qsort(sessions, count, sizeof(*sessions), compare_names);
	for (size_t i = 0; i < count; i++) {
		const struct relay_session *domain = &sessions[i];
		struct relay_session *last = kept ? &sessions[kept - 1] : NULL;

		if (last && !compare_names(last, domain)) {
			last->streams += domain->streams;
			last->viewers = MAX(last->viewers, domain->viewers);
			last->live_timer_us = MAX(last->live_timer_us, domain->live_timer_us);
		} else if (url_matches(url, domain->host, domain->name)) {
			sessions[kept++] = *domain;
		}
	}
	return kept;
}

/* Bytes that are not UTF-8 are spelt out here, since JSON cannot carry them to the table. */
static void put_printable(json_t *row, const char *key, const char *text)
{
	g_autofree char *printable = text_printable(text);

	json_put(row, key, json_string(printable));
}

static void print_sessions(const struct relay_address *relay, const struct relay_session *sessions,
			   size_t count, bool as_json)
{
	g_autoptr(json_t) rows = json_array();
	g_autoptr(GString) table = g_string_new(NULL);

	for (const struct relay_session *session = sessions; session < sessions + count;
	     session++) {
		g_autofree char *url = url_format(relay, session->host, session->name);
		const json_int_t timer_ns = session->live_timer_us * INT64_C(1000);
		json_t *row = json_pack(
			"{si ss so so so sI sI sI}", "version", RECORD_VERSION, "type", "session",
			"url", json_text(url), "host", json_text(session->host), "session",
			json_text(session->name), "live_timer_ns", timer_ns, "streams",
			(json_int_t) session->streams, "viewers", (json_int_t) session->viewers);
		g_autofree char *line = json_line(row);

		if (as_json)
			fputs(line, stdout);
		put_printable(row, "host", session->host);
		put_printable(row, "session", session->name);
		put_printable(row, "url", url);
		json_put(row, "timer_ns",
			 timer_ns ? json_integer(timer_ns) : json_string("not live"));
		json_array_append_new(rows, row);
	}
	if (!as_json)
		table_append(table, "", rows, "host session timer_ns streams viewers url");
	fputs(table->str, stdout);
}

int command_sessions(int argc, char **argv)
{
	bool json = cli_wants_json(NULL);
	const char *const *operands = cli_parse(&command, argc, argv, &json);
	const char *text = operands[0] ? operands[0] : DEFAULT_URL;
	struct failure failure = { "sessions takes one URL; see 'schedwatch sessions --help'" };
	g_autofree struct relay_session *sessions = NULL;
	struct live_url url;
	size_t count;

	if ((operands[0] && operands[1]) || !url_parse(text, &url, &failure))
		return cli_fail(STATUS_USAGE, &failure);
	if (!listing_fetch(&url.relay, &sessions, &count, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	count = select_sessions(sessions, count, &url);
	if (!count)
		log_info(
			"no sessions at %s; 'lttng create --live' or 'schedwatch replay' makes one",
			text);
	else
		print_sessions(&url.relay, sessions, count, json);
	if (!fflush(stdout) || errno == EPIPE)
		return STATUS_OK;
	failure_set(&failure, "cannot write the list: %s; check where stdout leads",
		    strerror(errno));
	return cli_fail(STATUS_FAILED, &failure);
}
