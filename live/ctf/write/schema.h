/* The layout of a trace that schedwatch writes: its event classes, and its CTF 1.8 metadata. */
#pragma once

#include "live/binding.h"

/* An event's id takes this many bits of a short header, and the low bits of its time the rest. */
#define SHORT_ID_BITS 5
#define SHORT_TIME_BITS 27
/* Says that a whole id and a whole time follow. */
#define EXTENDED_ID 31

/* Also the ids of the two stream classes. */
enum written_stream {
	WRITTEN_ON_CPU,
	WRITTEN_ON_HOST,
};

struct written_field {
	const char *name;
	enum field_store store;
	uint8_t offset; /* in struct event; or 0 for the thread that is running */
};

struct written_class {
	char name[64]; /* empty if there is no such class */
	enum written_stream stream;
	uint32_t id;
	uint8_t pid_offset; /* of its `pid` context in struct event; 0 if that is unknown */
	size_t field_count;
	struct written_field fields[BINDING_FIELD_LIMIT + 1];
};

struct schema {
	bool has_cpus;
	struct written_class kinds[EVENT_KIND_COUNT];
	struct written_class vectors[VECTOR_COUNT][2]; /* the entry, then the exit */
};

/* What a trace says of where it comes from. */
struct trace_origin {
	uint8_t uuid[16];
	struct boot_id boot;
	const char *host, *session;
	int64_t created;	  /* in s since the epoch */
	int64_t clock_offset;	  /* ns from the epoch to the clock's zero */
	const char *product_uuid; /* the machine's; or NULL */
};

/* Takes the DOMAIN_HOST kinds among `kinds` and, if it `has_cpus`, the DOMAIN_KERNEL ones. */
void schema_init(struct schema *schema, event_set kinds, bool has_cpus);

/* NULL if such events are not written. */
static inline const struct written_class *schema_class_of(const struct schema *schema,
							  const struct event *event)
{
	const struct written_class *class = &schema->kinds[event->kind];

	if ((event->kind == EVENT_VECTOR_ENTRY || event->kind == EVENT_VECTOR_EXIT) &&
	    event->interrupt.vector < VECTOR_COUNT)
		class = &schema->vectors[event->interrupt.vector][event->kind == EVENT_VECTOR_EXIT];
	return class->name[0] ? class : NULL;
}

/* The whole of the metadata. It reads this machine's kernel release. */
GBytes *schema_declare(const struct schema *schema, const struct trace_origin *origin);
