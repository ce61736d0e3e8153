#include "live/listing.h"
#include "src/commands/commands.h"
#include "src/util/cli.h"
#include "src/util/log.h"
#include "src/util/text.h"
#include "src/util/units.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_URL "net://127.0.0.1"

enum column {
	COLUMN_HOST,
	COLUMN_SESSION,
	COLUMN_TIMER,
	COLUMN_STREAMS,
	COLUMN_VIEWERS,
	COLUMN_URL,
	COLUMN_COUNT,
};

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

static int64_t live_timer_ns(const struct relay_session *session)
{
	return session->live_timer_us * INT64_C(1000);
}

static json_t *json_text(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string(valid);
}

static void print_json(const struct relay_address *relay, const struct relay_session *session)
{
	g_autofree char *url = url_format(relay, session->host, session->name);
	json_t *record = json_pack(
		"{si ss so so so sI sI sI}", "version", 1, "type", "session", "url", json_text(url),
		"host", json_text(session->host), "session", json_text(session->name),
		"live_timer_ns", (json_int_t) live_timer_ns(session), "streams",
		(json_int_t) session->streams, "viewers", (json_int_t) session->viewers);

	json_dumpf(record, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(record);
}

static void add_row(GPtrArray *cells, const struct relay_address *relay,
		    const struct relay_session *session)
{
	g_autofree char *url = url_format(relay, session->host, session->name);
	const struct short_text timer = units_duration(live_timer_ns(session));

	g_ptr_array_add(cells, text_printable(session->host));
	g_ptr_array_add(cells, text_printable(session->name));
	g_ptr_array_add(cells, g_strdup(session->live_timer_us ? timer.text : "not live"));
	g_ptr_array_add(cells, g_strdup_printf("%u", session->streams));
	g_ptr_array_add(cells, g_strdup_printf("%u", session->viewers));
	g_ptr_array_add(cells, text_printable(url));
}

/* In a terminal's columns. */
static int width_of(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text)) {
		const gunichar character = g_utf8_get_char(text);

		width += g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
	}
	return width;
}

static void print_table(const struct relay_address *relay, const struct relay_session *sessions,
			size_t count)
{
	static const char *const titles[COLUMN_COUNT] = { "HOST",    "SESSION", "TIMER",
							  "STREAMS", "VIEWERS", "URL" };
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	int widths[COLUMN_COUNT] = { 0 };

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		g_ptr_array_add(cells, g_strdup(titles[i]));
	for (size_t i = 0; i < count; i++)
		add_row(cells, relay, &sessions[i]);
	for (guint i = 0; i < cells->len; i++)
		widths[i % COLUMN_COUNT] = MAX(widths[i % COLUMN_COUNT], width_of(cells->pdata[i]));
	for (guint i = 0; i < cells->len; i++) {
		const char *cell = cells->pdata[i];
		const enum column column = i % COLUMN_COUNT;
		const int padding = widths[column] - width_of(cell);

		if (column == COLUMN_URL)
			puts(cell);
		else if (column >= COLUMN_TIMER)
			printf("%*s%s  ", padding, "", cell);
		else
			printf("%s%*s  ", cell, padding, "");
	}
}

int command_sessions(int argc, char **argv)
{
	bool json = !isatty(STDOUT_FILENO);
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
	else if (!json)
		print_table(&url.relay, sessions, count);
	for (size_t i = 0; json && i < count; i++)
		print_json(&url.relay, &sessions[i]);
	if (!fflush(stdout) || errno == EPIPE)
		return STATUS_OK;
	failure_set(&failure, "cannot write the list: %s; check where stdout leads",
		    strerror(errno));
	return cli_fail(STATUS_FAILED, &failure);
}
