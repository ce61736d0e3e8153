#include "src/rules/evidence.h"

#include <inttypes.h>

const char *name_text(GStringChunk *texts, const char *text)
{
	return text ? g_string_chunk_insert(texts, text) : NULL;
}

struct named_cgroup name_cgroup(GStringChunk *texts, const struct cgroup *cgroup)
{
	if (!cgroup)
		return (struct named_cgroup){ 0 };
	return (struct named_cgroup){ name_text(texts, cgroup->path),
				      name_text(texts, cgroup->container), cgroup->container_kind };
}

struct named_quota name_quota(GStringChunk *texts, const struct cgroup *cgroup)
{
	if (!cgroup)
		return (struct named_quota){ 0 };
	/* One that has been raised since is not the one that held anybody back. */
	if ((double) cgroup->last_quota_ns * (double) cgroup->period_ns <
	    (double) cgroup->quota_ns * (double) cgroup->last_period_ns)
		return (struct named_quota){ name_cgroup(texts, cgroup), cgroup->last_quota_ns,
					     cgroup->last_period_ns };
	return (struct named_quota){ name_cgroup(texts, cgroup), cgroup->quota_ns,
				     cgroup->period_ns };
}

/* Either may be NULL. */
static void name_process(GStringChunk *texts, const struct view *view, const struct guest *guest,
			 const struct program *program, struct named_thread *named)
{
	named->guest = name_text(texts, view_guest_name(view, guest));
	named->guest_uuid = name_text(texts, guest_uuid(guest));
	named->executable = name_text(texts, program ? program->executable : NULL);
}

struct named_thread name_thread(GStringChunk *texts, const struct view *view,
				const struct thread *thread, int64_t time)
{
	const bool is_vcpu = thread_was_vcpu(thread, time);
	struct named_thread named = {
		.tid = thread->tid,
		.pid = thread->pid,
		.serial = thread->serial,
		.comm = thread->comm,
		.is_vcpu = is_vcpu,
		.vcpu = is_vcpu ? thread->vcpu_index : ID_UNKNOWN,
		.cgroup = name_cgroup(texts, thread_cgroup(thread)),
		.priority = thread->priority,
	};

	name_process(texts, view, is_vcpu ? thread->guest : NULL, thread->program, &named);
	return named;
}

struct named_source name_source(GStringChunk *texts, const struct view *view, source_id source)
{
	if (!source)
		return (struct named_source){ 0 };

	const struct interrupt_source *known = source_at(&view->host->interrupts.sources, source);

	return (struct named_source){ name_text(texts, known->name), known->kind, known->purpose };
}

static struct named_culprit name_culprit(GStringChunk *texts, const struct view *view,
					 const struct culprit *culprit)
{
	struct named_culprit named = {
		{ culprit->tid, culprit->pid, culprit->serial, culprit->comm, culprit->is_vcpu,
		  culprit->vcpu, .cgroup = name_cgroup(texts, culprit->cgroup),
		  .priority = culprit->priority },
		culprit->kind,
		culprit->amount,
		name_source(texts, view, culprit->softirq),
	};

	name_process(texts, view, culprit->guest, culprit->program, &named.thread);
	return named;
}

void name_blame(GStringChunk *texts, const struct view *view, const struct blame *blame,
		struct named_blame *named)
{
	const struct culprit *culprit = NULL;

	*named = (struct named_blame){ blame->cpus, blame_cause(blame),
				       .count = MIN(blame->count, NAMED_CULPRIT_LIMIT) };
	named->cause_amount = blame->by_kind[named->cause];
	named->throttled = blame->throttled.amount;
	named->quota = name_quota(texts, blame->throttled.by);
	for (enum culprit_kind kind = 0; kind < CULPRIT_KIND_COUNT; kind++)
		named->total += blame->by_kind[kind];
	for (size_t i = 0; i < named->count; i++) {
		culprit = blame_next(blame, culprit);
		named->culprits[i] = name_culprit(texts, view, culprit);
	}
	for (culprit = NULL; !named->holder.amount && (culprit = blame_next(blame, culprit));)
		if (culprit->kind == named->cause)
			named->holder = name_culprit(texts, view, culprit);
}

GArray *name_stack(GStringChunk *texts, const struct view *view, const struct callstack *stack,
		   int64_t time)
{
	GArray *named = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
	struct frame frames[STACK_DEPTH_LIMIT];
	const size_t depth = callstack_at(stack, time, frames);

	for (size_t i = 0; i < depth; i++) {
		g_autofree char *address = g_strdup_printf("0x%" PRIx64, frames[i].function);
		g_autofree char *name = view_function_name(view, stack, &frames[i]);
		const struct named_frame frame = {
			frames[i].named ? NULL : name_text(texts, address),
			name_text(texts, name),
		};

		g_array_append_val(named, frame);
	}
	return named;
}

const char *named_frame_label(const struct named_frame *frame)
{
	return frame->function ? frame->function : frame->address ? frame->address : "?";
}
