#include "live/ctf/write/schema.h"

#include <sys/utsname.h>

#define AT(member) offsetof(struct event, member)

/* Where lttng-modules differs from the binding's lists, which several kinds share. */
static const struct amendment {
	enum event_kind kind;
	const char *replaced;	    /* or NULL, to add the field at the end */
	struct written_field field; /* nameless, to leave that one out */
} amendments[] = {
	{ EVENT_WAKING, NULL, { "prio", STORE_PRIORITY, AT(task.priority) } },
	{ EVENT_WAKEUP, NULL, { "prio", STORE_PRIORITY, AT(task.priority) } },
	{ EVENT_WAKEUP_NEW, NULL, { "prio", STORE_PRIORITY, AT(task.priority) } },
	{ EVENT_MIGRATE, "target_cpu", { "dest_cpu", STORE_32, AT(task.target_cpu) } },
	{ EVENT_FORK, NULL, { "parent_tid", STORE_32, 0 } },
	{ EVENT_EXIT, "target_cpu", { 0 } },
	{ EVENT_FREE, "target_cpu", { 0 } },
};

static const struct amendment *find_amendment(enum event_kind kind, const char *replaced)
{
	for (size_t i = 0; i < G_N_ELEMENTS(amendments); i++)
		if (amendments[i].kind == kind && !g_strcmp0(amendments[i].replaced, replaced))
			return &amendments[i];
	return NULL;
}

static void add_field(struct written_class *class, struct written_field field)
{
	for (size_t i = 0; i < class->field_count; i++)
		if (!g_strcmp0(class->fields[i].name, field.name))
			return;
	g_assert(class->field_count < G_N_ELEMENTS(class->fields));
	if (field.name)
		class->fields[class->field_count++] = field;
}

static void define_class(struct written_class *class, enum event_kind kind, const char *name,
			 enum written_stream stream, uint32_t *next_ids)
{
	const struct amendment *amendment;

	*class = (struct written_class){ .stream = stream, .id = next_ids[stream]++ };
	g_strlcpy(class->name, name, sizeof(class->name));
	for (const struct wanted_field *field = binding_fields_of(kind); field->name; field++) {
		if ((amendment = find_amendment(kind, field->name)))
			add_field(class, amendment->field);
		else if (field->source != FROM_CONTEXT)
			add_field(class, (struct written_field){ field->name, field->store,
								 field->offset });
		else if (!strcmp(field->name, "pid"))
			class->pid_offset = field->offset;
	}
	if ((amendment = find_amendment(kind, NULL)))
		add_field(class, amendment->field);
}

/*
 * A thread's state goes with the events of its CPU. Apart from them it could outlast them in the
 * relay's ring, and begin a wait that nothing ends.
 */
static enum written_stream stream_of(enum event_kind kind, bool has_cpus)
{
	return event_traits[kind].domain == DOMAIN_KERNEL ||
			       (has_cpus && kind == EVENT_THREAD_STATE)
		       ? WRITTEN_ON_CPU
		       : WRITTEN_ON_HOST;
}

void schema_init(struct schema *schema, event_set kinds, bool has_cpus)
{
	static const enum event_kind sides[] = { EVENT_VECTOR_ENTRY, EVENT_VECTOR_EXIT };
	uint32_t next_ids[2] = { 0 };

	memset(schema, 0, sizeof(*schema));
	schema->has_cpus = has_cpus;
	kinds &= event_kinds_in(DOMAIN_HOST) | (has_cpus ? event_kinds_in(DOMAIN_KERNEL) : 0);
	for (enum event_kind kind = 0; kind != EVENT_KIND_COUNT; kind++)
		if (kinds & EVENT_BIT(kind) && kind != sides[0] && kind != sides[1])
			define_class(&schema->kinds[kind], kind, event_traits[kind].tracepoints[0],
				     stream_of(kind, has_cpus), next_ids);
	/* Last, so that only the rarest vectors go without an id that fits a short header. */
	for (size_t i = 0; i < VECTOR_COUNT * G_N_ELEMENTS(sides); i++) {
		g_autofree char *name = g_strconcat(VECTOR_PREFIX, vector_names[i / 2],
						    i % 2 ? "_exit" : "_entry", NULL);

		if (kinds & EVENT_BIT(sides[i % 2]))
			define_class(&schema->vectors[i / 2][i % 2], sides[i % 2], name,
				     WRITTEN_ON_CPU, next_ids);
	}
}

static void declare_text(GString *text, const char *key, const char *value)
{
	g_string_append_printf(text, "\t%s = \"", key);
	for (; *value; value++) {
		if (strchr("\"\\\n", *value))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *value == '\n' ? 'n' : *value);
	}
	g_string_append(text, "\";\n");
}

static void declare_uuid(GString *text, const uint8_t uuid[16])
{
	g_string_append(text, "\tuuid = \"");
	for (int i = 0; i < 16; i++)
		g_string_append_printf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
				       uuid[i]);
	g_string_append(text, "\";\n");
}

static void declare_trace(GString *text, const struct trace_origin *origin)
{
	g_string_append(text, "/* CTF 1.8 */\n\n");
	for (int bits = 8; bits <= 64; bits *= 2)
		g_string_append_printf(
			text,
			"typealias integer { size = %d; align = 8; signed = false; } := uint%d_t;\n"
			"typealias integer { size = %d; align = 8; signed = true; } := int%d_t;\n",
			bits, bits, bits, bits);
	g_string_append(text, "\ntrace {\n\tmajor = 1;\n\tminor = 8;\n");
	declare_uuid(text, origin->uuid);
	g_string_append(text, "\tbyte_order = le;\n"
			      "\tpacket.header := struct {\n"
			      "\t\tuint32_t magic;\n"
			      "\t\tuint8_t uuid[16];\n"
			      "\t\tuint32_t stream_id;\n"
			      "\t\tuint64_t stream_instance_id;\n"
			      "\t};\n"
			      "};\n\n");
}

/*
 * An inventory by itself passes for lttng-ust's trace. Release 0.1.0 would take any other for a
 * kernel trace that replaces LTTng's, and its native reader would refuse the whole session.
 */
static void declare_environment(GString *text, const struct trace_origin *origin, bool has_cpus)
{
	g_autoptr(GDateTime) created = g_date_time_new_from_unix_local(origin->created);
	g_autofree char *datetime = g_date_time_format(created, "%Y%m%dT%H%M%S%z");
	struct utsname system = { 0 };

	uname(&system);
	g_string_append(text, "env {\n");
	declare_text(text, "hostname", origin->host);
	declare_text(text, "domain", has_cpus ? "kernel" : "ust");
	declare_text(text, "sysname", system.sysname);
	declare_text(text, "kernel_release", system.release);
	declare_text(text, "kernel_version", system.version);
	declare_text(text, "tracer_name", has_cpus ? OWN_TRACER : "lttng-ust");
	declare_text(text, "schedwatch_version", SCHEDWATCH_VERSION);
	declare_text(text, "trace_name", origin->session);
	declare_text(text, "trace_creation_datetime", datetime);
	if (origin->product_uuid)
		declare_text(text, "product_uuid", origin->product_uuid);
	g_string_append(text, "};\n\n");
}

static void declare_clock(GString *text, const struct trace_origin *origin)
{
	g_string_append(text, "clock {\n\tname = \"monotonic\";\n");
	if (boot_is_known(&origin->boot))
		declare_uuid(text, origin->boot.bytes);
	g_string_append_printf(
		text,
		"\tfreq = 1000000000;\n"
		"\toffset = %" G_GINT64_FORMAT ";\n"
		"\tabsolute = true;\n"
		"};\n\n"
		"typealias integer { size = %d; align = 1; signed = false; "
		"map = clock.monotonic.value; } := short_time_t;\n"
		"typealias integer { size = 64; align = 8; signed = false; "
		"map = clock.monotonic.value; } := long_time_t;\n"
		"typealias integer { size = %d; align = 1; signed = false; } := short_id_t;\n\n"
		"struct event_header_compact {\n"
		"\tenum : short_id_t { compact = 0 ... %d, extended = %d } id;\n"
		"\tvariant <id> {\n"
		"\t\tstruct { short_time_t timestamp; } compact;\n"
		"\t\tstruct { uint32_t id; long_time_t timestamp; } extended;\n"
		"\t} v;\n"
		"} align(8);\n\n",
		origin->clock_offset, SHORT_TIME_BITS, SHORT_ID_BITS, EXTENDED_ID - 1, EXTENDED_ID);
}

static void declare_stream(GString *text, enum written_stream stream)
{
	const bool on_cpu = stream == WRITTEN_ON_CPU;

	g_string_append_printf(text,
			       "stream {\n"
			       "\tid = %d;\n"
			       "\tevent.header := struct event_header_compact;\n"
			       "\tpacket.context := struct {\n"
			       "\t\tlong_time_t timestamp_begin;\n"
			       "\t\tlong_time_t timestamp_end;\n"
			       "\t\tuint64_t content_size;\n"
			       "\t\tuint64_t packet_size;\n"
			       "\t\tuint64_t packet_seq_num;\n"
			       "\t\tuint64_t events_discarded;\n"
			       "\t\tuint32_t %s;\n"
			       "\t};\n"
			       "%s};\n\n",
			       stream, on_cpu ? "cpu_id" : "unused",
			       on_cpu ? "\tevent.context := struct { int32_t _pid; };\n" : "");
}

static void declare_field(GString *text, const struct written_field *field)
{
	const char *type = "", *name = field->name;

	switch (field->store) {
	case STORE_8:
	case STORE_FLAG:
		type = "uint8_t";
		break;
	case STORE_PRIORITY:
		type = "int8_t";
		break;
	case STORE_32:
	case STORE_STATE:
		type = "int32_t";
		break;
	case STORE_64:
		type = "uint64_t";
		break;
	case STORE_TEXT:
		type = "string";
		break;
	case STORE_COMM:
		g_string_append_printf(
			text,
			"\t\tinteger { size = 8; align = 8; signed = true; encoding = UTF8; } "
			"_%s[%zu];\n",
			name, sizeof(struct comm));
		return;
	case STORE_BYTES:
	case STORE_FRAMES:
		g_string_append_printf(text,
				       "\t\tuint16_t __%s_length;\n"
				       "\t\tinteger { size = %d; align = 8; signed = false; "
				       "base = 16; } _%s[__%s_length];\n",
				       name, field->store == STORE_BYTES ? 8 : 64, name, name);
		return;
	}
	g_string_append_printf(text, "\t\t%s _%s;\n", type, name);
}

static void declare_class(GString *text, const struct written_class *class)
{
	if (!class->name[0])
		return;
	g_string_append(text, "event {\n");
	declare_text(text, "name", class->name);
	g_string_append_printf(text, "\tid = %u;\n\tstream_id = %d;\n\tfields := struct {\n",
			       class->id, class->stream);
	for (size_t i = 0; i < class->field_count; i++)
		declare_field(text, &class->fields[i]);
	g_string_append(text, "\t};\n};\n\n");
}

GBytes *schema_declare(const struct schema *schema, const struct trace_origin *origin)
{
	GString *text = g_string_new(NULL);

	declare_trace(text, origin);
	declare_environment(text, origin, schema->has_cpus);
	declare_clock(text, origin);
	if (schema->has_cpus)
		declare_stream(text, WRITTEN_ON_CPU);
	declare_stream(text, WRITTEN_ON_HOST);
	for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
		declare_class(text, &schema->kinds[kind]);
	for (size_t vector = 0; vector < VECTOR_COUNT; vector++) {
		declare_class(text, &schema->vectors[vector][0]);
		declare_class(text, &schema->vectors[vector][1]);
	}
	return g_string_free_to_bytes(text);
}
