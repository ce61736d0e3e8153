#include "src/render/words.h"

#include "src/util/text.h"
#include "src/util/units.h"

#include <inttypes.h>

#define LISTED_CPU_LIMIT 4
#define DEADLINE_PRIORITY (PRIORITY_BIAS - 101)

void words_add_task(GString *out, const struct named_thread *thread)
{
	text_append_printable(out,
			      thread->comm.text[0] ? comm_string(&thread->comm).text : "a thread");
	g_string_append_printf(out, " (%" PRId32 ")", thread->tid);
}

void words_add_cgroup(GString *out, const struct named_cgroup *cgroup)
{
	if (cgroup->container_kind == CONTAINER_ID)
		g_string_append_printf(out, "container %.*s", SHORT_ID_LENGTH, cgroup->container);
	else if (cgroup->container_kind == CONTAINER_NAME)
		text_append_printable(g_string_append(out, "container "), cgroup->container);
	else if (cgroup->container)
		text_append_printable(out, cgroup->container);
	else
		text_append_printable(g_string_append(out, "cgroup "), cgroup->path);
}

/* By its path, which is where the limit is changed. */
void words_add_quota(GString *out, const struct named_quota *quota)
{
	text_append_printable(g_string_append(out, "the quota of "), quota->cgroup.path);
	g_string_append_printf(out, " (%s in each %s)", units_duration(quota->limit).text,
			       units_duration(quota->period).text);
}

void words_add_thread(GString *out, const struct named_thread *thread)
{
	if (!thread->is_vcpu) {
		words_add_task(out, thread);
		if (thread->cgroup.path && thread->cgroup.path[1])
			words_add_cgroup(g_string_append(out, " in "), &thread->cgroup);
		return;
	}
	text_append_printable(out, thread->guest ? thread->guest : "an unknown guest's");
	g_string_append(out, " vCPU");
	if (thread->vcpu != ID_UNKNOWN)
		g_string_append_printf(out, " %" PRId32, thread->vcpu);
	if (thread->vcpu == ID_UNKNOWN || !thread->guest)
		g_string_append_printf(out, " (thread %" PRId32 ")", thread->tid);
}

void words_add_holder(GString *out, const struct named_thread *thread)
{
	if (thread->priority == DEADLINE_PRIORITY)
		g_string_append(out, "deadline task ");
	else if (thread->priority && thread->priority < PRIORITY_BIAS)
		g_string_append(out, "real-time task ");
	words_add_thread(out, thread);
}

void words_add_cpus(GString *out, const struct cpu_set *cpus)
{
	g_autoptr(GString) list = g_string_new(NULL);
	int count = 0;

	for (int32_t cpu = ID_UNKNOWN; (cpu = cpu_set_next(cpus, cpu)) != ID_UNKNOWN;)
		if (count++ < LISTED_CPU_LIMIT)
			g_string_append_printf(list, "%s%" PRId32, list->len ? ", " : "", cpu);
	if (count == 0)
		g_string_append(out, "a CPU");
	else if (count > LISTED_CPU_LIMIT)
		g_string_append_printf(out, "%d CPUs", count);
	else
		g_string_append_printf(out, "CPU%s %s", count > 1 ? "s" : "", list->str);
}
