/* Takes the place of probes.c in a build without clang or libbpf, where none can be opened. */
#include "live/recorder/obstacles.h"
#include "live/recorder/probes.h"

#if !HAVE_RECORDER

struct probes *probes_open(unsigned topics, GString *log, struct failure *failure)
{
	(void) topics, (void) log;
	recorder_can_start(failure);
	return NULL;
}

struct probes *probes_ref(struct probes *probes)
{
	return probes;
}

void probes_unref(struct probes *probes)
{
	(void) probes;
}

bool probes_attach_kvm(struct probes *probes, struct failure *failure)
{
	(void) probes;
	return recorder_can_start(failure);
}

bool probes_miss_a_cpu(const struct probes *probes)
{
	return !probes;
}

GBytes *probes_dump(const struct probes *probes, struct failure *failure)
{
	(void) probes;
	recorder_can_start(failure);
	return NULL;
}

#endif
