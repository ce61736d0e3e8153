#include "src/config/options.h"

#include "src/outputs/alertmanager/settings.h"
#include "src/outputs/metrics/http_server.h"
#include "src/util/text.h"

#include <errno.h>
#include <unistd.h>

#define AT(member) offsetof(struct config, member)
#define READING (FOR_ANALYZE | FOR_WATCH | FOR_QUERY)
#define ALERTING (FOR_ANALYZE | FOR_WATCH | FOR_DEMO)
#define SERVING (FOR_WATCH | FOR_DEMO)
#define EVERYWHERE (ALERTING | FOR_QUERY)

static bool check_source(struct config *config, const char *value, struct failure *failure)
{
	struct live_url url;

	(void) config;
	return url_parse(value, &url, failure);
}

static bool check_feed_url(struct config *config, const char *value, struct failure *failure)
{
	struct relay_address control;
	uint16_t data_port;

	(void) config;
	return url_parse_feed(value, &control, &data_port, failure);
}

static bool check_session_name(struct config *config, const char *value, struct failure *failure)
{
	(void) config;
	return (strlen(value) < 128 && !strpbrk(value, "/*?[\\")) ||
	       failure_set(failure, "'%s' cannot name a session; use under 128 plain characters",
			   value);
}

static bool check_directory(struct config *config, const char *value, struct failure *failure)
{
	(void) config;
	return g_file_test(value, G_FILE_TEST_IS_DIR) ||
	       failure_set(failure, "'%s' is not a directory; check the path", value);
}

static bool check_listen(struct config *config, const char *value, struct failure *failure)
{
	struct http_address address;

	(void) config;
	return http_address_parse(value, &address, failure);
}

static bool check_alertmanager(struct config *config, const char *value, struct failure *failure)
{
	g_autofree char *endpoint = alertmanager_endpoint(value, failure);

	(void) config;
	return endpoint;
}

/* Whoever only queries may share the watcher's file without being allowed to read its secrets. */
static bool is_forbidden(const char *path)
{
	return access(path, R_OK) && errno == EACCES;
}

static bool check_ca(struct config *config, const char *value, struct failure *failure)
{
	(void) config;
	return is_forbidden(value) || alertmanager_check_ca(value, failure);
}

static bool check_credentials(struct config *config, const char *value, struct failure *failure)
{
	g_autofree char *authorization = alertmanager_authorization(value, failure);

	(void) config;
	return authorization || is_forbidden(value);
}

static bool apply_assignment(struct config *config, const char *text, struct failure *failure)
{
	g_autofree char *section = g_strdup(text);
	char *value = strchr(section, '=');

	if (value)
		*value++ = 0;

	char *key = strrchr(section, '.');

	if (!value || !key)
		return failure_set(failure,
				   "'%s' is not RULE.KEY=VALUE; write vcpu_stall.above=100ms, say",
				   text);
	*key++ = 0;
	return option_apply_in_section(config, section, g_strstrip(key), g_strstrip(value),
				       failure);
}

static bool apply_guest_name(struct config *config, const char *text, struct failure *failure)
{
	g_auto(GStrv) sides = g_strsplit(text, "=", 2);

	if (g_strv_length(sides) != 2)
		return failure_set(failure, "'%s' is not [HOST/]PID=NAME; write 150=web, say",
				   text);
	return option_apply_in_section(config, "guests", g_strstrip(sides[0]), sides[1], failure);
}

/* clang-format off */
const struct config_option config_options[] = {
	{ { "config", "FILE", "Read settings from this INI file; flags win", 'c' },
	  EVERYWHERE, OPTION_TEXT, .offset = AT(path) },
	{ { "set", "RULE.KEY=VALUE", "Tune a rule; repeatable", 0 },
	  EVERYWHERE, OPTION_ACTION, .check = apply_assignment },
	{ { "vm-name", "[HOST/]PID=NAME", "Name a guest; repeatable", 0 },
	  EVERYWHERE, OPTION_ACTION, .check = apply_guest_name },
	{ { "source", "URL", NULL, 0 },
	  0, OPTION_LIST, AT(sources), .check = check_source },
	{ { "format", "auto|text|json", "By default text on a terminal, otherwise JSON", 0 },
	  EVERYWHERE, OPTION_CHOICE, .offset = AT(format) },
	{ { "summary", NULL, "Print each session's totals when it ends", 0 },
	  ALERTING, OPTION_SWITCH, .offset = AT(summary) },
	{ { "until-end", NULL, "Wait for the sessions, and exit when they end", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(until_end) },
	{ { "fail-on-alert", NULL, "Exit with 3 if any alert fired", 0 },
	  ALERTING, OPTION_SWITCH, .offset = AT(fail_on_alert) },
	{ { "exec", "COMMAND", "Run for each alert, JSON on stdin; repeatable", 0 },
	  ALERTING, OPTION_LIST, .offset = AT(hooks) },
	{ { "exec-timeout", "TIME", "Kill a hook after this long (10s)", 0 },
	  ALERTING, OPTION_QUANTITY, AT(hook_timeout), "10s", UNIT_DURATION, 1e6, 3600e9, NULL },
	{ { "history", "TIME", "How much of the past to keep (60s)", 0 },
	  EVERYWHERE, OPTION_QUANTITY, AT(history), "60s", UNIT_DURATION, 0, 1e18, NULL },
	{ { "history-memory", "SIZE", "The most memory for that, per session (64MiB)", 0 },
	  EVERYWHERE, OPTION_QUANTITY, AT(history_memory), "64MiB", UNIT_BYTES, 0, 1e18, NULL },
	{ { "incident-dir", "DIR", "Save the timeline around each alert", 0 },
	  ALERTING, OPTION_TEXT, .offset = AT(incident_dir) },
	{ { "incident-count", "N", "Keep this many incidents (100)", 0 },
	  ALERTING, OPTION_QUANTITY, AT(incident_count), "100", UNIT_COUNT, 1, 10000, NULL },
	{ { "incident-size", "SIZE", "The largest file of an incident (4MiB)", 0 },
	  ALERTING, OPTION_QUANTITY, AT(incident_size), "4MiB", UNIT_BYTES, 0x1p16, 0x1p28, NULL },
	{ { "sysroot", "DIR", "Where the traced host's binaries are", 0 },
	  READING, OPTION_TEXT, AT(sysroot), .check = check_directory },
	{ { "reader", "auto|native|babeltrace", "Which reader decodes", 0 },
	  EVERYWHERE, OPTION_CHOICE, .offset = AT(reader.choice) },
	{ { "from-start", NULL, "Read sessions from their oldest data", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(reader.from_start) },
	{ { "socket", "PATH", "The query socket, or 'none'", 0 },
	  SERVING | FOR_QUERY, OPTION_TEXT, .offset = AT(socket) },
	{ { "listen", "[ADDRESS:]PORT", "Serve /metrics and /healthz, on loopback by default", 0 },
	  SERVING, OPTION_TEXT, AT(listen), .check = check_listen },
	{ { "alertmanager", "URL", "Push alerts there; repeatable, for a cluster", 0 },
	  ALERTING, OPTION_LIST, AT(alertmanagers), .check = check_alertmanager },
	{ { "alertmanager-ca", "FILE", "Trust these certificates for it", 0 },
	  ALERTING, OPTION_TEXT, AT(alertmanager_ca), .check = check_ca },
	{ { "alertmanager-credentials", "FILE", "Holds USER:PASSWORD or a bearer token", 0 },
	  ALERTING, OPTION_TEXT, AT(alertmanager_credentials), .check = check_credentials },
	{ { "local", NULL, "Set up tracing of this machine, and watch it", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(local) },
	{ { "stream-to", "URL", "With --local: only stream, to that relay", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(stream_to), .check = check_feed_url },
	{ { "kvm-events", NULL, "With --local: trace guest entries and exits too", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(kvm_events) },
	{ { "domains", "auto|kernel|user|both", "With --local: what to trace", 0 },
	  FOR_WATCH, OPTION_CHOICE, .offset = AT(domains) },
	{ { "local-session", "NAME", "With --local: the session's name (schedwatch)", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(local_session), "schedwatch", .check = check_session_name },
	{ { "local-relay", "URL", "With --local: net://127.0.0.1:CONTROL:DATA", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(local_relay), "net://127.0.0.1", .check = check_feed_url },
	{ { "local-live-port", "PORT", "With --local: that relay's live port (5344)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(local_live_port), "5344", UNIT_COUNT, 1, 65535, NULL },
	{ { "live-timer", "TIME", "With --local: how often data is sent (100ms)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(live_timer), "100ms", UNIT_DURATION, 1e6, 60e9, NULL },
	{ { "disk-limit", "SIZE", "With --local: the most disk on the relay (1GiB)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(disk_limit), "1GiB", UNIT_BYTES, 0x1p20, 1e18, NULL },
	{ { "verbose", NULL, "Log more", 'v' },
	  EVERYWHERE, OPTION_SWITCH, .offset = AT(verbose) },
	{ { "quiet", NULL, "Log only warnings and errors", 'q' },
	  EVERYWHERE, OPTION_SWITCH, .offset = AT(quiet) },
	{ .uses = 0 },
};
/* clang-format on */

const struct config_option *option_find(const char *name, struct failure *failure)
{
	struct nearest nearest = { .word = name };

	for (const struct config_option *option = config_options; option->flag.name; option++) {
		if (text_same_key(name, option->flag.name))
			return option;
		nearest_consider(&nearest, option->flag.name);
	}
	if (nearest_is_close(&nearest))
		failure_set(failure, "unknown key '%s'; did you mean '%s'?", name, nearest.best);
	else
		failure_set(failure,
			    "unknown key '%s'; a rule's keys go under its own [section], and "
			    "schedwatch.conf(5) lists the rest",
			    name);
	return NULL;
}

static bool store_choice(const struct config_option *option, unsigned *field, const char *value,
			 struct failure *failure)
{
	g_auto(GStrv) choices = g_strsplit(option->flag.argument, "|", 0);
	struct nearest nearest = { .word = value };

	for (unsigned i = 0; choices[i]; i++) {
		if (text_same_key(value, choices[i])) {
			*field = i;
			return true;
		}
		nearest_consider(&nearest, choices[i]);
	}
	if (nearest_is_close(&nearest))
		return failure_set(failure, "'%s' is not one of %s; did you mean '%s'?", value,
				   option->flag.argument, nearest.best);
	return failure_set(failure, "'%s' is not one of %s", value, option->flag.argument);
}

static bool store_quantity(const struct config_option *option, double *field, const char *value,
			   struct failure *failure)
{
	if (!units_parse(value, option->unit, field, failure))
		return false;
	if (*field >= option->least && *field <= option->most)
		return true;
	return failure_set(failure, "'%s' is too %s; the default is %s", value,
			   *field < option->least ? "small" : "large", option->preset);
}

static bool store_in_list(GPtrArray *list, const char *value, struct failure *failure)
{
	if (list->len == CONFIG_LIST_LIMIT)
		return failure_set(failure, "it is given more than %d times, which is the limit",
				   CONFIG_LIST_LIMIT);
	if (!g_ptr_array_find_with_equal_func(list, value, g_str_equal, NULL))
		g_ptr_array_add(list, g_strdup(value));
	return true;
}

bool option_apply(const struct config_option *option, struct config *config, const char *value,
		  struct failure *failure)
{
	void *field = (char *) config + option->offset;

	if (value && !*value)
		return failure_set(failure,
				   "the value is empty; give one, or leave the option out");
	if (option->check && !option->check(config, value, failure))
		return false;
	switch (option->type) {
	case OPTION_SWITCH:
		return units_parse_switch(value ? value : "yes", field, failure);
	case OPTION_TEXT:
		g_free(*(char **) field);
		*(char **) field = g_strdup(value);
		return true;
	case OPTION_LIST:
		return store_in_list(*(GPtrArray **) field, value, failure);
	case OPTION_CHOICE:
		return store_choice(option, field, value, failure);
	case OPTION_QUANTITY:
		return store_quantity(option, field, value, failure);
	default:
		return true;
	}
}
