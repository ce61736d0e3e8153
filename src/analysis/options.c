/* The options of the analysis, and its sections of the file. */
#include "src/analysis/analysis.h"
#include "src/util/text.h"

#include <inttypes.h>

#define GUEST_NAME_LIMIT 65536
#define USUAL_HISTORY_NS 60e9
/* Full windows for 16 busy hosts, on a machine that has little to spare. */
#define USUAL_TOTAL_BYTES 0x1p30
#define AT(member) offsetof(struct analysis_settings, member)

static bool check_directory(const char *value, struct failure *failure)
{
	return g_file_test(value, G_FILE_TEST_IS_DIR) ||
	       failure_set(failure, "'%s' is not a directory; check the path", value);
}

static bool set_call_event(void *values, const char *key, const char *value,
			   struct failure *failure)
{
	struct call_events *calls = &((struct analysis_settings *) values)->reader.calls;
	const char *const keys[] = { "entry", "exit", "field" };
	char *const fields[] = { calls->entry, calls->exit, calls->field };
	struct nearest nearest = { .word = key };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (text_same_key(key, keys[i]))
			return g_strlcpy(fields[i], value, sizeof(calls->entry)) <
				       sizeof(calls->entry) ||
			       failure_set(failure, "callstack.%s is longer than LTTng allows",
					   key);
		nearest_consider(&nearest, keys[i]);
	}
	return failure_set(failure, "callstack has no key '%s'; did you mean '%s'?", key,
			   nearest.best);
}

static bool keep_name(GHashTable **table, const char *key, const char *value,
		      struct failure *failure)
{
	if (!*table)
		*table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	if (g_hash_table_size(*table) == GUEST_NAME_LIMIT)
		return failure_set(failure, "at most %d guests can be named", GUEST_NAME_LIMIT);
	g_hash_table_insert(*table, g_ascii_strdown(key, -1), g_strdup(value));
	return true;
}

static bool set_guest_name(void *values, const char *key, const char *value,
			   struct failure *failure)
{
	struct analysis_settings *settings = values;
	const char *slash = strrchr(key, '/');
	const char *number = slash ? slash + 1 : key;
	g_autofree char *host = g_strndup(key, (size_t) (number - key));
	const bool is_uuid = g_uuid_string_is_valid(key);
	int64_t pid = 0;

	if (!(is_uuid || units_parse_integer(number, 1, TID_LIMIT, &pid, failure)) ||
	    slash == key || !*value)
		return failure_set(failure,
				   "'%s=%s' does not name a guest; write PID=NAME or "
				   "HOST/PID=NAME, or UUID=NAME",
				   key, value);

	g_autofree char *plain = g_strdup_printf("%s%" PRId64, host, pid);

	return keep_name(&settings->guest_names, is_uuid ? key : plain, value, failure);
}

static bool apply_guest_name(void *values, const char *text, struct failure *failure)
{
	g_auto(GStrv) sides = g_strsplit(text, "=", 2);

	if (g_strv_length(sides) != 2)
		return failure_set(failure, "'%s' is not [HOST/]PID=NAME; write 150=web, say",
				   text);
	return set_guest_name(values, g_strstrip(sides[0]), sides[1], failure);
}

static bool apply_guest_session(void *values, const char *text, struct failure *failure)
{
	g_auto(GStrv) sides = g_strsplit(text, "=", 0);

	if (g_strv_length(sides) != 2 || !*g_strstrip(sides[0]) || !*g_strstrip(sides[1]) ||
	    g_str_has_prefix(sides[0], "/") || g_str_has_suffix(sides[0], "/") ||
	    strchr(sides[1], '/'))
		return failure_set(failure,
				   "'%s' is not [HOST/]GUEST=HOSTNAME; write web=web1, say, with "
				   "the host name that 'schedwatch sessions' lists",
				   text);
	return keep_name(&((struct analysis_settings *) values)->guest_sessions, sides[0], sides[1],
			 failure);
}

static bool finish(void *values, struct failure *failure)
{
	struct analysis_settings *settings = values;
	struct call_events *calls = &settings->reader.calls;

	settings->history_is_given = settings->history != OPTION_UNSET;
	if (!settings->history_is_given)
		settings->history = USUAL_HISTORY_NS;
	if (settings->total_history_memory == OPTION_UNSET)
		settings->total_history_memory = MAX(USUAL_TOTAL_BYTES, settings->history_memory);
	if (!*calls->entry != !*calls->exit || (*calls->field && !*calls->entry))
		return failure_set(failure,
				   "callstack.entry and callstack.exit go together; set both");
	if (*calls->entry && !*calls->field)
		g_strlcpy(calls->field, "addr", sizeof(calls->field));
	return true;
}

static void clear(void *values)
{
	struct analysis_settings *settings = values;

	g_clear_pointer(&settings->guest_names, g_hash_table_unref);
	g_clear_pointer(&settings->guest_sessions, g_hash_table_unref);
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "vm-name", "[HOST/]PID=NAME", "Name a guest; repeatable", 0 },
	  FOR_ALL, OPTION_ACTION, .act = apply_guest_name },
	{ { "guest-session", "[HOST/]GUEST=HOSTNAME", "Say whose session is a guest's; repeatable", 0 },
	  FOR_ALL, OPTION_ACTION, .act = apply_guest_session },
	{ { "no-join", NULL, "Join no guest's session to its host's", 0 },
	  FOR_ALL, OPTION_SWITCH, .offset = AT(no_join) },
	{ { "history", "TIME", "How much of the past to keep (60s)", 0 },
	  FOR_ALL, OPTION_QUANTITY, AT(history), .unit = UNIT_DURATION, .most = 1e18 },
	{ { "history-memory", "SIZE", "The most memory for that, per session (64MiB)", 0 },
	  FOR_ALL, OPTION_QUANTITY, AT(history_memory), "64MiB", UNIT_BYTES, 0, .most = 1e18 },
	{ { "total-history-memory", "SIZE", "The most for all sessions together (1GiB)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(total_history_memory), .unit = UNIT_BYTES },
	{ { "sysroot", "DIR", "Where the traced host's binaries are", 0 },
	  FOR_ALL & ~FOR_DEMO, OPTION_TEXT, AT(sysroot), .check = check_directory },
	{ { "reader", "auto|native|babeltrace", "Which reader decodes", 0 },
	  FOR_ALL, OPTION_CHOICE, .offset = AT(reader.choice) },
	{ { "from-start", NULL, "Read sessions from their oldest data", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(reader.from_start) },
	{ .uses = 0 },
};
/* clang-format on */

static const struct option_section sections[] = {
	{ "callstack", set_call_event },
	{ "guests", set_guest_name },
	{ 0 },
};

const struct option_group analysis_options = { rows, sizeof(struct analysis_settings), sections,
					       finish, clear };
