#include "live/recorder/obstacles.h"
#include "live/tracer/inspect.h"
#include "live/tracer/relay_link.h"
#include "src/commands/commands.h"
#include "src/commands/monitor.h"
#include "src/outputs/print.h"
#include "src/util/json.h"
#include "src/util/text.h"
#include "src/watch/local_plan.h"

#include <stdio.h>

static const struct cli_command command = {
	.name = "check",
	.operands = "[URL]...",
	.description = "Checks what 'schedwatch watch' would need with the same options: the\n"
		       "configuration, each relay and, with --local or no URL, which tracer this\n"
		       "machine would use, why, and what stands in its way. It changes nothing.",
	.examples = "  sudo schedwatch check\n"
		    "  schedwatch check --config /etc/schedwatch/schedwatch.conf\n"
		    "  schedwatch check net://relay\n",
};

struct checklist {
	bool as_json;
	bool failed;
};

static void report(void *context, enum finding_level level, const char *subject,
		   const char *message)
{
	static const char *const levels[] = { "ok", "warning", "failed" };
	struct checklist *checklist = context;
	g_autoptr(json_t) record = json_pack("{si ss ss so so}", "version", RECORD_VERSION, "type",
					     "check", "result", levels[level], "subject",
					     json_text(subject), "message", json_text(message));
	g_autofree char *text = g_strdup_printf("%-8s %s: %s", levels[level], subject, message);
	g_autofree char *line = checklist->as_json ? json_line(record) : text_printable(text);

	printf("%s%s", line, checklist->as_json ? "" : "\n");
	fflush(stdout);
	checklist->failed |= level == FINDING_FAILURE;
}

static void check_rules(struct checklist *checklist, const struct config *config)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (guint i = 0; i < config->rules->len; i++) {
		const struct rule *rule = config->rules->pdata[i];

		if (rule_is_on(rule))
			g_string_append_printf(names, "%s%s",
					       names->len ? ", " : "valid; rules: ", rule->name);
	}
	report(checklist, names->len ? FINDING_OK : FINDING_WARNING,
	       config->path ? config->path : "configuration",
	       names->len ? names->str : "no rule is on, so nothing can fire; enable one");
}

static void check_relay(struct checklist *checklist, const char *text)
{
	g_autofree struct relay_session *entries = NULL;
	size_t count, live = 0, viewed = 0, not_live = 0;
	struct failure failure;
	struct live_url url;

	if (!url_parse(text, &url, &failure) ||
	    !listing_fetch(&url.relay, &entries, &count, &failure)) {
		report(checklist, FINDING_FAILURE, text, failure.message);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (!url_matches(&url, entries[i].host, entries[i].name))
			continue;
		live += entries[i].live_timer_us > 0;
		not_live += entries[i].live_timer_us == 0;
		viewed += entries[i].viewers > 0;
	}
	if (viewed)
		report(checklist, FINDING_WARNING, text,
		       "a session there already has its one viewer; unless that is your watcher, "
		       "stop it");
	else if (live)
		report(checklist, FINDING_OK, text,
		       "the relay answers, and has a live session to watch");
	else if (not_live)
		report(checklist, FINDING_WARNING, text,
		       "the session there is not live; create it again with 'lttng create --live'");
	else
		report(checklist, FINDING_WARNING, text,
		       "the relay answers, but no session matches yet; on the traced host, run "
		       "'schedwatch watch --local --stream-to net://RELAY'");
}

static void check_recorder(struct checklist *checklist)
{
	struct failure failure;

	for (const struct requirement *each = recorder_requirements; each->subject; each++)
		if (each->is_met(&failure))
			report(checklist, FINDING_OK, each->subject, each->met);
		else
			report(checklist, each->essential ? FINDING_FAILURE : FINDING_WARNING,
			       each->subject, failure.message);
}

static void check_destination(struct checklist *checklist, const struct relay_address *control)
{
	struct failure failure;
	struct channel link;

	if (!relay_link_open(&link, control, &failure)) {
		report(checklist, FINDING_FAILURE, "relay", failure.message);
		return;
	}

	g_autofree char *message =
		g_strdup_printf("lttng-relayd answers at %s port %u", control->name, control->port);

	report(checklist, FINDING_OK, "relay", message);
	channel_close(&link);
}

static void check_machine(struct checklist *checklist, const struct config *config)
{
	const struct watch_settings *watch = settings_of(&config->settings, &watch_options);
	const struct analysis_settings *analysis =
		settings_of(&config->settings, &analysis_options);
	const struct tracer_choice choice = local_choose_tracer(watch, config->rules);
	const struct local_plan plan =
		local_plan(watch, &analysis->reader.calls, config->rules, choice.tracer);
	const char *reason = choice.reason.message;
	const size_t cause = strcspn(reason, ";");
	g_autofree char *message = g_strdup_printf(
		"%s, since %.*s%s%s", tracer_word(choice.tracer), (int) cause, reason,
		reason[cause] ? "; to use LTTng instead," : "", reason + cause + !!reason[cause]);

	report(checklist, FINDING_OK, "tracer", message);
	if (plan.uses_recorder)
		check_recorder(checklist);
	if (plan.session.event_kinds)
		inspect_machine(&plan.session, report, checklist);
	else if (plan.session.remote)
		check_destination(checklist, &plan.session.control);
}

int command_check(int argc, char **argv)
{
	const char *const *urls;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_WATCH, argc, argv, NULL, &urls);
	struct failure failure;

	for (; *urls; urls++)
		flags_add(flags, "source", *urls);

	struct config *config = flags_load(flags, &failure);

	if (!config)
		return cli_fail(STATUS_USAGE, &failure);

	const struct watch_settings *watch = settings_of(&config->settings, &watch_options);
	struct checklist checklist = { .as_json = print_wants_json(&config->settings) };

	check_rules(&checklist, config);
	if (watch->local || !watch->sources->len)
		check_machine(&checklist, config);
	for (guint i = 0; i < watch->sources->len; i++)
		check_relay(&checklist, watch->sources->pdata[i]);
	config_free(config);
	return checklist.failed ? STATUS_FAILED : STATUS_OK;
}
