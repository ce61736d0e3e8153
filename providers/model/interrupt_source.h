/* What interrupts a CPU: a softirq, one of x86's vectors, or a device's handler. */
#pragma once

#include "providers/event.h"

#include <glib.h>

/* Handlers beyond this share one source. */
#define INTERRUPT_SOURCE_LIMIT 16384

/* Never 0, which stands for none. */
typedef uint16_t source_id;

enum interrupt_kind {
	INTERRUPT_SOFTIRQ,
	INTERRUPT_IRQ,
	INTERRUPT_VECTOR,
	INTERRUPT_KIND_COUNT,
};

/* What a thread that a source wakes was waiting for, as far as the source's name tells. */
enum interrupt_purpose {
	PURPOSE_KERNEL, /* the kernel's own affairs, such as RCU or a call from another CPU */
	PURPOSE_TIMER,
	PURPOSE_DISK,
	PURPOSE_NETWORK,
	PURPOSE_DEVICE,
};

struct interrupt_source {
	enum interrupt_kind kind;
	enum interrupt_purpose purpose;
	char *name;
};

struct interrupt_sources {
	GArray *all;	     /* struct interrupt_source, by id; none ever goes */
	GHashTable *by_name; /* the ids of the handlers */
	uint64_t refused;    /* interrupts from handlers beyond the limit */
};

void interrupt_sources_init(struct interrupt_sources *sources);
void interrupt_sources_release(struct interrupt_sources *sources);

source_id source_of_softirq(int32_t number);
source_id source_of_vector(enum interrupt_vector vector);
/* Handlers of one name are one source. One that has none goes by its number. */
source_id source_of_handler(struct interrupt_sources *sources, const char *name, int32_t number);

/* It may move when another is added; its name does not. */
static inline const struct interrupt_source *source_at(const struct interrupt_sources *sources,
						       source_id id)
{
	return &g_array_index(sources->all, struct interrupt_source, id);
}

/* As in records and metrics. */
const char *interrupt_kind_name(enum interrupt_kind kind);
