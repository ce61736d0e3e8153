/* Times are whole microseconds since the epoch: readers parse them as doubles, which hold no more.
 */
#include "src/outputs/incident/formats.h"
#include "src/util/json.h"
#include "src/util/units.h"

#include <inttypes.h>

/* Viewers group tracks by process, so each kind of track has a made-up one. */
static const struct {
	const char *name, *category;
} groups[] = {
	[TRACK_RATE] = { "Switch rates", "rate" },
	[TRACK_THREAD] = { "vCPUs and threads", "state" },
	[TRACK_CALLS] = { "Call stacks", "call" },
	[TRACK_CPU] = { "CPUs", "cpu" },
	[TRACK_INTERRUPTS] = { "Interrupts", "interrupt" },
	[TRACK_LOSS] = { "Losses", "loss" },
};

static int64_t microseconds(int64_t time)
{
	return time / 1000;
}

static int pid_of(const struct track *track)
{
	return (int) track->kind + 1;
}

/* For free(). */
static char *dump(json_t *value)
{
	char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII);

	json_decref(value);
	return text;
}

static void append_value(GString *out, const char *before, json_t *value)
{
	g_autofree char *text = dump(value);

	g_string_append(g_string_append(out, before), text);
}

static void append_name(GString *out, const char *what, int pid, int tid, const char *name)
{
	append_value(out, ",\n",
		     json_pack("{ss ss si si s{ss}}", "name", what, "ph", "M", "pid", pid, "tid",
			       tid, "args", "name", name));
}

static void append_rates(GString *out, const struct timeline *timeline, const struct track *track)
{
	for (guint i = 0; i < track->slices->len; i++) {
		const struct slice *slice = track_slice(track, i);

		if (timeline_label(timeline, slice)->role == ROLE_RATE)
			append_value(out, ",\n",
				     json_pack("{ss ss si si sI s{sI}}", "name", track->name, "ph",
					       "C", "pid", pid_of(track), "tid", 0, "ts",
					       (json_int_t) microseconds(slice->from), "args",
					       "switches_per_second", (json_int_t) slice->rate));
	}
}

/* A JSON value for each of so many slices would take several times as long. */
static void append_slices(GString *out, const struct timeline *timeline, const struct track *track,
			  int tid, const GPtrArray *names)
{
	for (guint i = 0; i < track->slices->len; i++) {
		const struct slice *slice = track_slice(track, i);
		const int32_t runner = timeline_label(timeline, slice)->tid;
		const int64_t start = microseconds(slice->from);

		if (microseconds(slice->to) == start)
			continue;
		g_string_append_printf(out,
				       ",\n{\"name\":%s,\"cat\":\"%s\",\"ph\":\"X\",\"pid\":%d,"
				       "\"tid\":%d,\"ts\":%" PRId64 ",\"dur\":%" PRId64,
				       (const char *) names->pdata[slice->label],
				       slice->sampled ? "sampled" : groups[track->kind].category,
				       pid_of(track), tid, start, microseconds(slice->to) - start);
		if (runner != ID_UNKNOWN)
			g_string_append_printf(out, ",\"args\":{\"tid\":%" PRId32 "}", runner);
		g_string_append_c(out, '}');
	}
}

static void append_document(GString *out, const struct timeline *timeline, const GPtrArray *names)
{
	/* Viewers take a tid to be unique, and one that equals a pid to be that process's. */
	int tid = 100;
	unsigned named_groups = 0;
	const int64_t moment = timeline->fired ? timeline->fired : timeline->whole.from;

	append_value(out, "{\"traceEvents\":[\n",
		     json_pack("{ss ss ss ss si si sI s{ss}}", "name",
			       timeline->fired ? timeline->rule : "range", "cat",
			       timeline->fired ? "alert" : "range", "ph", "i", "s", "g", "pid", 0,
			       "tid", 0, "ts", (json_int_t) microseconds(moment), "args", "summary",
			       timeline->summary));
	for (guint i = 0; i < timeline->tracks->len; i++) {
		const struct track *track = timeline_track(timeline, i);

		if (!(named_groups & 1U << track->kind))
			append_name(out, "process_name", pid_of(track), 0,
				    groups[track->kind].name);
		named_groups |= 1U << track->kind;
		if (track->kind == TRACK_RATE) {
			append_rates(out, timeline, track);
			continue;
		}
		if (track->name)
			append_name(out, "thread_name", pid_of(track), ++tid,
				    track->kind == TRACK_LOSS ? track->note : track->name);
		append_slices(out, timeline, track, tid, names);
	}
	append_value(out, "\n],\"displayTimeUnit\":\"ms\",\"otherData\":",
		     json_pack("{ss? ss? ss ss ss so so so}", "id", timeline->id, "rule",
			       timeline->rule, "host", timeline->host, "session", timeline->session,
			       "summary", timeline->summary, "time", json_time(moment), "from",
			       json_time(timeline->whole.from), "to",
			       json_time(timeline->whole.to)));
	g_string_append(out, "}\n");
}

static size_t longest_track(const struct timeline *timeline)
{
	size_t longest = 0;

	for (guint i = 0; i < timeline->tracks->len; i++)
		longest = MAX(longest, timeline_track(timeline, i)->slices->len);
	return longest;
}

void format_trace_events(GString *out, struct timeline *timeline, size_t limit)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(free);
	size_t slices = longest_track(timeline);

	for (guint i = 0; i < timeline->labels->len; i++)
		g_ptr_array_add(
			names,
			dump(json_string(
				g_array_index(timeline->labels, struct slice_label, i).text)));
	for (;;) {
		append_document(g_string_truncate(out, 0), timeline, names);
		if (out->len <= limit || slices == 0)
			return;
		slices = MIN(slices / 2, slices * limit / out->len);
		for (guint i = 0; i < timeline->tracks->len; i++)
			if (timeline_track(timeline, i)->slices->len > slices)
				track_resample(timeline_track(timeline, i), timeline->whole,
					       slices);
		timeline_nest(timeline);
	}
}
