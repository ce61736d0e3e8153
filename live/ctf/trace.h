/* A trace's metadata, compiled for decoding. */
#pragma once

#include "live/ctf/flat.h"
#include "live/ctf/parser.h"

#define STREAM_CLASS_LIMIT 1024
#define EVENT_ID_LIMIT (1 << 18)
#define PACKET_HEADER_LIMIT 512 /* bytes, the packet's context included */

/* An integer in a packet's header or context, in bits. Zeroed if there is none. */
struct bit_range {
	uint32_t offset, bits;
};

struct event_class {
	const struct plan_step *plan;
	bool used; /* it has a binding */
	struct flat_event flat;
	struct binding binding;
};

/* The flat class of one of the commonest kinds. */
struct usual_event {
	uint64_t id;  /* NO_USUAL_ID if the stream has none */
	int64_t size; /* bytes after the header */
	const struct event_class *class;
};

#define NO_USUAL_ID UINT64_MAX

struct usual_events {
	struct usual_event sched_switch, waking, wakeup;
};

struct stream_class {
	struct stream_declaration declaration;
	struct bit_range context[ROLE_COUNT]; /* of its packets */
	uint64_t header_bits;		      /* where a packet's first event is */
	const struct plan_step *event_header;
	struct flat_header flat_header;
	GPtrArray *events; /* struct event_class, or NULL, by id */
	GArray *strides;   /* struct flat_stride, by id */
	struct usual_events usual;
};

struct trace {
	struct envelope envelope;
	struct parser parser;
	struct metadata metadata;
	struct planner planner;
	struct call_events calls;
	bool folds_wakings; /* the owner may set it, as its sink does */
	struct binder binder;
	GArray *waiting_events; /* guint: declarations that are not compiled yet */
	guint seen_events;

	struct bit_range header[ROLE_COUNT]; /* of its packets */
	GPtrArray *streams;		     /* struct stream_class; they never move or go */
	int64_t lateness;		     /* ns by which an event may pass its packet's end */
	struct trace_info info;
};

struct trace *trace_new(const struct call_events *calls);
void trace_free(struct trace *trace);

/*
 * Takes the next bytes of metadata. On anything worse than METADATA_INCOMPLETE, `failure` has a
 * cause for metadata_explain(), and the trace is only fit to be freed.
 */
enum metadata_status trace_add_metadata(struct trace *trace, const uint8_t *bytes, size_t length,
					struct failure *failure);

/* NULL if it is not declared. */
struct stream_class *trace_stream_class(const struct trace *trace, uint64_t id);
