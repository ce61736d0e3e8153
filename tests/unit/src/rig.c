#include "tests/unit/src/rig.h"

#include "src/query/questions.h"

static char *name_no_incident(void *rig, const struct view *view, const struct record *record)
{
	(void) rig, (void) view, (void) record;
	return NULL;
}

static void keep_record(void *rig, const struct record *record)
{
	json_array_append_new(((struct rig *) rig)->records, render_record(record));
}

void rig_open(struct rig *rig, const char *const *settings)
{
	static const struct cli_command command = { .name = "test" };
	char name[] = "test";
	const char *const *operands;
	struct flags *flags = monitor_parse_flags(&command, FOR_ANALYZE, 1,
						  (char *[]){ name, NULL }, NULL, &operands);
	struct failure failure;

	for (; *settings; settings++)
		flags_add(flags, "set", *settings);

	struct config *config = flags_load(flags, &failure);

	flags_free(flags);
	assert_non_null(config);
	assert_true(monitor_open(&rig->monitor, MONITOR_SILENT, config, &failure));
	rig->monitor.analysis.alerts.sink = (struct alert_sink){ .name_incident = name_no_incident,
								 .deliver = keep_record,
								 .context = rig };
	rig->records = json_array();
	rig->session = session_begin(&rig->monitor.analysis, "host", "session", NULL);
	rig->host = rig->session->host;
}

void rig_close(struct rig *rig)
{
	session_end(rig->session);
	monitor_close(&rig->monitor);
	json_decref(rig->records);
}

json_t *rig_ask(const struct rig *rig, json_t *request)
{
	struct failure failure;
	json_t *answer = questions_answer(&rig->monitor.analysis.alerts, request, &failure);

	json_decref(request);
	return answer ? answer : json_pack("{ss}", "error", failure.message);
}
