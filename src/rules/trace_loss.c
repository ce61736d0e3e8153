/* trace_loss: the tracer or the relay dropped events. One alert for each run of losses. */
#include "src/alerts/alert.h"
#include "src/session.h"

#include <inttypes.h>

struct marks {
	struct loss_totals before; /* at the end of the last alert */
	struct loss_totals seen;   /* at the last tick */
};

static const char *const remedies[LOSS_CAUSE_COUNT] = {
	[LOSS_EVENTS] = "the tracer's buffers were full, so raise the channel's --subbuf-size or "
			"--num-subbuf",
	[LOSS_PACKETS] = "packets were overwritten or cleared before they were read, so raise the "
			 "channel's --tracefile-size or --tracefile-count, and use --discard",
	[LOSS_DAMAGE] = "a packet is damaged, so check the disk and the path from the traced host",
	[LOSS_STALL] =
		"a stream fell silent, so check for an offline CPU or a stuck lttng-consumerd",
};

static const struct losses *losses_of(const struct alert_set *set)
{
	return &set->alerts->session->host->sched.losses;
}

/* A rule that is added later does not report old losses. */
static void prepare(struct alert_set *set)
{
	const struct marks marks = { losses_of(set)->totals, losses_of(set)->totals };

	if (!set->state)
		set->state = g_memdup2(&marks, sizeof(marks));
}

static void breach(struct alert_set *set, double events)
{
	const struct host *host = set->alerts->session->host;
	struct alert *alert = alert_breach(set, (struct subject){ 0 }, events);

	for (int32_t id = 0; id < host->model.cpu_count; id++)
		if (host->model.cpus[id] && host->model.cpus[id]->losses.until > set->last_time)
			cpu_set_add(&alert->blame.cpus, id);
}

static void scan(struct alert_set *set)
{
	const struct losses *losses = losses_of(set);
	struct marks *marks = set->state;
	const bool fresh = memcmp(&marks->seen, &losses->totals, sizeof(marks->seen)) != 0;
	const double quiet = (double) (set->alerts->now - losses->reported_until);
	const double events = (double) (losses->totals.events - marks->before.events);

	marks->seen = losses->totals;
	if (!fresh && !set->open.length && quiet > set->rule->clear_after)
		marks->before = losses->totals;
	else if ((fresh || quiet < 0) && (events > set->rule->above || set->rule->above == 0))
		breach(set, events);
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	(void) set;
	(void) alert;
	return VERDICT_CLEAR;
}

static struct loss_totals put_counts(const struct alert_set *set, json_t *record)
{
	const struct marks *marks = set->state;
	struct loss_totals lost = marks->seen;

	lost.events -= marks->before.events;
	lost.packets -= marks->before.packets;
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		lost.reports[cause] -= marks->before.reports[cause];
	json_put_count(record, "lost_events", lost.events);
	json_put_count(record, "lost_packets", lost.packets);
	if (!lost.events)
		json_put(record, "value", json_null());
	return lost;
}

static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct loss_totals lost = put_counts(set, record);

	(void) alert;
	g_string_append(subject, "the trace");
	if (lost.events)
		g_string_printf(summary, "%" PRIu64 " events", lost.events);
	if (lost.packets)
		g_string_append_printf(summary, "%s%" PRIu64 " packet%s",
				       lost.events ? " and " : "", lost.packets,
				       lost.packets == 1 ? "" : "s");
	g_string_prepend(summary, summary->len ? "the trace lost " : "the trace lost events");
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		if (lost.reports[cause])
			g_string_append_printf(summary, "; %s", remedies[cause]);
}

static void conclude(struct alert_set *set, struct alert *alert, json_t *record)
{
	struct marks *marks = set->state;

	(void) alert;
	put_counts(set, record);
	marks->before = marks->seen;
}

const struct rule_kind trace_loss_rule = {
	.name = "trace_loss",
	.at_end = true,
	.threshold_unit = UNIT_COUNT,
	.value_unit = UNIT_COUNT,
	.defaults = { .clear_after = 10e9, .severity = "warning" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.prepare = prepare,
};
