#include "src/rules/causes.h"

#include <fnmatch.h>
#include <inttypes.h>

/* On x86, modules and eBPF programs are from here up. */
#define MODULES_START UINT64_C(0xffffffffc0000000)

static const char *const tracer_globs[] = {
	"lttng_*",	  "__event_probe__*", "bpf_prog_*",   "bpf_trace_run*", "__bpf_trace_*",
	"bpf_get_stack*", "__traceiter_*",    "perf_trace_*", "*stack_trace*",	"arch_stack_walk",
};

static bool is_tracers(const char *function)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tracer_globs); i++)
		if (!fnmatch(tracer_globs[i], function, 0))
			return true;
	return false;
}

/* Every sleep is in the scheduler, so names that do not say so are another boot's. */
static bool name_functions(GStringChunk *texts, struct kernel_symbols *symbols,
			   const struct kernel_stack *stack, const char **functions)
{
	bool sound = false;

	for (size_t i = 0; i < stack->depth; i++) {
		/* A call that never returns may be its function's last instruction. */
		functions[i] = name_text(texts, kernel_symbols_find(symbols, stack->frames[i] - 1));
		sound |= functions[i] && strstr(functions[i], "schedule");
	}
	if (!sound)
		memset(functions, 0, stack->depth * sizeof(*functions));
	return sound;
}

/* How many of the innermost frames are the tracer's. */
static size_t count_tracers(const struct kernel_stack *stack, const char *const *functions)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->depth; i++)
		if (!g_strcmp0(functions[i], "__schedule"))
			return i;
	while (count + 1 < stack->depth &&
	       (functions[count] ? is_tracers(functions[count])
				 : stack->frames[count] >= MODULES_START))
		count++;
	return count;
}

void name_kernel_stack(GStringChunk *texts, const struct view *view,
		       const struct kernel_stack *stack, GArray *frames)
{
	const char *functions[KERNEL_FRAME_LIMIT];

	if (!name_functions(texts, view->is_this_boot ? view->names->own_kernel : NULL, stack,
			    functions))
		name_functions(texts, view->names->given_kernel, stack, functions);
	for (size_t i = stack->depth, innermost = count_tracers(stack, functions);
	     i-- > innermost;) {
		char address[sizeof("0x") + 16];

		g_snprintf(address, sizeof(address), "0x%" PRIx64, stack->frames[i]);

		const struct named_frame frame = { name_text(texts, address), functions[i] };

		g_array_append_val(frames, frame);
	}
}

/* What a sleep's stack says it is for, where its waker has not told. */
static enum cause_kind kind_by_stack(const GArray *frames, enum cause_kind otherwise)
{
	for (guint i = 0; i < frames->len; i++) {
		const char *function = g_array_index(frames, struct named_frame, i).function;

		if (function && (g_str_has_prefix(function, "io_schedule") ||
				 !strcmp(function, "submit_bio_wait")))
			return CAUSE_DISK;
		if (!g_strcmp0(function, "do_nanosleep") || !g_strcmp0(function, "msleep"))
			return CAUSE_TIMER;
	}
	return otherwise;
}

static GArray *name_chain(GStringChunk *texts, const struct view *view,
			  const struct chain_link *link)
{
	GArray *through = g_array_new(FALSE, FALSE, sizeof(struct named_thread));

	for (; link; link = link->before) {
		struct named_thread named = name_thread(texts, view, link->thread, link->last_seen);

		named.comm = thread_comm_at(link->thread, link->last_seen);
		g_array_prepend_val(through, named);
	}
	return through;
}

static struct named_cause name_cause(GStringChunk *texts, const struct view *own,
				     const struct why_request *request, const struct cause *cause)
{
	const struct view *view = cause->crossed ? view_of(cause->crossed->host) : own;
	const int64_t start = cause->crossed ? view->host->model.history.start : request->from;
	const source_id source =
		cause->source ? cause->source
			      : interrupted_daemons_work(&view->host->interrupts, cause->holder,
							 MAX(start, cause->longest_end - NS_PER_S),
							 cause->longest_end)
					.source;
	struct named_cause named = {
		.kind = cause->kind,
		.ns = cause->ns,
		.asleep = cause->asleep,
		.cpu = cause->cpu,
		.through = name_chain(texts, own, cause->chain),
		.source = name_source(texts, view, source),
		.quota = name_quota(texts, cause->cgroup),
		.host = cause->crossed ? name_text(texts, view->host_name) : NULL,
	};

	if (cause->holder)
		named.holder = name_thread(texts, view, cause->holder, cause->longest_end);
	else
		named.holder.pid = named.holder.vcpu = ID_UNKNOWN;
	if (cause->kind == CAUSE_PREEMPTED)
		named.holder.comm = running_comm(cause->holder, cause->cpu, cause->longest_end - 1);
	if (!cause->stack)
		return named;
	named.stack = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
	name_kernel_stack(texts, own, cause->stack, named.stack);
	if (cause->asleep && (cause->kind == CAUSE_UNKNOWN || cause->kind == CAUSE_DEVICE ||
			      cause->kind == CAUSE_INTERRUPT))
		named.kind = kind_by_stack(named.stack, cause->kind);
	return named;
}

static void clear_cause(gpointer data)
{
	struct named_cause *cause = data;

	g_array_unref(cause->through);
	g_clear_pointer(&cause->stack, g_array_unref);
}

static gint compare_causes(gconstpointer a, gconstpointer b)
{
	const struct named_cause *left = a, *right = b;

	return (left->ns < right->ns) - (left->ns > right->ns);
}

GArray *name_causes(GStringChunk *texts, const struct view *view, const struct why_request *request,
		    size_t limit, bool *cut_short)
{
	GArray *causes = g_array_new(FALSE, FALSE, sizeof(struct named_cause));
	struct cause rest = { CAUSE_UNKNOWN, .cpu = ID_UNKNOWN };
	struct why why;

	g_array_set_clear_func(causes, clear_cause);
	why_explain(&why, view->member, request);
	for (guint i = 0; i < why.causes->len; i++) {
		const struct cause *cause = why.causes->pdata[i];

		if (i + 1 >= limit && why.causes->len > limit) {
			rest.ns += cause->ns;
			continue;
		}

		const struct named_cause named = name_cause(texts, view, request, cause);

		g_array_append_val(causes, named);
	}
	if (rest.ns) {
		struct named_cause named = name_cause(texts, view, request, &rest);

		named.is_rest = true;
		g_array_sort(g_array_append_val(causes, named), compare_causes);
	}
	if (cut_short)
		*cut_short = why.cut_short || rest.ns;
	why_release(&why);
	return causes;
}

void name_interrupts(GStringChunk *texts, const struct view *view, struct interrupt_tally *tally,
		     struct named_interrupts *named)
{
	interrupted_rank(tally);
	named->total = tally->total;
	named->count = MIN(tally->count, G_N_ELEMENTS(named->sources));
	for (size_t i = 0; i < named->count; i++) {
		named->sources[i].source = name_source(texts, view, tally->shares[i].source);
		named->sources[i].ns = tally->shares[i].ns;
	}
}

void name_churn(GStringChunk *texts, const struct view *view, const struct cpu *cpu,
		struct named_churn *named)
{
	const int64_t now = view->host->model.now;
	struct churn churn;

	churn_of(&view->host->sleeps, cpu, &churn);
	*named = (struct named_churn){ churn.voluntary, churn.forced, churn.wakeups,
				       .count = MIN(churn.count, G_N_ELEMENTS(named->pairs)) };
	for (size_t i = 0; i < named->count; i++) {
		const struct wake_pair *pair = &churn.pairs[i];

		if (pair->waker)
			named->pairs[i].waker = name_thread(texts, view, pair->waker, now);
		named->pairs[i].source = name_source(texts, view, pair->source);
		named->pairs[i].woken = name_thread(texts, view, pair->woken, now);
		named->pairs[i].count = pair->count;
	}
}
