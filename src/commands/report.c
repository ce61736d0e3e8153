#include "src/report/report.h"

#include "src/commands/commands.h"
#include "src/commands/reading.h"
#include "src/report/page.h"
#include "src/report/text.h"

static const struct cli_option options[] = {
	{ "from", "TIME", "The range's start; the journal's by default", 0 },
	{ "to", "TIME", "The range's end; likewise", 0 },
	{ "host", "GLOB", "Only these hosts", 0 },
	{ "vm", "GLOB", "Only these guests, and the hosts that they ran on", 0 },
	{ "format", "text|json|html", "By default as the --output file ends, otherwise text", 0 },
	{ "output", "FILE", "Write it there, not to stdout", 0 },
	{ 0 },
};

static const struct cli_command command = {
	.name = "report",
	.operands = "",
	.description =
		"Ranks the guests that lost the most time, the neighbours that took it, and\n"
		"each host's CPUs, from the journal. That is in " READING_FOLDER " unless\n"
		"--state-dir says otherwise. Times are as for 'schedwatch log'.",
	.examples = "  schedwatch report --from -7d\n"
		    "  schedwatch report --from -7d --output week.html\n",
	.options = options,
	.take = reading_take,
};

static bool wants(const struct reading *reading, const char *format)
{
	const char *suffix = reading->output ? strrchr(reading->output, '.') : NULL;

	return reading->format ? !strcmp(reading->format, format)
			       : suffix && !g_ascii_strcasecmp(suffix + 1, format);
}

/* It is cut to what the journal holds. If they have nothing in common, its start stands for it. */
static void narrow_range(struct reading *reading)
{
	struct inquiry *inquiry = &reading->inquiry;

	inquiry->from = MAX(inquiry->from, MIN(reading->first, inquiry->to - 1));
	inquiry->to = MIN(inquiry->to, MAX(reading->last, inquiry->from + 1));
}

int command_report(int argc, char **argv)
{
	g_auto(journal_reading) reading = { 0 };
	const enum exit_status status = reading_open(&reading, &command, argc, argv);
	struct failure failure;

	if (status != STATUS_OK)
		return (int) status;
	narrow_range(&reading);
	journal_begin(reading.journal);

	g_autoptr(json_t) report =
		report_make(reading.journal, &reading.inquiry, wants(&reading, "html"));
	g_autofree char *line = wants(&reading, "json") ? json_line(report) : NULL;
	g_autoptr(GString) text = g_string_new(line);

	if (!journal_end(reading.journal, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	if (wants(&reading, "html"))
		report_as_page(text, report);
	else if (!line)
		report_as_text(text, report);
	if (!json_array_size(json_object_get(report, "hosts")))
		reading_explain(&reading, "totals");
	return cli_write(reading.output, text->str, &failure) ? STATUS_OK
							      : cli_fail(STATUS_FAILED, &failure);
}
