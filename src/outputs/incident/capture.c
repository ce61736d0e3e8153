#include "src/outputs/incident/capture.h"

#include "src/outputs/incident/copier.h"
#include "src/render/causes.h"
#include "src/render/sentence.h"
#include "src/rules/causes.h"

#include <inttypes.h>

#define TIMELINE_CPU_LIMIT 8
#define VICTIM_LEVEL_LIMIT 12
#define CULPRIT_LEVEL_LIMIT 4
#define SUMMARY_LIMIT 400
/* A culprit with less than the first one's amount over this is a bystander. */
#define BYSTANDER_RATIO 20
/* The enlarged period is the longest round one that has no more spans than this. */
#define DETAIL_SPANS 40
#define DETAIL_LIMIT_NS (500 * NS_PER_MS)
#define WAIT_SEARCH_LIMIT 8192

struct capture {
	const struct view *view;
	const struct host *host;
	const struct record *record; /* NULL for a range */
	const struct evidence *evidence;
	int64_t moment; /* when the alert fired, or the range ends */
	struct timeline *timeline;
	struct involved involved;
	GArray *sources; /* struct track_source */
};

struct ranked_cpu {
	const struct cpu *cpu;
	int64_t switches;
	bool preferred;
};

static const struct thread *find_thread(const struct capture *capture,
					const struct named_thread *named)
{
	return threads_find_life(&capture->host->model.threads, named->tid, named->serial);
}

static bool is_involved(const struct involved *involved, const struct thread *thread)
{
	for (size_t i = 0; i < involved->culprit_count; i++)
		if (thread == involved->culprits[i])
			return true;
	for (size_t i = 0; i < involved->fellow_count; i++)
		if (thread == involved->fellows[i])
			return true;
	return thread == involved->victim;
}

static void add_fellow(struct involved *involved, const struct thread *thread)
{
	if (thread && involved->fellow_count < FELLOW_LIMIT && !is_involved(involved, thread))
		involved->fellows[involved->fellow_count++] = thread;
}

static const struct named_cause *root_of(const struct capture *capture)
{
	return capture->evidence->causes ? causes_root(capture->evidence->causes) : NULL;
}

/* The root cause's threads, and first among the culprits whoever kept the last of them waiting. */
static void choose_chain(struct capture *capture, const struct named_cause *root)
{
	struct involved *involved = &capture->involved;
	const struct thread *holder = find_thread(capture, &root->holder);

	for (guint i = 0; i < root->through->len; i++)
		add_fellow(involved, find_thread(capture, &g_array_index(root->through,
									 struct named_thread, i)));
	involved->is_chain = involved->fellow_count > 0;
	if (holder && !is_involved(involved, holder))
		involved->culprits[involved->culprit_count++] = holder;
}

static void choose_involved(struct capture *capture)
{
	const struct named_blame *blame = &capture->evidence->blame;
	const struct named_cause *root = root_of(capture);
	struct involved *involved = &capture->involved;
	const int64_t most = MAX(blame->culprits[0].amount, root ? root->ns : 0);

	involved->victim = find_thread(capture, &capture->evidence->thread);
	involved->shows_wakers = root;
	if (root)
		choose_chain(capture, root);
	for (size_t i = 0; i < blame->count && involved->culprit_count < NAMED_CULPRIT_LIMIT; i++) {
		const struct thread *thread = find_thread(capture, &blame->culprits[i].thread);

		if (blame->culprits[i].amount >= most / BYSTANDER_RATIO &&
		    !(thread && is_involved(involved, thread)))
			involved->culprits[involved->culprit_count++] = thread;
	}
}

static void add_track(struct capture *capture, enum track_kind kind, int32_t id, const char *name,
		      const char *note, struct track_source source)
{
	source.track = capture->timeline->tracks->len;
	timeline_add_track(capture->timeline, kind, id, name, note);
	g_array_append_val(capture->sources, source);
}

/* The call that the alert is about, if it is the one at that level. */
static struct period slow_call_in(const struct capture *capture, const struct callstack *stack,
				  uint32_t level)
{
	const struct evidence *evidence = capture->evidence;
	const struct stack_level *calls = stack->levels->pdata[level];
	const struct period whole = capture->timeline->whole;

	if (evidence->kind != EVIDENCE_CALL || level != evidence->call.level)
		return (struct period){ 0 };

	struct series_cursor cursor =
		series_seek(&calls->calls, MAX(capture->record->since, whole.from), whole.to);
	struct span span;

	return series_next(&cursor, &span) ? (struct period){ span.from, span.to }
					   : (struct period){ 0 };
}

/* Of a deep stack, shows the levels around the slow call, or else around the innermost one. */
static void add_stack(struct capture *capture, const struct callstack *stack, const char *owner,
		      bool is_victim)
{
	const uint32_t limit = is_victim ? VICTIM_LEVEL_LIMIT : CULPRIT_LEVEL_LIMIT;
	struct frame frames[STACK_DEPTH_LIMIT];
	uint32_t focus = (uint32_t) callstack_at(stack, capture->moment, frames);
	struct period slow_call = { 0 };

	for (uint32_t level = 0; is_victim && level < stack->levels->len; level++) {
		slow_call = slow_call_in(capture, stack, level);
		if (period_length(slow_call)) {
			focus = level;
			break;
		}
	}

	const uint32_t first = focus - MIN(focus, limit * 3 / 4);
	g_autofree char *note = first ? g_strdup_printf("calls, from depth %" PRIu32, first + 1)
				      : g_strdup("calls");

	for (uint32_t level = first; level < MIN(stack->levels->len, first + limit); level++) {
		const struct stack_level *calls = stack->levels->pdata[level];

		add_track(capture, TRACK_CALLS,
			  stack->thread ? stack->thread->tid : stack->origin.tid,
			  level == first ? owner : NULL, note,
			  (struct track_source){
				  .series = &calls->calls,
				  .stack = stack,
				  .slow_call = level == focus ? slow_call : (struct period){ 0 } });
	}
}

/* What the guest had on that vCPU, where its session is joined. */
static void add_guest(struct capture *capture, const struct thread *vcpu)
{
	const struct period whole = capture->timeline->whole;
	const struct link *link;

	for (guint cursor = 0; (link = links_next_of_vm(capture->view->member, vcpu->guest,
							whole.from, whole.to, &cursor));) {
		const int32_t id = vm_cpu_of(&link->alignment.vm, vcpu);
		const struct cpu *cpu = model_cpu(member_model(link->guest), id);
		g_autofree char *name =
			g_strdup_printf("%s CPU %" PRId32, link->guest->host_name, id);

		if (cpu)
			add_track(capture, TRACK_THREAD, vcpu->tid, name, "who ran in the guest",
				  (struct track_source){ .series = &cpu->running.tenures,
							 .link = link });
	}
}

static void add_thread(struct capture *capture, const struct thread *thread, const char *note)
{
	const bool is_victim = thread == capture->involved.victim;
	g_autofree char *name =
		sentence_thread(capture->view, thread, capture->timeline->whole.from);

	add_track(capture, TRACK_THREAD, thread->tid, name, note,
		  (struct track_source){ .series = &thread->states, .thread = thread });
	if (thread->stack)
		add_stack(capture, thread->stack, name, is_victim);
	/* One tenant's threads stay out of the timeline of another's trouble. */
	if (thread->guest && capture->involved.victim &&
	    thread->guest == capture->involved.victim->guest)
		add_guest(capture, thread);
}

static void add_threads(struct capture *capture)
{
	const int32_t tid = capture->evidence->thread.tid;

	if (capture->involved.victim)
		add_thread(capture, capture->involved.victim,
			   capture->record ? "victim" : "subject");
	if (capture->evidence->stack &&
	    !(capture->involved.victim && capture->involved.victim->stack)) {
		const struct callstack *stack =
			callstacks_find_tid(&capture->host->callstacks, tid, capture->moment);
		g_autofree char *name = g_strdup_printf("thread %" PRId32, tid);

		if (stack)
			add_stack(capture, stack, name, true);
	}
	for (size_t i = 0; i < capture->involved.fellow_count; i++)
		add_thread(capture, capture->involved.fellows[i],
			   capture->involved.is_chain ? "waited on" : "subject");
	for (size_t i = 0; i < capture->involved.culprit_count; i++)
		if (capture->involved.culprits[i])
			add_thread(capture, capture->involved.culprits[i], "culprit");
}

static void consider_cpu(const struct capture *capture, GArray *cpus, int32_t id)
{
	struct ranked_cpu ranked = { .cpu = model_cpu(&capture->host->model, id) };
	const int64_t last_tick = capture->moment / TICK_NS * TICK_NS;

	for (guint i = 0; i < cpus->len; i++)
		if (g_array_index(cpus, struct ranked_cpu, i).cpu == ranked.cpu)
			return;
	for (int64_t i = 0; i < TICKS_PER_S && i * TICK_NS < last_tick; i++)
		ranked.switches +=
			switches_rate_at(&capture->host->switches, id, last_tick - i * TICK_NS);
	if (ranked.cpu)
		g_array_append_val(cpus, ranked);
}

static gint compare_ranks(gconstpointer a, gconstpointer b)
{
	const struct ranked_cpu *left = a, *right = b;

	if (left->preferred != right->preferred)
		return right->preferred - left->preferred;
	return (left->switches < right->switches) - (left->switches > right->switches);
}

static bool has_culprit(const struct capture *capture, const struct cpu *cpu)
{
	for (size_t i = 0; i < capture->involved.culprit_count; i++) {
		const struct thread *thread = capture->involved.culprits[i];

		if (thread &&
		    status_at(&capture->host->sched, thread, capture->moment).cpu == cpu->id)
			return true;
	}
	return false;
}

/* The busiest comes first, then those of the culprits, then the rest by their switches. */
static void rank_cpus(const struct capture *capture, GArray *cpus)
{
	g_array_sort(cpus, compare_ranks);
	for (guint i = 0; i < cpus->len; i++) {
		struct ranked_cpu *ranked = &g_array_index(cpus, struct ranked_cpu, i);

		ranked->preferred = i == 0 || has_culprit(capture, ranked->cpu);
	}
	g_array_sort(cpus, compare_ranks);
}

static GArray *choose_cpus(const struct capture *capture)
{
	const struct cpu_set *named = &capture->evidence->blame.cpus;
	const struct period whole = capture->timeline->whole;
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(struct ranked_cpu));

	for (int32_t id = ID_UNKNOWN; (id = cpu_set_next(named, id)) != ID_UNKNOWN;)
		consider_cpu(capture, cpus, id);
	if (!cpus->len && capture->involved.victim)
		consider_cpu(
			capture, cpus,
			status_at(&capture->host->sched, capture->involved.victim, capture->moment)
				.cpu);
	if (root_of(capture))
		consider_cpu(capture, cpus, root_of(capture)->cpu);
	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(&capture->host->model, cpu));)
		if (capture->evidence->kind == EVIDENCE_LOSS &&
		    loss_log_overlaps(&cpu->losses, whole.from, whole.to))
			consider_cpu(capture, cpus, cpu->id);
	rank_cpus(capture, cpus);
	return cpus;
}

static void add_cpus(struct capture *capture, const GArray *cpus)
{
	for (guint i = 0; i < MIN(cpus->len, TIMELINE_CPU_LIMIT); i++) {
		const struct cpu *cpu = g_array_index(cpus, struct ranked_cpu, i).cpu;
		g_autofree char *name = g_strdup_printf("CPU %" PRId32, cpu->id);

		add_track(capture, TRACK_CPU, cpu->id, name, "who ran",
			  (struct track_source){ .series = &cpu->running.tenures });

		const struct series *interrupts =
			interrupts_of(&capture->host->interrupts, cpu->id);

		if (interrupts->open)
			add_track(capture, TRACK_INTERRUPTS, cpu->id, name, "interrupts",
				  (struct track_source){ .series = interrupts });
	}
	if (cpus->len <= TIMELINE_CPU_LIMIT)
		return;

	g_autofree char *note = g_strdup_printf(
		"Of the %u CPUs involved, %d are shown: the culprits' and the busiest.", cpus->len,
		TIMELINE_CPU_LIMIT);

	capture->timeline->footnote = timeline_text(capture->timeline, note, SUMMARY_LIMIT);
}

static void add_rate(struct capture *capture, int32_t cpu, double threshold)
{
	struct timeline *timeline = capture->timeline;
	const struct period whole = timeline->whole;
	const uint16_t known = timeline_add_label(timeline, "switches", ROLE_RATE, ID_UNKNOWN);
	const uint16_t unknown = timeline_add_label(timeline, "unknown", ROLE_UNKNOWN, ID_UNKNOWN);
	g_autofree char *name =
		cpu == ID_UNKNOWN ? g_strdup("All CPUs") : g_strdup_printf("CPU %" PRId32, cpu);
	struct track *track =
		timeline_add_track(timeline, TRACK_RATE, cpu, name, "switches a second");

	track->threshold = threshold;
	for (int64_t end = (whole.from / TICK_NS + 1) * TICK_NS; end <= whole.to; end += TICK_NS) {
		const int64_t rate = switches_rate_at(&capture->host->switches, cpu, end);

		track_append(track, (struct slice){ MAX(end - TICK_NS, whole.from), end,
						    (uint32_t) CLAMP(rate, 0, UINT32_MAX),
						    .label = rate < 0 ? unknown : known });
	}
}

static void add_losses(struct capture *capture, const struct loss_log *log, const char *domain)
{
	if (loss_log_overlaps(log, capture->timeline->whole.from, capture->timeline->whole.to))
		add_track(capture, TRACK_LOSS, ID_UNKNOWN, "Lost events", domain,
			  (struct track_source){ .series = &log->ends });
}

/* The victim's longest wait in the second before the alert. */
static struct period longest_wait(const struct capture *capture)
{
	const int64_t fired = capture->moment;
	struct status_cursor cursor =
		status_seek(&capture->host->sched, capture->involved.victim,
			    MAX(fired - NS_PER_S, capture->timeline->whole.from), fired);
	struct period longest = { fired, fired };
	struct status status;

	for (size_t i = 0; i < WAIT_SEARCH_LIMIT && status_next(&cursor, &status); i++)
		if (state_is_waiting(status.state) &&
		    status.to - status.from >= period_length(longest))
			longest = (struct period){ status.from, status.to };
	return longest;
}

/* Enlarges the surroundings of `focus`, unless it can be seen well enough as it is. */
static void choose_detail(struct timeline *timeline, const struct series *series,
			  struct period focus)
{
	const int64_t middle = focus.from + period_length(focus) / 2;
	int64_t length = DETAIL_LIMIT_NS;

	if (period_length(focus) > length / 3 || period_length(timeline->whole) < 2 * length)
		return;
	/* 500 ms, 200 ms, 100 ms, 50 ms and so on, down to 10 us. */
	for (int step = 0; step < 15 && length >= period_length(focus) * 3 / 2; step++) {
		const int64_t to = CLAMP(middle + length / 2, timeline->whole.from + length,
					 MAX(timeline->fired, timeline->whole.from + length));

		timeline->detail = (struct period){ to - length, to };
		if (copier_count(series, timeline->detail, DETAIL_SPANS) <= DETAIL_SPANS)
			return;
		length = step % 3 ? length / 2 : length * 2 / 5;
	}
}

static void add_tracks(struct capture *capture)
{
	struct timeline *timeline = capture->timeline;
	g_autoptr(GArray) cpus = choose_cpus(capture);
	const struct cpu *busiest =
		cpus->len ? g_array_index(cpus, struct ranked_cpu, 0).cpu : NULL;

	if (busiest && capture->record && capture->evidence->kind == EVIDENCE_SPIKE) {
		add_rate(capture, busiest->id, capture->record->threshold);
		choose_detail(timeline, &busiest->running.tenures,
			      (struct period){ timeline->fired, timeline->fired });
	} else if (busiest && capture->evidence->kind == EVIDENCE_INTERRUPTS) {
		choose_detail(timeline, interrupts_of(&capture->host->interrupts, busiest->id),
			      (struct period){ timeline->fired, timeline->fired });
	} else if (capture->involved.victim && capture->record && !capture->evidence->causes &&
		   capture->evidence->kind != EVIDENCE_CALL) {
		choose_detail(timeline, &capture->involved.victim->states, longest_wait(capture));
	}
	if (busiest && !capture->involved.victim && (cpus->len > 1 || !timeline->tracks->len))
		add_rate(capture, capture->record || cpus->len > 1 ? ID_UNKNOWN : busiest->id, 0);
	add_threads(capture);
	add_cpus(capture, cpus);
	add_losses(capture, &capture->host->sched.losses.kernel, "kernel");
	add_losses(capture, &capture->host->sched.losses.user_space, "user space");
}

static void drop_unused_levels(struct timeline *timeline)
{
	timeline_nest(timeline);
	for (guint i = timeline->tracks->len; i-- > 0;)
		if (!timeline_track(timeline, i)->name && !timeline_track(timeline, i)->slices->len)
			g_array_remove_index(timeline->tracks, i);
}

/* Returns the number of spans that it read. */
static size_t fill(struct capture *capture, const char *summary, struct period period)
{
	struct timeline *timeline = capture->timeline;
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(struct track_source));

	timeline->host = timeline_text(timeline, capture->view->host_name, SUMMARY_LIMIT);
	timeline->session = timeline_text(timeline, capture->view->session_name, SUMMARY_LIMIT);
	timeline->summary = timeline_text(timeline, summary, SUMMARY_LIMIT);
	timeline->whole = period;
	capture->sources = sources;
	add_tracks(capture);

	const size_t work = copier_fill(timeline, capture->view, &capture->involved, sources);

	drop_unused_levels(timeline);
	for (guint i = 0; i < timeline->tracks->len; i++)
		timeline->slice_count += timeline_track(timeline, i)->slices->len;
	return work;
}

/* A sleep's waker is known only once it has ended, so the causes are found afresh. */
static GArray *causes_by_now(GStringChunk *texts, const struct view *view,
			     const struct record *record, struct period period)
{
	const struct named_thread *subject = &record->evidence.thread;
	const struct why_request request = { threads_find_life(&view->host->model.threads,
							       subject->tid, subject->serial),
					     CLAMP(record->since, period.from, period.to),
					     MIN(record->time, period.to), true, RULE_WHY_WORK };

	return record->evidence.causes && request.thread
		       ? name_causes(texts, view, &request, RECORD_CAUSE_LIMIT, NULL)
		       : NULL;
}

struct timeline *capture_timeline(const struct view *view, const struct record *record,
				  struct period period, size_t *work)
{
	struct timeline *timeline = timeline_new();
	g_autofree char *summary = sentence_of(record);
	g_autoptr(GArray) causes = causes_by_now(timeline->texts, view, record, period);
	struct evidence evidence = record->evidence;
	struct capture capture = { view,      view->host,   record,
				   &evidence, record->time, .timeline = timeline };

	evidence.causes = causes;
	timeline->rule = timeline_text(timeline, record->name, SUMMARY_LIMIT);
	timeline->id = timeline_text(timeline, record->id, SUMMARY_LIMIT);
	timeline->critical = record->severity == SEVERITY_CRITICAL;
	timeline->fired = record->time;
	choose_involved(&capture);
	*work += fill(&capture, summary, period);
	return timeline;
}

struct timeline *capture_range(const struct view *view, const struct evidence *evidence,
			       const GPtrArray *fellows, const char *summary, struct period period)
{
	struct capture capture = { view,     view->host, NULL,
				   evidence, period.to,	 .timeline = timeline_new() };

	choose_involved(&capture);
	for (guint i = 0; i < fellows->len; i++)
		add_fellow(&capture.involved, fellows->pdata[i]);
	fill(&capture, summary, period);
	return capture.timeline;
}
