#include "live/babeltrace/catalog.h"

#include "live/babeltrace/version.h"
#include "live/binding.h"

#include <string.h>

/* A binding, and where its fields are in their structures. */
struct bound_class {
	struct binding binding;
	uint64_t members[BINDING_FIELD_LIMIT];
};

struct catalog {
	const bt_trace *trace; /* a reference, which keeps the classes alive too */
	struct outbox *outbox;
	struct binder binder;
	struct trace_info info;
	bool described;
	guint class_count;
	GHashTable *bound_classes; /* const bt_event_class * to struct bound_class; useful classes
				      only */
};

static const char *environment_text(const bt_trace *trace, const char *name)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, name);

	return value && bt_value_is_string(value) ? bt_value_string_get(value) : NULL;
}

static int64_t environment_number(const bt_trace *trace, const char *name)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, name);

	return value && bt_value_is_signed_integer(value) ? bt_value_integer_signed_get(value) : 0;
}

/* A recorded stream is named after its file, CHANNEL_CPU[_PART]. A live one has only a number. */
static void name_channel(struct trace_info *info, const bt_stream *stream)
{
	const char *path = bt_stream_get_name(stream);
	const char *slash = path ? strrchr(path, '/') : NULL;

	if (slash)
		binding_name_channel(info, slash + 1, (int64_t) bt_stream_get_id(stream));
}

struct catalog *catalog_new(const bt_stream *stream, const struct call_events *calls,
			    struct outbox *outbox)
{
	const bt_trace *trace = bt_stream_borrow_trace_const(stream);
	const char *release = environment_text(trace, "kernel_release");
	const struct trace_environment environment = {
		.domain = environment_text(trace, "domain"),
		.tracer_name = environment_text(trace, "tracer_name"),
		.kernel_release = release ? release : environment_text(trace, "release"),
		.trace_creation_datetime = environment_text(trace, "trace_creation_datetime"),
		.product_uuid = environment_text(trace, "product_uuid"),
		.schedwatch_version = environment_text(trace, "schedwatch_version"),
		.tracer_major = environment_number(trace, "tracer_major"),
		.tracer_minor = environment_number(trace, "tracer_minor"),
		.tracer_patchlevel = environment_number(trace, "tracer_patchlevel"),
	};
	const bt_clock_class *clock = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));
	struct catalog *catalog = g_new0(struct catalog, 1);

	bt_trace_get_ref(trace);
	catalog->trace = trace;
	catalog->outbox = outbox;
	catalog->bound_classes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	binder_init(&catalog->binder, &environment, calls);
	binder_introduce(&catalog->binder, &environment, &catalog->info);
	version_trace_uuid(trace, catalog->info.uuid);
	version_clock_uuid(clock, catalog->info.boot.bytes);
	name_channel(&catalog->info, stream);
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	g_hash_table_unref(catalog->bound_classes);
	bt_trace_put_ref(catalog->trace);
	g_free(catalog);
}

bool catalog_is_per_process(const struct catalog *catalog)
{
	return !g_strcmp0(environment_text(catalog->trace, "tracer_buffering_scheme"), "pid");
}

bool catalog_is_own(const struct catalog *catalog)
{
	return catalog->binder.own;
}

bool catalog_is_user_space(const struct catalog *catalog)
{
	return catalog->info.user_space;
}

/* Returns the member's class and sets `index`, or returns NULL. */
static const bt_field_class *find_member(const bt_event_class *class, enum field_scope scope,
					 const char *name, uint64_t *index)
{
	const bt_field_class *structure =
		scope == SCOPE_PAYLOAD
			? bt_event_class_borrow_payload_field_class_const(class)
			: bt_stream_class_borrow_event_common_context_field_class_const(
				  bt_event_class_borrow_stream_class_const(class));
	const uint64_t count = structure ? bt_field_class_structure_get_member_count(structure) : 0;

	for (*index = 0; *index < count; ++*index) {
		const bt_field_class_structure_member *member =
			bt_field_class_structure_borrow_member_by_index_const(structure, *index);

		if (!strcmp(bt_field_class_structure_member_get_name(member), name))
			return bt_field_class_structure_member_borrow_field_class_const(member);
	}
	return NULL;
}

static bool is_a(const bt_field_class *class, bt_field_class_type type)
{
	return class && bt_field_class_type_is(bt_field_class_get_type(class), type);
}

static enum field_shape shape_of(const void *class, enum field_scope scope, const char *name)
{
	uint64_t index;
	const bt_field_class *field = find_member(class, scope, name, &index);

	if (is_a(field, BT_FIELD_CLASS_TYPE_INTEGER))
		return SHAPE_INTEGER;
	/* The ctf plugin has made strings of arrays of characters. */
	if (is_a(field, BT_FIELD_CLASS_TYPE_STRING))
		return SHAPE_TEXT;
#if MIP_VERSION
	if (is_a(field, BT_FIELD_CLASS_TYPE_BLOB))
		return SHAPE_BYTES;
#endif
	if (!is_a(field, BT_FIELD_CLASS_TYPE_ARRAY))
		return SHAPE_NONE;

	const bt_field_class *element =
		bt_field_class_array_borrow_element_field_class_const(field);
	const uint64_t bits = is_a(element, BT_FIELD_CLASS_TYPE_INTEGER)
				      ? bt_field_class_integer_get_field_value_range(element)
				      : 0;

	if (bits == 64 && is_a(field, BT_FIELD_CLASS_TYPE_DYNAMIC_ARRAY))
		return SHAPE_ADDRESSES;
	return bits == 8 ? SHAPE_BYTES : SHAPE_NONE;
}

static struct class_view view_of(const bt_event_class *class)
{
	const char *name = bt_event_class_get_name(class);

	return (struct class_view){ name ? name : "", shape_of, class,
				    bt_stream_class_get_id(
					    bt_event_class_borrow_stream_class_const(class)) };
}

static void bind_class(struct catalog *catalog, const bt_event_class *class)
{
	const struct class_view view = view_of(class);
	struct bound_class known = { 0 };

	if (!binder_bind(&catalog->binder, &view, &known.binding))
		return;
	for (size_t i = 0; i < known.binding.field_count; i++)
		find_member(class, known.binding.fields[i].scope, known.binding.fields[i].name,
			    &known.members[i]);
	binder_describe(&catalog->binder, &known.binding, &catalog->info);
	g_hash_table_insert(catalog->bound_classes, (void *) class,
			    g_memdup2(&known, sizeof(known)));
}

/* Counts the trace's event classes, and appends them to `classes` unless that is NULL. */
static guint list_classes(const struct catalog *catalog, GPtrArray *classes)
{
	const bt_trace_class *trace = bt_trace_borrow_class_const(catalog->trace);
	guint total = 0;

	for (uint64_t i = 0; i < bt_trace_class_get_stream_class_count(trace); i++) {
		const bt_stream_class *stream =
			bt_trace_class_borrow_stream_class_by_index_const(trace, i);
		const uint64_t count = bt_stream_class_get_event_class_count(stream);

		for (uint64_t j = 0; classes && j < count; j++)
			g_ptr_array_add(classes,
					(void *) bt_stream_class_borrow_event_class_by_index_const(
						stream, j));
		total += (guint) count;
	}
	return total;
}

void catalog_refresh(struct catalog *catalog)
{
	if (catalog->described && list_classes(catalog, NULL) == catalog->class_count)
		return;

	g_autoptr(GPtrArray) classes = g_ptr_array_new();
	const struct trace_info before = catalog->info;

	catalog->class_count = list_classes(catalog, classes);
	for (guint i = 0; i < classes->len; i++) {
		const struct class_view view = view_of(classes->pdata[i]);

		binder_survey(&catalog->binder, &view);
	}
	for (guint i = 0; i < classes->len; i++)
		bind_class(catalog, classes->pdata[i]);
	if (!catalog->described || catalog->info.event_kinds != before.event_kinds ||
	    catalog->info.repeats != before.repeats)
		outbox_notify(catalog->outbox, FRAME_DESCRIBED, &catalog->info,
			      sizeof(catalog->info));
	catalog->described = true;
}

static uint64_t integer_of(const bt_field *field)
{
	if (bt_field_class_type_is(bt_field_get_class_type(field),
				   BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		return (uint64_t) bt_field_integer_signed_get_value(field);
	return bt_field_integer_unsigned_get_value(field);
}

static void store(const struct binding *binding, const struct bound_field *bound,
		  const bt_field *field, struct event *event, GString *text)
{
#if MIP_VERSION
	if (is_a(bt_field_borrow_class_const(field), BT_FIELD_CLASS_TYPE_BLOB)) {
		binding_store_bytes(bound, event,
				    (const char *) bt_field_blob_get_data_const(field),
				    bt_field_blob_get_length(field), text);
		return;
	}
#endif
	if (bound->store >= STORE_BYTES) {
		const size_t width = bound->store == STORE_FRAMES ? sizeof(uint64_t) : 1;
		const size_t count =
			MIN(bt_field_array_get_length(field), BINDING_TEXT_LIMIT / width);
		char bytes[BINDING_TEXT_LIMIT];

		for (size_t i = 0; i < count; i++) {
			const uint64_t value = GUINT64_TO_LE(integer_of(
				bt_field_array_borrow_element_field_by_index_const(field, i)));

			memcpy(bytes + i * width, &value, width);
		}
		binding_store_bytes(bound, event, bytes, count * width, text);
	} else if (bound->store < STORE_COMM) {
		binding_store_integer(binding, bound, event, integer_of(field));
	} else if (bt_field_string_get_length(field)) {
		/* Only the length tells that a string is empty: its value is an earlier event's. */
		binding_store_bytes(bound, event, bt_field_string_get_value(field),
				    bt_field_string_get_length(field), text);
	}
}

bool catalog_translate(const struct catalog *catalog, const bt_event *source, int32_t cpu)
{
	const struct bound_class *known =
		g_hash_table_lookup(catalog->bound_classes, bt_event_borrow_class_const(source));

	if (!known)
		return false;

	const bt_field *scopes[] = {
		[SCOPE_PAYLOAD] = bt_event_borrow_payload_field_const(source),
		[SCOPE_CONTEXT] = bt_event_borrow_common_context_field_const(source),
	};
	struct event *event = outbox_add(catalog->outbox, &known->binding.blank);
	GString *text = catalog->outbox->text;
	const size_t text_before = text->len;

	event->cpu = cpu;
	if (known->binding.has_stack)
		memset(event + 1, 0, sizeof(*event));
	for (size_t i = 0; i < known->binding.field_count; i++) {
		const struct bound_field *bound = &known->binding.fields[i];

		store(&known->binding, bound,
		      bt_field_structure_borrow_member_field_by_index_const(scopes[bound->scope],
									    known->members[i]),
		      event, text);
	}
	if (known->binding.has_stack && binding_follow_switch(event, text))
		catalog->outbox->header.event_count++;
	if (text->len > text_before)
		g_string_append_c(text, '\0');
	return true;
}

int32_t catalog_packet_cpu(const bt_packet *packet)
{
	const bt_field *context = bt_packet_borrow_context_field_const(packet);
	const bt_field *cpu =
		context ? bt_field_structure_borrow_member_field_by_name_const(context, "cpu_id")
			: NULL;

	if (!cpu || !is_a(bt_field_borrow_class_const(cpu), BT_FIELD_CLASS_TYPE_INTEGER))
		return ID_UNKNOWN;
	return (int32_t) integer_of(cpu);
}
