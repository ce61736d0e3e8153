#include "src/render/sentence.h"

#include "src/render/causes.h"
#include "src/render/inside.h"
#include "src/render/words.h"
#include "src/util/text.h"

#include <inttypes.h>

static const char *const loss_remedies[LOSS_CAUSE_COUNT] = {
	[LOSS_EVENTS] = "the tracer's buffers were full, so raise the channel's --subbuf-size or "
			"--num-subbuf",
	[LOSS_PACKETS] = "packets were overwritten or cleared before they were read, so raise the "
			 "channel's --tracefile-size or --tracefile-count, and use --discard",
	[LOSS_DAMAGE] = "a packet is damaged, so check the disk and the path from the traced host",
	[LOSS_CLOSED] = "a stream was closed before its end was read, so use --buffers-uid rather "
			"than --buffers-pid, or check that the traced host is up",
	[LOSS_CUT] = "reading broke off and could not go on from there, so see the log, and check "
		     "the relay and the path to it",
	[LOSS_STALL] =
		"a stream fell silent, so check for an offline CPU or a stuck lttng-consumerd",
};

/* In place of those, where the eBPF recorder has none of LTTng's knobs. */
static const char *const recorder_remedies[LOSS_CAUSE_COUNT] = {
	[LOSS_EVENTS] = "the recorder or its relay fell behind, so give schedwatch more CPU on the "
			"traced host, check the relay, or use --no-interrupts",
	[LOSS_PACKETS] = "packets were overwritten before they were read, so raise --disk-limit on "
			 "the traced host",
	[LOSS_STALL] = "a stream fell silent, so check schedwatch on the traced host",
};

static void add_largest_holder(GString *out, const struct named_blame *blame, bool by_cgroup)
{
	const struct named_culprit *holder = &blame->holder;

	if (by_cgroup && holder->thread.cgroup.path && holder->thread.cgroup.path[1] &&
	    !holder->thread.is_vcpu) {
		words_add_cgroup(out, &holder->thread.cgroup);
		text_append_printable(g_string_append(out, " ("),
				      comm_string(&holder->thread.comm).text);
		g_string_append_c(out, ')');
	} else {
		words_add_holder(out, &holder->thread);
	}
	g_string_append(out, holder->amount < blame->cause_amount / 3 * 2 ? " and others held it"
									  : " held it");
	if (holder->source.name)
		causes_add_remedy(g_string_append(out, ", running "), &holder->source);
}

static void add_holder(GString *out, const struct evidence *evidence)
{
	const struct named_blame *blame = &evidence->blame;

	g_string_append(out, "; ");
	if (blame->cause == CULPRIT_IDLE_CPU && blame->throttled > blame->cause_amount / 2) {
		words_add_quota(out, &blame->quota);
		g_string_append(out, " held it back");
		return;
	}
	if (blame->cause == CULPRIT_IDLE_CPU)
		g_string_append(out,
				"the CPU was idle, so suspect a cgroup quota or slow wake-ups");
	else if (!blame->holder.amount)
		g_string_append(out, "who held it is not known");
	else
		add_largest_holder(out, blame, evidence->kind == EVIDENCE_DELAY);
	if (blame->throttled <= blame->total / 10)
		return;
	g_string_append_printf(out, "; %.0f%% of the wait was due to ",
			       100.0 * (double) blame->throttled / (double) blame->total);
	words_add_quota(out, &blame->quota);
}

static void add_subject(GString *out, const struct evidence *evidence)
{
	switch (evidence->kind) {
	case EVIDENCE_STEAL:
	case EVIDENCE_WAIT:
	case EVIDENCE_INTERRUPTS:
	case EVIDENCE_BLOCK:
		words_add_thread(out, &evidence->thread);
		break;
	case EVIDENCE_DELAY:
		words_add_cgroup(out, &evidence->thread.cgroup);
		break;
	case EVIDENCE_SPIKE:
		words_add_cpus(g_string_append(out, "the switch rate of "), &evidence->blame.cpus);
		break;
	case EVIDENCE_CALL:
		text_append_printable(out, evidence->call.function);
		if (evidence->thread.serial)
			words_add_thread(g_string_append(out, " in "), &evidence->thread);
		else
			g_string_append_printf(out, " in thread %" PRId32, evidence->thread.tid);
		break;
	case EVIDENCE_LOSS:
		g_string_append(out, "the trace");
		break;
	case EVIDENCE_OUTAGE:
	case EVIDENCE_LAG:
		text_append_printable(out, evidence->source.url);
		break;
	}
}

static void tell_steal(GString *out, const struct evidence *evidence, double percent)
{
	add_subject(out, evidence);
	words_add_cpus(g_string_append(out, " waited for "), &evidence->blame.cpus);
	g_string_append_printf(out, " %.*f%% of the time", percent < 10, percent);
	add_holder(out, evidence);
}

static void tell_wait(GString *out, const struct evidence *evidence, double ns)
{
	add_subject(out, evidence);
	g_string_append_printf(out, " %s %s for ",
			       evidence->wait.open ? "has been waiting" : "waited",
			       units_duration((int64_t) ns).text);
	words_add_cpus(out, &evidence->blame.cpus);
	add_holder(out, evidence);
}

static void tell_interrupts(GString *out, const struct evidence *evidence, double percent)
{
	add_subject(out, evidence);
	g_string_append_printf(out, " lost %.*f%% of the time to interrupts on ", percent < 10,
			       percent);
	words_add_cpus(out, &evidence->blame.cpus);
	causes_add_interrupts(out, &evidence->interrupts);
}

/* Says nothing unless something is known. */
static void add_root_cause(GString *out, const struct evidence *evidence, const char *before)
{
	const struct named_cause *root = evidence->causes ? causes_root(evidence->causes) : NULL;

	if (root && (root->kind != CAUSE_UNKNOWN || root->through->len))
		causes_add_story(g_string_append(out, before), root);
}

static void tell_block(GString *out, const struct evidence *evidence, double ns)
{
	add_subject(out, evidence);
	g_string_append_printf(out, " %s in uninterruptible sleep for %s",
			       evidence->wait.open ? "has been" : "was",
			       units_duration((int64_t) ns).text);

	const size_t length = out->len;

	add_root_cause(out, evidence, ", ");
	if (out->len > length)
		return;
	causes_add_place(out, evidence->stack);
	g_string_append(out, "; suspect the host's disk, swap or a kernel lock");
}

static void tell_spike(GString *out, const struct evidence *evidence, double rate)
{
	const struct named_blame *blame = &evidence->blame;
	uint64_t named[2] = { 0 };

	words_add_cpus(out, &blame->cpus);
	g_string_append_printf(out, " switched %s%.0f times a second",
			       evidence->spike.estimated ? "about " : "", rate);
	if (evidence->spike.baseline >= 0)
		g_string_append_printf(out, ", up from %.0f", evidence->spike.baseline);
	/* Threads switch in pairs, so the runner-up is named if it is close. */
	for (size_t i = 0; i < MIN(blame->count, 2); i++) {
		if (blame->culprits[i].amount < blame->culprits[0].amount / 2)
			break;
		words_add_thread(g_string_append(out, i ? " and " : "; led by "),
				 &blame->culprits[i].thread);
		named[i] = blame->culprits[i].thread.serial;
	}
	causes_add_churn(out, &evidence->spike.churn, named);
}

static void tell_call(GString *out, const struct evidence *evidence, double ns)
{
	const struct time_split *split = &evidence->call.split;

	add_subject(out, evidence);
	g_string_append_printf(out, " %s %s", evidence->call.open ? "has lasted" : "lasted",
			       units_duration((int64_t) ns).text);
	if (evidence->call.has_split)
		g_string_append_printf(out, ": %s running, %s waiting for a CPU, %s blocked",
				       units_duration(split->run).text,
				       units_duration(split->wait).text,
				       units_duration(split->blocked).text);
	if (split->blocked >= (int64_t) ns / 10)
		add_root_cause(out, evidence, "; it was ");
}

static void tell_loss(GString *out, const struct evidence *evidence, double events)
{
	const struct loss_totals *lost = &evidence->loss.totals;

	(void) events;
	g_string_append(out, "the trace lost ");
	if (lost->events)
		g_string_append_printf(out, "%" PRIu64 " ", lost->events);
	if (lost->events || !lost->packets)
		g_string_append(out, "events");
	if (lost->packets)
		g_string_append_printf(out, "%s%" PRIu64 " packet%s", lost->events ? " and " : "",
				       lost->packets, lost->packets == 1 ? "" : "s");
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		if (lost->reports[cause])
			g_string_append_printf(out, "; %s",
					       evidence->loss.by_recorder &&
							       recorder_remedies[cause]
						       ? recorder_remedies[cause]
						       : loss_remedies[cause]);
}

static void tell_outage(GString *out, const struct evidence *evidence, double ns)
{
	if (evidence->source.problem) {
		text_append_printable(out, evidence->source.problem);
		return;
	}
	add_subject(out, evidence);
	g_string_append_printf(
		out,
		" has sent nothing for %s; check that the traced host is up and that "
		"the session is started",
		units_duration((int64_t) ns).text);
}

static void tell_lag(GString *out, const struct evidence *evidence, double ns)
{
	add_subject(g_string_append(out, "analysis of "), evidence);
	g_string_append_printf(out, " is %s behind, so its alerts are late; ",
			       units_duration((int64_t) ns).text);
	if (evidence->source.round_trip)
		g_string_append_printf(
			out,
			"a round trip to the relay takes %s, so run the watcher "
			"beside it, or trace fewer events with a longer --live-timer",
			units_duration(evidence->source.round_trip).text);
	else
		g_string_append(out, "give schedwatch more CPU, trace fewer events, or share the "
				     "sessions among more watchers");
}

static void tell_resolution(GString *out, const struct record *record)
{
	static const char *const endings[] = {
		[RESOLVED_RECOVERED] = "recovered",
		[RESOLVED_EXITED] = "exited",
		[RESOLVED_SOURCE_ENDED] = "is no longer seen",
		[RESOLVED_RULE_REMOVED] = "is no longer judged",
	};
	const enum unit unit = record->kind->unit;

	if (record->subject) {
		g_string_append_printf(out, "%s %s, and how it ended was not seen", record->subject,
				       endings[record->resolution]);
		return;
	}
	add_subject(out, &record->fired->evidence);
	g_string_append_printf(out, " %s", endings[record->resolution]);
	if (record->ended > record->since)
		g_string_append_printf(out, " after %s",
				       units_duration(record->ended - record->since).text);
	if (record->peak <= 0)
		return;
	if (unit == UNIT_DURATION)
		g_string_append_printf(out, "; at worst %s",
				       units_duration((int64_t) record->peak).text);
	else if (unit == UNIT_COUNT)
		g_string_append_printf(out, "; %.0f events in all", record->peak);
	else
		g_string_append_printf(out, "; at worst %.0f%s", record->peak,
				       unit == UNIT_PERCENT ? "%" : "/s");
	if (record->evidence.kind == EVIDENCE_BLOCK ||
	    (record->evidence.kind == EVIDENCE_CALL &&
	     record->evidence.call.split.blocked >= record->evidence.call.length / 10))
		add_root_cause(out, &record->evidence, "; it was ");
}

char *sentence_of(const struct record *record)
{
	static void (*const tellers[])(GString * out, const struct evidence *, double value) = {
		[EVIDENCE_STEAL] = tell_steal, [EVIDENCE_WAIT] = tell_wait,
		[EVIDENCE_SPIKE] = tell_spike, [EVIDENCE_CALL] = tell_call,
		[EVIDENCE_LOSS] = tell_loss,   [EVIDENCE_OUTAGE] = tell_outage,
		[EVIDENCE_LAG] = tell_lag,     [EVIDENCE_INTERRUPTS] = tell_interrupts,
		[EVIDENCE_BLOCK] = tell_block, [EVIDENCE_DELAY] = tell_steal,
	};
	GString *out = g_string_new(NULL);

	if (record->told)
		g_string_append(out, json_get_text(record->told, "summary", ""));
	else if (record->fired)
		tell_resolution(out, record);
	else
		tellers[record->evidence.kind](out, &record->evidence, record->value);
	if (!record->told &&
	    (record->evidence.kind == EVIDENCE_STEAL || record->evidence.kind == EVIDENCE_WAIT))
		inside_add_words(out, record->evidence.inside);
	return g_string_free(out, FALSE);
}

char *sentence_subject(const struct record *record)
{
	GString *out = g_string_new(record->subject);

	if (!record->subject)
		add_subject(out, &record->evidence);
	return g_string_free(out, FALSE);
}

char *sentence_thread(const struct view *view, const struct thread *thread, int64_t time)
{
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
	const struct named_thread named = name_thread(texts, view, thread, time);
	GString *out = g_string_new(NULL);

	words_add_thread(out, &named);
	return g_string_free(out, FALSE);
}

char *sentence_culprits(const struct evidence *evidence)
{
	GString *out = g_string_new(NULL);

	for (size_t i = 0; i < evidence->blame.count; i++) {
		const struct named_culprit *culprit = &evidence->blame.culprits[i];

		words_add_task(g_string_append(out, i ? ", " : ""), &culprit->thread);
		if (culprit->thread.guest)
			text_append_printable(g_string_append(out, " of "), culprit->thread.guest);
		if (evidence->kind == EVIDENCE_SPIKE)
			g_string_append_printf(out, " %" PRId64 " switches", culprit->amount);
		else
			g_string_append_printf(out, " %s", units_duration(culprit->amount).text);
	}
	return g_string_free(out, FALSE);
}
