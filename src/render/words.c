#include "src/render/words.h"

#include "src/util/text.h"

#include <inttypes.h>

#define LISTED_CPU_LIMIT 4

void words_add_task(GString *out, const struct named_thread *thread)
{
	text_append_printable(out,
			      thread->comm.text[0] ? comm_string(&thread->comm).text : "a thread");
	g_string_append_printf(out, " (%" PRId32 ")", thread->tid);
}

void words_add_thread(GString *out, const struct named_thread *thread)
{
	if (!thread->is_vcpu) {
		words_add_task(out, thread);
		return;
	}
	text_append_printable(out, thread->guest ? thread->guest : "an unknown guest's");
	g_string_append(out, " vCPU");
	if (thread->vcpu != ID_UNKNOWN)
		g_string_append_printf(out, " %" PRId32, thread->vcpu);
	if (thread->vcpu == ID_UNKNOWN || !thread->guest)
		g_string_append_printf(out, " (thread %" PRId32 ")", thread->tid);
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
