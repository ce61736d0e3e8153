#include "tests/unit/src/rig.h"

#include "src/query/question.h"

void rig_open(struct rig *rig, const char *const *settings)
{
	static const struct cli_command command = { .name = "test" };
	char name[] = "test";
	const char *const *operands;
	struct config_flags *flags = config_flags_parse(&command, FOR_ANALYZE, 1,
							(char *[]){ name, NULL }, NULL, &operands);
	struct failure failure;

	for (; *settings; settings++)
		config_flags_add(flags, "set", *settings);

	struct config *config = config_load(flags, &failure);

	config_flags_free(flags);
	assert_non_null(config);
	assert_true(monitor_open(&rig->monitor, MONITOR_SILENT, config, &failure));
	rig->session = session_begin(&rig->monitor, "host", "session", NULL);
	rig->host = rig->session->host;
}

void rig_close(struct rig *rig)
{
	session_end(rig->session);
	monitor_close(&rig->monitor);
}

json_t *rig_ask(const struct rig *rig, json_t *request)
{
	json_t *answer = question_answer(&rig->monitor, request);

	json_decref(request);
	return answer;
}
