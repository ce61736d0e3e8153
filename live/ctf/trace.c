#include "live/ctf/trace.h"

static void stream_class_free(void *pointer)
{
	struct stream_class *class = pointer;

	g_ptr_array_unref(class->events);
	g_array_unref(class->strides);
	g_free(class);
}

struct trace *trace_new(const struct call_events *calls)
{
	struct trace *trace = g_new0(struct trace, 1);

	parser_init(&trace->parser);
	metadata_init(&trace->metadata);
	planner_init(&trace->planner);
	trace->calls = *calls;
	trace->streams = g_ptr_array_new_with_free_func(stream_class_free);
	trace->waiting_events = g_array_new(FALSE, FALSE, sizeof(guint));
	return trace;
}

void trace_free(struct trace *trace)
{
	g_array_unref(trace->waiting_events);
	g_ptr_array_unref(trace->streams);
	planner_clear(&trace->planner);
	metadata_clear(&trace->metadata);
	parser_clear(&trace->parser);
	envelope_clear(&trace->envelope);
	g_free(trace);
}

struct stream_class *trace_stream_class(const struct trace *trace, uint64_t id)
{
	for (guint i = 0; i < trace->streams->len; i++) {
		struct stream_class *class = trace->streams->pdata[i];

		if (class->declaration.id == id)
			return class;
	}
	return NULL;
}

static bool is_small_and_fixed(const struct type *structure)
{
	return structure && structure->fixed && structure->bits / 8 <= PACKET_HEADER_LIMIT;
}

/* Finds the first member in each role. `structure` begins at bit `start` of the packet. */
static bool locate(struct bit_range fields[ROLE_COUNT], const struct type *structure,
		   uint64_t start)
{
	for (guint i = 0; i < structure->members->len; i++) {
		const struct member *member = type_member(structure, i);
		const struct type *type = member->type;

		start = align_up(start, type->align);
		if (member->role && !fields[member->role].bits) {
			if (type->kind != TYPE_INTEGER || type->big_endian)
				return false;
			fields[member->role] =
				(struct bit_range){ (uint32_t) start, (uint32_t) type->bits };
		}
		start += type->bits;
	}
	return true;
}

static bool locate_packet_fields(struct trace *trace, struct stream_class *class)
{
	const struct type *header = trace->metadata.packet_header;
	const struct type *context = class->declaration.packet_context;
	const struct bit_range *magic = &trace->header[ROLE_MAGIC], *fields = class->context;

	if (!is_small_and_fixed(header) || !is_small_and_fixed(context))
		return false;

	const uint64_t start = align_up(header->bits, context->align);

	class->header_bits = start + context->bits;
	return locate(trace->header, header, 0) && locate(class->context, context, start) &&
	       magic->offset == 0 && magic->bits == 32 && fields[ROLE_BEGIN].bits == 64 &&
	       fields[ROLE_END].bits == 64 && fields[ROLE_CONTENT_SIZE].bits &&
	       fields[ROLE_PACKET_SIZE].bits && class->header_bits <= PACKET_HEADER_LIMIT * 8;
}

static void learn_environment(struct trace *trace)
{
	const struct trace_environment *environment = &trace->metadata.environment;

	binder_init(&trace->binder, environment, &trace->calls);
	binder_introduce(&trace->binder, environment, &trace->info);
	memcpy(trace->info.uuid, trace->metadata.uuid, sizeof(trace->info.uuid));
	memcpy(&trace->info.boot, trace->metadata.clock_uuid, sizeof(trace->info.boot));
	/* Until 2.11, a tracer could close a packet while its last event was being written. */
	if (!trace->binder.own &&
	    (environment->tracer_minor < 11 || !environment->trace_creation_datetime))
		trace->lateness = 10 * NS_PER_MS;
}

static const struct usual_events no_usual_events = { { .id = NO_USUAL_ID },
						     { .id = NO_USUAL_ID },
						     { .id = NO_USUAL_ID } };

static void compile_stream(struct trace *trace, const struct stream_declaration *declaration)
{
	const struct type *header = declaration->event_header;
	struct stream_class *class = g_new0(struct stream_class, 1);

	if (!trace->streams->len)
		learn_environment(trace);
	if (trace_stream_class(trace, declaration->id) || trace->streams->len == STREAM_CLASS_LIMIT)
		trace->planner.refusal = "it declares a stream twice, or too many";
	class->declaration = *declaration;
	class->events = g_ptr_array_new_with_free_func(g_free);
	class->strides = g_array_new(FALSE, FALSE, sizeof(struct flat_stride));
	class->usual = no_usual_events;
	g_ptr_array_add(trace->streams, class);
	if (!locate_packet_fields(trace, class))
		trace->planner.refusal = "its packets have an unusual header";
	if (!header || !header->has_clock)
		trace->planner.refusal = "its events have no timestamps";
	class->event_header = plan_header(&trace->planner, header);
	if (!trace->planner.refusal)
		flat_header_init(&class->flat_header, class->event_header);
}

/* Has every event compiled again. */
static void forget_events(struct trace *trace)
{
	for (guint i = 0; i < trace->streams->len; i++) {
		struct stream_class *class = trace->streams->pdata[i];

		class->usual = no_usual_events;
		g_ptr_array_set_size(class->events, 0);
		g_array_set_size(class->strides, 0);
	}
	g_array_set_size(trace->waiting_events, 0);
	trace->seen_events = 0;
	trace->info.event_kinds = 0;
}

static void flatten_event(struct stream_class *stream, uint64_t id, struct event_class *class)
{
	const struct flat_stride stride =
		flat_event_init(&class->flat, class->plan, class->used ? &class->binding : NULL);
	const struct usual_event usual = { id, stride.size, class };
	const enum event_kind kind = class->binding.blank.kind;

	g_array_index(stream->strides, struct flat_stride, id) = stride;
	if (stride.size == NOT_FLAT || id >= stream->flat_header.id_count)
		return;
	if (stride.shape == FLAT_SWITCH)
		stream->usual.sched_switch = usual;
	else if (stride.shape == FLAT_WAKEUP && kind == EVENT_WAKING)
		stream->usual.waking = usual;
	else if (stride.shape == FLAT_WAKEUP && kind == EVENT_WAKEUP)
		stream->usual.wakeup = usual;
}

/* False if this class changes the meaning of earlier ones. */
static bool compile_event(struct trace *trace, struct stream_class *stream,
			  const struct event_declaration *declaration)
{
	const struct event_layout layout = { stream->declaration.event_context,
					     declaration->context, declaration->fields };
	const struct class_view view = { declaration->name, layout_shape_of, &layout,
					 declaration->stream_id };
	const uint64_t id = declaration->id;

	if (binder_survey(&trace->binder, &view))
		return false;
	if (id >= EVENT_ID_LIMIT || (id < stream->events->len && stream->events->pdata[id])) {
		trace->planner.refusal = "an event's id is repeated or too large";
		return true;
	}
	if (id >= stream->events->len) {
		planner_spend(&trace->planner, id - stream->events->len);
		g_ptr_array_set_size(stream->events, (gint) id + 1);
	}
	while (stream->strides->len <= id)
		g_array_append_vals(stream->strides, &(struct flat_stride){ .size = NOT_FLAT }, 1);

	struct event_class *class = g_new0(struct event_class, 1);

	stream->events->pdata[id] = class;
	planner_spend(&trace->planner, 16);
	class->used = binder_bind(&trace->binder, &view, &class->binding);
	class->plan = plan_event(&trace->planner, &layout, class->used ? &class->binding : NULL);
	if (!trace->planner.refusal)
		flatten_event(stream, id, class);
	if (class->used)
		binder_describe(&trace->binder, &class->binding, &trace->info);
	return true;
}

/* lttng-ust may declare an event before its stream. False if it has to be done over. */
static bool compile_events(struct trace *trace)
{
	GArray *waiting = trace->waiting_events;
	guint kept = 0;

	for (; trace->seen_events < trace->metadata.events->len; trace->seen_events++)
		g_array_append_val(waiting, trace->seen_events);
	for (guint i = 0; i < waiting->len && planner_spend(&trace->planner, 1); i++) {
		const guint index = g_array_index(waiting, guint, i);
		const struct event_declaration *event =
			&g_array_index(trace->metadata.events, struct event_declaration, index);
		struct stream_class *stream = trace_stream_class(trace, event->stream_id);

		if (!stream)
			g_array_index(waiting, guint, kept++) = index;
		else if (!compile_event(trace, stream, event))
			return false;
	}
	g_array_set_size(waiting, kept);
	return true;
}

enum metadata_status trace_add_metadata(struct trace *trace, const uint8_t *bytes, size_t length,
					struct failure *failure)
{
	struct metadata *metadata = &trace->metadata;
	const enum metadata_status wrapping =
		envelope_unwrap(&trace->envelope, bytes, length, trace->parser.unparsed, failure);

	if (wrapping > METADATA_INCOMPLETE)
		return wrapping;

	const enum metadata_status syntax = parser_run(&trace->parser, metadata, failure);

	if (syntax > METADATA_INCOMPLETE)
		return syntax;
	while (trace->streams->len < metadata->streams->len && !trace->planner.refusal)
		compile_stream(trace, &g_array_index(metadata->streams, struct stream_declaration,
						     trace->streams->len));
	while (!compile_events(trace))
		forget_events(trace);
	if (trace->planner.refusal) {
		failure_set(failure, "%s", trace->planner.refusal);
		return METADATA_UNSUPPORTED;
	}
	return metadata->has_trace ? MAX(wrapping, syntax) : METADATA_INCOMPLETE;
}
