#include "src/commands/reading.h"

#include "live/system/clock.h"
#include "src/commands/monitor.h"
#include "src/outputs/journal/filer.h"
#include "src/util/log.h"
#include "src/util/times.h"

bool reading_take(void *context, size_t index, const char *value, struct failure *failure)
{
	struct reading *reading = context;
	const struct cli_option *option = &reading->options[index];
	const struct {
		const char *name;
		const char **text;
		struct selector **selector;
	} members[] = {
		{ "from", .text = &reading->from },
		{ "to", .text = &reading->to },
		{ "at", .text = &reading->at },
		{ "format", .text = &reading->format },
		{ "output", .text = &reading->output },
		{ "host", .selector = &reading->inquiry.host },
		{ "vm", .selector = &reading->inquiry.vm },
		{ "rule", .selector = &reading->inquiry.rule },
	};
	g_auto(GStrv) choices = g_strsplit(option->argument, "|", 0);
	size_t i = 0;

	if (choices[1] && !g_strv_contains((const char *const *) choices, value))
		return failure_set(failure, "'%s' is not one of %s", value, option->argument);
	while (strcmp(members[i].name, option->name) != 0)
		i++;
	if (members[i].selector)
		return selector_add(members[i].selector, SELECT_NAMES, value, failure);
	*members[i].text = value;
	return true;
}

/* A moment lasts as long as it is vague: 03:10 is that whole minute. */
static bool choose_range(struct reading *reading, struct failure *failure)
{
	const int64_t now = clock_wall_ns();
	/* A time of day is the journal's last such, and its totals are always a little behind. */
	const int64_t newest = CLAMP(now, reading->last, reading->last + HOUR_S * NS_PER_S);
	const struct time_base base = { now, reading->last ? newest : now };
	struct typed_time ends[2] = { { .time = 0 }, { .time = INT64_MAX } };

	if (reading->at && (reading->from || reading->to))
		return failure_set(failure, "give --at, or --from and --to, but not both");
	if (reading->at && !time_parse(reading->at, base, &ends[0], failure))
		return failure_set(failure, "--at: %s", failure->message);
	if (reading->at)
		ends[1] = ends[0];
	else if (!time_parse_range(reading->from, reading->to, base, ends, failure))
		return false;
	if (ends[1].time < ends[0].time)
		return failure_set(failure,
				   "--from is after --to; swap them, or give each its date");
	reading->inquiry.from = ends[0].time;
	reading->inquiry.to =
		ends[1].time + (ends[1].time == ends[0].time ? MAX(ends[1].precision, 1) : 0);
	return true;
}

enum exit_status reading_open(struct reading *reading, const struct cli_command *command, int argc,
			      char **argv)
{
	const char *const *operands;
	struct failure failure;

	reading->options = command->options;

	g_autoptr(flag_list) flags =
		monitor_parse_flags(command, FOR_READING, argc, argv, reading, &operands);

	if (operands[0]) {
		failure_set(&failure,
			    "unexpected '%s'; quote a time that has a space, and give a folder as "
			    "--state-dir",
			    operands[0]);
		return cli_fail(STATUS_USAGE, &failure);
	}

	struct config *config = flags_load(flags, &failure);

	if (!config)
		return cli_fail(STATUS_USAGE, &failure);

	const struct journal_settings *settings = settings_of(&config->settings, &journal_options);

	reading->journal = journal_new(settings->folder ? settings->folder : READING_FOLDER, false);
	config_free(config);
	journal_begin(reading->journal);
	journal_reach(reading->journal, &reading->first, &reading->last);
	if (!journal_end(reading->journal, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	return choose_range(reading, &failure) ? STATUS_OK : cli_fail(STATUS_USAGE, &failure);
}

void reading_clear(struct reading *reading)
{
	journal_unref(reading->journal);
	selector_free(reading->inquiry.host);
	selector_free(reading->inquiry.vm);
	selector_free(reading->inquiry.rule);
}

void reading_explain(const struct reading *reading, const char *lacking)
{
	if (reading->last)
		log_info("no such %s; the journal reaches from %.19sZ to %.19sZ", lacking,
			 units_time(reading->first).text, units_time(reading->last).text);
	else
		log_info("no %s; the journal is still empty", lacking);
}
