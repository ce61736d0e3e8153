#include "src/util/json.h"

#include "src/util/units.h"

#include <math.h>

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();

	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string(valid);
}

json_t *json_comm(struct comm comm)
{
	return comm.text[0] ? json_text(comm_string(&comm).text) : json_null();
}

json_t *json_id(int32_t id)
{
	return id == ID_UNKNOWN ? json_null() : json_integer(id);
}

json_t *json_time(int64_t time)
{
	return json_string(units_time(time).text);
}

json_t *json_rounded(double value)
{
	const double rounded = round(value * 10) / 10;

	if (rounded == floor(rounded) && rounded < 0x1p62)
		return json_integer((json_int_t) rounded);
	return json_real(rounded);
}

const char *json_get_text(const json_t *object, const char *key, const char *fallback)
{
	const json_t *member = json_object_get(object, key);

	return json_is_string(member) ? json_string_value(member) : fallback;
}

int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback)
{
	const json_t *member = json_object_get(object, key);

	return json_is_integer(member) ? json_integer_value(member) : fallback;
}

int64_t json_get_time(const json_t *object, const char *key, int64_t fallback)
{
	struct failure unused;
	int64_t time;

	return units_parse_time(json_get_text(object, key, ""), 0, &time, &unused) ? time
										   : fallback;
}

static int append(const char *buffer, size_t size, void *line)
{
	g_string_append_len(line, buffer, (gssize) size);
	return 0;
}

char *json_line(const json_t *value)
{
	GString *line = g_string_new(NULL);

	json_dump_callback(value, append, line,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	g_string_append_c(line, '\n');
	return g_string_free(line, FALSE);
}
