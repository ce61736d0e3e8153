/*
 * Which trace events and fields become which parts of a struct event, for every reader.
 *
 * Per trace: binder_init(), then binder_survey() on each event class, then binder_bind() on each.
 * Per event: copy the binding's blank, set its time and the packet's CPU, and store each field.
 */
#pragma once

#include "live/source.h"

#include <glib.h>

/* The tracer that schedwatch's own kernel traces name. */
#define OWN_TRACER "schedwatch"
/* In a trace of schedwatch's own, the stream of the events that happen on no CPU. */
#define HOST_STREAM "inventory"

#define BINDING_FIELD_LIMIT 10
/* A longer text or byte string is cut to this length. */
#define BINDING_TEXT_LIMIT 4096

/* Entries of a trace's environment: NULL or 0 where it has none. */
struct trace_environment {
	const char *domain;
	const char *tracer_name;
	const char *kernel_release; /* perf calls it `release` */
	const char *trace_creation_datetime;
	int64_t tracer_major, tracer_minor, tracer_patchlevel;
	const char *schedwatch_version; /* marks its own traces, whatever tracer they name */
	const char *product_uuid;
};

/* What the numbers in sched_switch's prev_state mean. */
enum state_encoding {
	STATES_REPORTED,    /* as in /proc, from Linux 4.14 */
	STATES_FROZEN_AS_0, /* the same, but that a frozen thread may have 0 */
	STATES_RAW_4_14,    /* the kernel's own bits, from older tracers */
	STATES_RAW_3_9,
	STATES_RAW_OLDEST,
};

struct binder {
	const struct call_events *calls; /* borrowed */
	bool user_space;
	bool own; /* schedwatch wrote the trace */
	bool inventory;
	struct stoppers stoppers;
	bool bare_exits;	/* the user's exit event does not name its function */
	bool has_local_timer;	/* its vector is traced */
	bool sound_kvm_entries; /* from Linux 5.10 on, their vcpu_id is garbage */
	enum state_encoding encoding;
	uint8_t priority_bias; /* what makes a biased_priority of the trace's number */
	uint8_t first_channel[EVENT_KIND_COUNT]; /* of each kind that has been bound */
};

enum field_scope {
	SCOPE_PAYLOAD,
	SCOPE_CONTEXT, /* the context common to a stream's events */
};

enum field_shape {
	SHAPE_NONE,	 /* absent, or none of these */
	SHAPE_INTEGER,	 /* an enumeration too */
	SHAPE_TEXT,	 /* a string, or an array or sequence of characters */
	SHAPE_BYTES,	 /* an array or sequence of other 8-bit integers */
	SHAPE_ADDRESSES, /* a sequence of 64-bit integers */
};

/* A reader's view of one event class. */
struct class_view {
	const char *name;
	/* Of a top-level field, whose name is given without CTF's leading underscore. */
	enum field_shape (*shape_of)(const void *context, enum field_scope scope, const char *name);
	const void *context;
	uint64_t channel; /* the id of its stream class */
};

enum field_store {
	/* With binding_store_integer(). */
	STORE_8,
	STORE_32,
	STORE_64,
	STORE_FLAG,
	STORE_PRIORITY,
	STORE_STATE,
	/* With binding_store_bytes(). The first two end at a zero byte. */
	STORE_COMM,
	STORE_TEXT,
	STORE_BYTES,
	STORE_FRAMES, /* addresses, as little-endian bytes */
};

/* One part of an event, and where a trace may have it. A list ends with a nameless entry. */
struct wanted_field {
	const char *name;
	enum field_store store;
	uint8_t offset; /* in struct event */
	enum {
		REQUIRED,
		OPTIONAL,
		FROM_CONTEXT
	} source;
	const char *other_name; /* perf's, or an older tracer's; always in the payload */
};

struct bound_field {
	const char *name; /* static, or part of the binder's `calls` */
	enum field_scope scope;
	enum field_store store;
	uint8_t offset; /* in struct event */
};

struct binding {
	struct event blank; /* the kind, and the values of whatever the class lacks */
	enum state_encoding encoding;
	uint8_t priority_bias;
	bool has_stack; /* its fields take a second event, zeroed: see binding_follow_switch() */
	size_t field_count;
	struct bound_field fields[BINDING_FIELD_LIMIT];
};

/* The fields of a kind that some tracer emits, where it has them all and they are sound. */
const struct wanted_field *binding_fields_of(enum event_kind kind);

/* Whether a trace is the inventory beside an LTTng session. */
bool environment_is_inventory(const struct trace_environment *environment);

void binder_init(struct binder *binder, const struct trace_environment *environment,
		 const struct call_events *calls);

/* Fills in what the environment says of the trace as a whole. */
void binder_introduce(const struct binder *binder, const struct trace_environment *environment,
		      struct trace_info *info);

/* Learns what one class means for others. If true, earlier bindings must be made again. */
bool binder_survey(struct binder *binder, const struct class_view *view);

/* False if events of this class are of no use. */
bool binder_bind(const struct binder *binder, const struct class_view *view,
		 struct binding *binding);

/* Adds what a class that has been bound means for its trace. */
void binder_describe(struct binder *binder, const struct binding *binding, struct trace_info *info);

enum switch_reason binding_switch_reason(enum state_encoding encoding, uint64_t state);

/* A signed `value` is passed sign-extended. */
void binding_store_integer(const struct binding *binding, const struct bound_field *field,
			   struct event *event, uint64_t value);
/* Appends to `text`, with no terminator, whatever the event itself does not hold. */
void binding_store_bytes(const struct bound_field *field, struct event *event, const char *bytes,
			 size_t length, GString *text);

/*
 * For a binding that `has_stack`, once its fields are stored: completes the second event as the
 * switch's kernel stack. False if that is not to be delivered, since the thread did not sleep.
 */
bool binding_follow_switch(struct event events[2], GString *text);

/* Sets the channel, once, from a stream's name, CHANNEL_CPU[_PART]. `cpu` may be ID_UNKNOWN. */
void binding_name_channel(struct trace_info *info, const char *stream_name, int64_t cpu);
