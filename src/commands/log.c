#include "src/commands/commands.h"
#include "src/commands/reading.h"
#include "src/render/prose.h"
#include "src/report/past_alerts.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const struct cli_option options[] = {
	{ "at", "TIME", "Those that were open then; 03:10 is that whole minute", 0 },
	{ "from", "TIME", "Or at any time from then on", 0 },
	{ "to", "TIME", "And before then", 0 },
	{ "host", "GLOB", "Only on these hosts", 0 },
	{ "vm", "GLOB", "Only about these guests, by name or UUID", 0 },
	{ "rule", "GLOB", "Only of these rules", 0 },
	{ "format", "auto|text|json", "By default text on a terminal, otherwise JSON", 0 },
	{ 0 },
};

static const struct cli_command command = {
	.name = "log",
	.operands = "",
	.description = "Prints past alerts from the journal, which is in " READING_FOLDER "\n"
		       "unless --state-dir says otherwise.\n\n"
		       "A time is 03:10, yesterday 21:00 or 2026-12-25 12:20, local unless a zone\n"
		       "follows; or -2h before now.",
	.examples = "  schedwatch log --vm web --at 03:10\n"
		    "  schedwatch log --from -12h --rule vcpu_stall\n",
	.options = options,
	.take = reading_take,
};

struct listing {
	bool as_json;
	size_t count;
};

static bool print_record(void *context, const char *line)
{
	struct listing *listing = context;
	g_autoptr(json_t) record = listing->as_json ? NULL : json_loads(line, JSON_ALLOW_NUL, NULL);
	g_autoptr(GString) text = g_string_new(listing->as_json ? line : NULL);
	json_t *incident = json_object_get(record, "incident");
	const char *timeline = json_get_text(incident, "svg", NULL);

	if (timeline && access(timeline, F_OK) && errno == ENOENT) {
		g_autofree char *gone = g_strconcat(timeline, " (no longer kept)", NULL);

		json_put(incident, "svg", json_text(gone));
	}
	if (record)
		prose_answered_alert(text, record);
	listing->count++;
	return fputs(text->str, stdout) >= 0;
}

int command_log(int argc, char **argv)
{
	g_auto(journal_reading) reading = { 0 };
	const enum exit_status status = reading_open(&reading, &command, argc, argv);
	struct listing listing = { cli_wants_json(reading.format), 0 };
	struct failure failure;

	if (status != STATUS_OK)
		return (int) status;
	if (!past_alerts_read(reading.journal, &reading.inquiry, print_record, &listing, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	if (!listing.count)
		reading_explain(&reading, "alerts");
	return cli_write(NULL, "", &failure) ? STATUS_OK : cli_fail(STATUS_FAILED, &failure);
}
