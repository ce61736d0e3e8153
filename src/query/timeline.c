/* The `timeline` question: an incident's two files, for any range and subject. */
#include "src/outputs/incident/capture.h"
#include "src/outputs/incident/formats.h"
#include "src/query/query.h"
#include "src/render/causes.h"
#include "src/rules/causes.h"

#include <inttypes.h>

#define FILE_LIMIT ((size_t) 4 << 20)
/* The lane of switch rates has a slice for each tick. */
#define RANGE_LIMIT_NS (3600 * NS_PER_S)
#define CAUSE_LIMIT 32

struct subject_range {
	struct evidence evidence;
	struct blame blame;
	GPtrArray *threads; /* those that were asked for */
	char *summary;
};

static gint compare_waits(gconstpointer a, gconstpointer b)
{
	const struct thread *left = *(struct thread *const *) a,
			    *right = *(struct thread *const *) b;
	const int64_t more = left->spent[THREAD_PREEMPTED] + left->spent[THREAD_WOKEN] -
			     right->spent[THREAD_PREEMPTED] - right->spent[THREAD_WOKEN];

	return (more < 0) - (more > 0);
}

/* Those that have waited most come first, since only so many are drawn. */
static bool choose_vcpus(const struct query *query, GPtrArray *threads, struct failure *failure)
{
	const struct host *host = query->view->host;
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&host->vcpus, true);

	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu *vcpu = vcpus->pdata[i];
		const struct thread *thread =
			threads_deref(&host->model.threads, vcpu->ref, vcpu->found_at);

		if (thread && (vcpu->thread || vcpu->departed_at > query->from) &&
		    query_selects_guest(query, vcpu->guest))
			g_ptr_array_add(threads, (gpointer) thread);
	}
	g_ptr_array_sort(threads, compare_waits);
	return threads->len || failure_set(failure,
					   "no guest matches '%s'; 'schedwatch query vcpus' lists "
					   "them",
					   json_get_text(query->request, "vm", ""));
}

static bool choose_threads(const struct query *query, GPtrArray *threads, struct failure *failure)
{
	if (query->tid == ID_UNKNOWN)
		return !query->choice.vm || choose_vcpus(query, threads, failure);
	if (query->choice.vm)
		return failure_set(failure, "give --tid or --vm, not both");
	g_ptr_array_add(threads, (gpointer) query_thread(query, failure));
	return threads->pdata[0];
}

static void explain_threads(const struct query *query, struct subject_range *range)
{
	const struct view *view = query->view;
	struct evidence *evidence = &range->evidence;
	const struct why_request request = { range->threads->pdata[0], query->from, query->to,
					     .work = query_work(query) };

	for (guint i = 0; i < MIN(range->threads->len, NAMED_CULPRIT_LIMIT); i++)
		interrupted_blame_waits(&view->host->interrupts, range->threads->pdata[i],
					query->from, query->to, NULL, &range->blame);
	evidence->thread = name_thread(evidence->texts, view, request.thread, query->from);
	evidence->causes = name_causes(evidence->texts, view, &request, CAUSE_LIMIT, NULL);
	range->summary =
		causes_summary(&evidence->thread, evidence->causes, query->to - query->from);
	if (range->threads->len > 1)
		g_clear_pointer(&evidence->causes, g_array_unref);
}

static void explain_cpus(const struct query *query, struct subject_range *range)
{
	const struct model *model = &query->view->host->model;
	const struct short_text length = units_duration(query->to - query->from);

	for (const struct cpu *cpu = NULL;
	     query->cpu == ID_UNKNOWN && (cpu = model_next_cpu(model, cpu));)
		cpu_set_add(&range->blame.cpus, cpu->id);
	range->summary = query->cpu == ID_UNKNOWN
				 ? g_strdup_printf("%s of the host's CPUs", length.text)
				 : g_strdup_printf("%s of CPU %" PRId32, length.text, query->cpu);
}

static struct timeline *capture(const struct query *query, GPtrArray *threads)
{
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
	struct subject_range range = {
		.evidence = { EVIDENCE_WAIT, texts, .thread.tid = ID_UNKNOWN }, .threads = threads
	};

	(threads->len ? explain_threads : explain_cpus)(query, &range);
	if (query->cpu != ID_UNKNOWN) {
		range.blame.cpus = (struct cpu_set){ 0 };
		cpu_set_add(&range.blame.cpus, query->cpu);
	}
	name_blame(texts, query->view, &range.blame, &range.evidence.blame);

	struct timeline *timeline =
		capture_range(query->view, &range.evidence, threads, range.summary,
			      (struct period){ query->from, query->to });

	g_clear_pointer(&range.evidence.causes, g_array_unref);
	blame_release(&range.blame);
	g_free(range.summary);
	return timeline;
}

static bool answer_timeline(const struct query *query, json_t *answer, struct failure *failure)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	if (query->to == query->from || query->to - query->from > RANGE_LIMIT_NS)
		return failure_set(failure, "a timeline takes a range of up to an hour that is not "
					    "empty; set --from and --to");
	if ((query->cpu != ID_UNKNOWN && !query_cpu(query, failure)) ||
	    !choose_threads(query, threads, failure))
		return false;

	const char *output = json_get_text(query->request, "output", NULL);
	g_autofree char *name = g_ascii_strdown(output ? output : "", -1);
	const bool wants_trace = g_str_has_suffix(name, INCIDENT_TRACE);
	g_autoptr(GString) text = g_string_new(NULL);
	struct timeline *timeline = capture(query, threads);

	json_put(answer, "summary", json_text(timeline->summary));
	if (!wants_trace) {
		format_svg(text, timeline, FILE_LIMIT);
		json_put(answer, "svg", json_text(text->str));
	}
	if (wants_trace || !output) {
		format_trace_events(text, timeline, FILE_LIMIT);
		json_put(answer, "trace", json_text(text->str));
	}
	timeline_free(timeline);
	return true;
}

static void print_timeline(GString *out, const json_t *answer)
{
	g_string_append(out, json_get_text(answer, "svg", ""));
}

const struct question timeline_question = {
	.name = "timeline",
	.takes = PARAMETER_TID | PARAMETER_VM | PARAMETER_CPU | PARAMETER_RANGE | PARAMETER_OUTPUT,
	.answer = answer_timeline,
	.print = print_timeline,
	.topics = TOPIC_SWITCHES | TOPIC_WAITS,
};
