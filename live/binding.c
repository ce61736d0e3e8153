#include "live/binding.h"

#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct event, member)

static const struct wanted_field task_fields[] = {
	{ "comm", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
	{ "tid", STORE_32, AT(task.tid), REQUIRED, "pid" },
	{ "target_cpu", STORE_32, AT(task.target_cpu), OPTIONAL, "dest_cpu" },
	{ 0 },
};

static const struct wanted_field perf_fork_fields[] = {
	{ "child_comm", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
	{ "child_pid", STORE_32, AT(task.tid), REQUIRED, NULL },
	{ 0 },
};

static const struct wanted_field kvm_entry_fields[] = {
	{ "vcpu_id", STORE_32, AT(kvm.vcpu_id), OPTIONAL, NULL },
	{ 0 },
};

static const struct wanted_field vector_fields[] = {
	{ "vector", STORE_32, AT(interrupt.number), OPTIONAL, NULL },
	{ 0 },
};

static const struct wanted_field softirq_fields[] = {
	{ "vec", STORE_32, AT(interrupt.number), REQUIRED, NULL },
	{ 0 },
};

static const struct wanted_field call_fields[] = {
	{ "addr", STORE_64, AT(call.address), REQUIRED, NULL },
	{ "call_site", STORE_64, AT(call.site), OPTIONAL, NULL },
	{ 0 },
};

/* They go to the event after the switch: see binding_follow_switch(). */
static const struct wanted_field stack_fields[] = {
	{ "callstack_kernel", STORE_FRAMES, sizeof(struct event) + AT(kernel_stack.frames),
	  FROM_CONTEXT, "perf_callchain" },
	{ 0 },
};

static const struct wanted_field no_fields[] = { { 0 } };

static const struct wanted_field cpu_fields[] = {
	{ "perf_cpu", STORE_32, AT(cpu), OPTIONAL, NULL },
	{ 0 },
};

_Static_assert(AT(call.origin) == AT(object.origin), "one list serves both");
static const struct wanted_field origin_fields[] = {
	{ "vpid", STORE_32, AT(call.origin.pid), FROM_CONTEXT, NULL },
	{ "vtid", STORE_32, AT(call.origin.tid), FROM_CONTEXT, NULL },
	{ "pid_ns", STORE_32, AT(call.origin.pid_namespace), FROM_CONTEXT, NULL },
	{ 0 },
};

/* clang-format off */
#define FIELDS(...) (const struct wanted_field[]){ __VA_ARGS__, { 0 } }

static const struct wanted_field *const fields_of[EVENT_KIND_COUNT] = {
	[EVENT_SWITCH] = FIELDS(
		{ "prev_comm", STORE_COMM, AT(sched_switch.prev_comm), OPTIONAL, NULL },
		{ "prev_tid", STORE_32, AT(sched_switch.prev_tid), REQUIRED, "prev_pid" },
		{ "prev_prio", STORE_PRIORITY, AT(sched_switch.prev_priority), OPTIONAL, NULL },
		{ "prev_state", STORE_STATE, AT(sched_switch.reason), REQUIRED, NULL },
		{ "next_comm", STORE_COMM, AT(sched_switch.next_comm), OPTIONAL, NULL },
		{ "next_tid", STORE_32, AT(sched_switch.next_tid), REQUIRED, "next_pid" },
		{ "next_prio", STORE_PRIORITY, AT(sched_switch.next_priority), OPTIONAL, NULL },
		{ "pid", STORE_32, AT(sched_switch.prev_pid), FROM_CONTEXT, "perf_pid" }),
	[EVENT_WAKING] = task_fields,
	[EVENT_WAKEUP] = task_fields,
	[EVENT_WAKEUP_NEW] = task_fields,
	[EVENT_MIGRATE] = task_fields,
	[EVENT_FORK] = FIELDS(
		{ "child_comm", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
		{ "child_tid", STORE_32, AT(task.tid), REQUIRED, NULL },
		{ "child_pid", STORE_32, AT(task.pid), OPTIONAL, NULL }),
	[EVENT_EXEC] = FIELDS(
		{ "filename", STORE_TEXT, AT(exec.filename), OPTIONAL, NULL },
		{ "tid", STORE_32, AT(exec.tid), REQUIRED, "pid" },
		{ "old_tid", STORE_32, AT(exec.old_tid), OPTIONAL, "old_pid" }),
	[EVENT_EXIT] = task_fields,
	[EVENT_FREE] = task_fields,
	[EVENT_THREAD_DUMP] = FIELDS(
		{ "name", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
		{ "tid", STORE_32, AT(task.tid), REQUIRED, NULL },
		{ "pid", STORE_32, AT(task.pid), OPTIONAL, NULL }),
	[EVENT_THREAD_FACTS] = FIELDS(
		{ "comm", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
		{ "tid", STORE_32, AT(task.tid), REQUIRED, NULL },
		{ "pid", STORE_32, AT(task.pid), OPTIONAL, NULL },
		{ "cgroup_id", STORE_64, AT(task.cgroup), OPTIONAL, NULL },
		{ "prio", STORE_PRIORITY, AT(task.priority), OPTIONAL, NULL },
		{ "is_vcpu", STORE_FLAG, AT(task.is_vcpu), OPTIONAL, NULL },
		{ "vcpu_index", STORE_32, AT(task.vcpu_index), OPTIONAL, NULL }),
	[EVENT_THREAD_STATE] = FIELDS(
		{ "comm", STORE_COMM, AT(task.comm), OPTIONAL, NULL },
		{ "tid", STORE_32, AT(task.tid), REQUIRED, NULL },
		{ "cpu", STORE_32, AT(task.target_cpu), REQUIRED, NULL },
		{ "state", STORE_8, AT(task.state), REQUIRED, NULL }),
	[EVENT_KERNEL_STACK] = FIELDS(
		{ "tid", STORE_32, AT(kernel_stack.tid), REQUIRED, NULL },
		{ "frames", STORE_BYTES, AT(kernel_stack.frames), REQUIRED, NULL }),
	[EVENT_IRQ_ENTRY] = FIELDS(
		{ "irq", STORE_32, AT(interrupt.number), REQUIRED, NULL },
		{ "name", STORE_TEXT, AT(interrupt.name), OPTIONAL, NULL }),
	[EVENT_IRQ_EXIT] = FIELDS(
		{ "irq", STORE_32, AT(interrupt.number), REQUIRED, NULL }),
	[EVENT_VECTOR_ENTRY] = vector_fields,
	[EVENT_VECTOR_EXIT] = vector_fields,
	[EVENT_SOFTIRQ_ENTRY] = softirq_fields,
	[EVENT_SOFTIRQ_EXIT] = softirq_fields,
	[EVENT_KVM_ENTRY] = no_fields,
	[EVENT_KVM_EXIT] = FIELDS(
		{ "exit_reason", STORE_32, AT(kvm.reason), OPTIONAL, "esr_ec" },
		{ "isa", STORE_32, AT(kvm.isa), OPTIONAL, NULL },
		{ "vcpu_id", STORE_32, AT(kvm.vcpu_id), OPTIONAL, NULL }),
	[EVENT_KVM_OTHER] = no_fields,
	[EVENT_CALL_ENTRY] = call_fields,
	[EVENT_CALL_EXIT] = call_fields,
	[EVENT_OBJECT_LOAD] = FIELDS(
		{ "baddr", STORE_64, AT(object.base), REQUIRED, NULL },
		{ "memsz", STORE_64, AT(object.size), OPTIONAL, NULL },
		{ "path", STORE_TEXT, AT(object.data), REQUIRED, "sopath" },
		{ "is_pic", STORE_FLAG, AT(object.position_independent), OPTIONAL, NULL }),
	[EVENT_OBJECT_BUILD_ID] = FIELDS(
		{ "baddr", STORE_64, AT(object.base), REQUIRED, NULL },
		{ "build_id", STORE_BYTES, AT(object.data), REQUIRED, NULL }),
	[EVENT_OBJECT_DEBUG_LINK] = FIELDS(
		{ "baddr", STORE_64, AT(object.base), REQUIRED, NULL },
		{ "filename", STORE_TEXT, AT(object.data), REQUIRED, NULL }),
	[EVENT_OBJECT_UNLOAD] = FIELDS(
		{ "baddr", STORE_64, AT(object.base), REQUIRED, NULL }),
	[EVENT_PROCESS] = FIELDS(
		{ "pid", STORE_32, AT(process.pid), REQUIRED, NULL },
		{ "cgroup_id", STORE_64, AT(process.cgroup), OPTIONAL, NULL },
		{ "executable", STORE_TEXT, AT(process.executable), OPTIONAL, NULL }),
	[EVENT_GUEST] = FIELDS(
		{ "pid", STORE_32, AT(guest.pid), REQUIRED, NULL },
		{ "uuid_high", STORE_64, AT(guest.uuid_high), OPTIONAL, NULL },
		{ "uuid_low", STORE_64, AT(guest.uuid_low), OPTIONAL, NULL },
		{ "name", STORE_TEXT, AT(guest.name), OPTIONAL, NULL }),
	[EVENT_CGROUP] = FIELDS(
		{ "cgroup_id", STORE_64, AT(cgroup.id), REQUIRED, NULL },
		{ "quota_us", STORE_64, AT(cgroup.quota_us), OPTIONAL, NULL },
		{ "period_us", STORE_64, AT(cgroup.period_us), OPTIONAL, NULL },
		{ "path", STORE_TEXT, AT(cgroup.path), REQUIRED, NULL }),
	[EVENT_THROTTLING] = FIELDS(
		{ "cgroup_id", STORE_64, AT(throttling.cgroup), REQUIRED, NULL },
		{ "throttled_ns", STORE_64, AT(throttling.ns), REQUIRED, NULL },
		{ "throttled_periods", STORE_64, AT(throttling.periods), REQUIRED, NULL }),
};
/* clang-format on */

const struct wanted_field *binding_fields_of(enum event_kind kind)
{
	return kind == EVENT_KVM_ENTRY ? kvm_entry_fields : fields_of[kind];
}

/* A release that cannot be read is taken to be recent. */
static bool kernel_is_before(const char *release, long major, long minor)
{
	char *end = NULL;
	const long its_major = release ? strtol(release, &end, 10) : 0;

	if (its_major <= 0 || *end != '.')
		return false;
	return its_major != major ? its_major < major : strtol(end + 1, NULL, 10) < minor;
}

static bool tracer_reports_states(const struct trace_environment *environment)
{
	const int64_t patchlevel = environment->tracer_patchlevel;

	if (environment->tracer_major != 2 || !g_strcmp0(environment->tracer_name, "perf"))
		return true;
	switch (environment->tracer_minor) {
	case 9:
		return patchlevel >= 15;
	case 10:
		return patchlevel >= 12;
	case 11:
		/* Its previews, which do not, also say 2.11.0. They wrote no creation time. */
		return patchlevel > 0 || environment->trace_creation_datetime;
	default:
		return environment->tracer_minor > 11;
	}
}

bool environment_is_inventory(const struct trace_environment *environment)
{
	return environment->schedwatch_version && g_strcmp0(environment->domain, "kernel") != 0;
}

void binder_init(struct binder *binder, const struct trace_environment *environment,
		 const struct call_events *calls)
{
	/* Its states are plain whatever the kernel, and its time stops when its recorder does. */
	if (environment->schedwatch_version || !g_strcmp0(environment->tracer_name, OWN_TRACER)) {
		*binder = (struct binder){ .calls = calls,
					   .own = true,
					   .inventory = environment_is_inventory(environment),
					   .sound_kvm_entries = true,
					   .priority_bias = PRIORITY_BIAS };
		return;
	}
	*binder = (struct binder){
		.calls = calls,
		.user_space = !g_strcmp0(environment->domain, "ust"),
		/* The session daemon, and its thread that takes commands. */
		.stoppers = { { { "lttng-sessiond" }, { "Client manageme" } } },
		.priority_bias = g_strcmp0(environment->tracer_name, "perf") ? PRIORITY_BIAS
									     : KERNEL_PRIORITY_BIAS,
		.sound_kvm_entries = kernel_is_before(environment->kernel_release, 5, 10),
	};
	if (kernel_is_before(environment->kernel_release, 3, 9))
		binder->encoding = STATES_RAW_OLDEST;
	else if (kernel_is_before(environment->kernel_release, 4, 14))
		binder->encoding = STATES_RAW_3_9;
	else if (!tracer_reports_states(environment))
		binder->encoding = STATES_RAW_4_14;
	else if (!kernel_is_before(environment->kernel_release, 6, 1) &&
		 kernel_is_before(environment->kernel_release, 6, 14))
		binder->encoding = STATES_FROZEN_AS_0;
}

static bool is_named(const struct class_view *view, const char *name)
{
	return *name && !strcmp(view->name, name);
}

static bool names_function(const struct binder *binder, const struct class_view *view)
{
	const enum field_shape shape =
		view->shape_of(view->context, SCOPE_PAYLOAD, binder->calls->field);

	return shape == SHAPE_INTEGER || shape == SHAPE_TEXT;
}

/* perf puts the subsystem first. */
static const char *bare_name(const struct class_view *view)
{
	static const char *const subsystems[] = { "sched:", "kvm:", "irq:", "timer:" };

	for (size_t i = 0; i < G_N_ELEMENTS(subsystems); i++)
		if (g_str_has_prefix(view->name, subsystems[i]))
			return view->name + strlen(subsystems[i]);
	return view->name;
}

/* EVENT_SKIPPED unless `name` is `stem` and then an entry's or an exit's ending. */
static enum event_kind side_of(const char *name, const char *stem)
{
	if (!g_str_has_prefix(name, stem))
		return EVENT_SKIPPED;
	name += strlen(stem);
	return !strcmp(name, "_entry")	? EVENT_VECTOR_ENTRY
	       : !strcmp(name, "_exit") ? EVENT_VECTOR_EXIT
					: EVENT_SKIPPED;
}

/* EVENT_SKIPPED if the class is not of a vector. */
static enum event_kind vector_kind_of(const struct class_view *view, enum interrupt_vector *vector)
{
	static const char *const prefixes[] = { VECTOR_PREFIX,
						"irq_vectors:", "irq_vectors:x86_platform_" };
	enum event_kind kind;

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		for (*vector = 0;
		     g_str_has_prefix(view->name, prefixes[i]) && *vector < VECTOR_COUNT; ++*vector)
			if ((kind = side_of(view->name + strlen(prefixes[i]),
					    vector_names[*vector])) != EVENT_SKIPPED)
				return kind;
	return EVENT_SKIPPED;
}

/* Where the local timer's vector is not traced, the timers that it runs stand in for it. */
static enum event_kind timer_kind_of(const struct binder *binder, const struct class_view *view)
{
	const char *name = bare_name(view);

	return binder->has_local_timer
		       ? EVENT_SKIPPED
		       : side_of(g_str_has_prefix(name, "timer_") ? name + strlen("timer_") : name,
				 "hrtimer_expire");
}

/* EVENT_SKIPPED if the class is of no known kind. Sets `vector` for a vector's. */
static enum event_kind kind_of(const struct binder *binder, const struct class_view *view,
			       enum interrupt_vector *vector)
{
	const char *name = bare_name(view);
	const enum event_kind of_vector = vector_kind_of(view, vector);

	if (of_vector != EVENT_SKIPPED)
		return of_vector;
	*vector = VECTOR_LOCAL_TIMER;
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const struct event_traits *traits = &event_traits[kind];

		for (size_t i = 0; i < EVENT_TRACEPOINT_LIMIT; i++)
			if (!g_strcmp0(traits->tracepoints[i], name))
				return (enum event_kind) kind;
		if (traits->aliases && g_strv_contains(traits->aliases, name))
			return (enum event_kind) kind;
	}
	return timer_kind_of(binder, view);
}

bool binder_survey(struct binder *binder, const struct class_view *view)
{
	enum interrupt_vector vector;

	if (!binder->has_local_timer && vector_kind_of(view, &vector) == EVENT_VECTOR_ENTRY &&
	    vector == VECTOR_LOCAL_TIMER) {
		binder->has_local_timer = true;
		return true;
	}
	if (binder->bare_exits || !is_named(view, binder->calls->exit) ||
	    names_function(binder, view))
		return false;
	binder->bare_exits = true;
	return true;
}

static void start_binding(struct binding *binding, const struct binder *binder,
			  enum event_kind kind)
{
	const enum event_subject subject = event_traits[kind].subject;
	struct event *blank = &binding->blank;

	memset(binding, 0, sizeof(*binding));
	binding->encoding = binder->encoding;
	binding->priority_bias = binder->priority_bias;
	blank->kind = kind;
	blank->cpu = ID_UNKNOWN;
	if (subject == ABOUT_SWITCH)
		blank->sched_switch.prev_pid = ID_UNKNOWN;
	else if (subject == ABOUT_EXEC)
		blank->exec.old_tid = ID_UNKNOWN;
	else if (subject == ABOUT_TASK || subject == ABOUT_PAST_TASK)
		blank->task.pid = blank->task.target_cpu = blank->task.vcpu_index = ID_UNKNOWN;
	else if (kind == EVENT_KVM_ENTRY || kind == EVENT_KVM_EXIT)
		blank->kvm.vcpu_id = ID_UNKNOWN;
	else if (subject == ABOUT_ORIGIN)
		blank->call.origin.pid = blank->call.origin.tid = ID_UNKNOWN;
	if (kind == EVENT_KVM_EXIT)
		blank->kvm.reason = KVM_REASON_UNKNOWN;
	if (kind == EVENT_OBJECT_LOAD)
		blank->object.position_independent = true;
}

static bool bind_field(struct binding *binding, const struct class_view *view,
		       struct bound_field field)
{
	const enum field_shape shape = field.store == STORE_FRAMES  ? SHAPE_ADDRESSES
				       : field.store == STORE_BYTES ? SHAPE_BYTES
				       : field.store >= STORE_COMM  ? SHAPE_TEXT
								    : SHAPE_INTEGER;

	if (!field.name || view->shape_of(view->context, field.scope, field.name) != shape)
		return false;
	g_assert(binding->field_count < BINDING_FIELD_LIMIT);
	binding->fields[binding->field_count++] = field;
	return true;
}

static bool bind_fields(struct binding *binding, const struct class_view *view,
			const struct wanted_field *list)
{
	for (const struct wanted_field *wanted = list; wanted->name; wanted++) {
		const struct bound_field usual = { wanted->name,
						   wanted->source == FROM_CONTEXT ? SCOPE_CONTEXT
										  : SCOPE_PAYLOAD,
						   wanted->store, wanted->offset };
		const struct bound_field other = { wanted->other_name, SCOPE_PAYLOAD, wanted->store,
						   wanted->offset };

		if (!bind_field(binding, view, usual) && !bind_field(binding, view, other) &&
		    wanted->source == REQUIRED)
			return false;
	}
	return true;
}

static bool bind_users_call(const struct binder *binder, const struct class_view *view,
			    struct binding *binding)
{
	const bool entry = is_named(view, binder->calls->entry);
	const struct wanted_field fields[] = {
		{ binder->calls->field, STORE_64, AT(call.address), OPTIONAL, NULL },
		{ binder->calls->field, STORE_TEXT, AT(call.name), OPTIONAL, NULL },
		{ 0 },
	};

	if (entry ? !names_function(binder, view) : !is_named(view, binder->calls->exit))
		return false;
	start_binding(binding, binder, entry ? EVENT_CALL_ENTRY : EVENT_CALL_EXIT);
	binding->blank.call.fast = binder->bare_exits;
	return bind_fields(binding, view, fields);
}

static bool bind_known_class(const struct binder *binder, const struct class_view *view,
			     struct binding *binding)
{
	enum interrupt_vector vector;
	const enum event_kind kind = kind_of(binder, view, &vector);
	const struct wanted_field *fields = fields_of[kind];

	/* Any user's program may emit events of any name. */
	if (!fields || (binder->user_space && event_traits[kind].domain == DOMAIN_HOST))
		return false;
	start_binding(binding, binder, kind);
	if (g_str_has_prefix(view->name, "lttng_ust_cyg_profile_fast:")) {
		binding->blank.call.fast = true;
		fields = kind == EVENT_CALL_EXIT ? no_fields : fields;
	} else if (kind == EVENT_SWITCH) {
		bind_fields(binding, view, stack_fields);
		binding->has_stack = binding->field_count > 0;
	} else if (kind == EVENT_VECTOR_ENTRY || kind == EVENT_VECTOR_EXIT) {
		binding->blank.interrupt.vector = vector;
	} else if (kind == EVENT_KVM_ENTRY && binder->sound_kvm_entries) {
		fields = kvm_entry_fields;
	} else if (kind == EVENT_KVM_EXIT &&
		   view->shape_of(view->context, SCOPE_PAYLOAD, "esr_ec") == SHAPE_INTEGER) {
		binding->blank.kvm.isa = KVM_ISA_ARM64;
	} else if (kind == EVENT_OBJECT_LOAD) {
		binding->blank.object.dumped = g_str_has_prefix(view->name, "lttng_ust_statedump:");
	} else if (kind == EVENT_FORK &&
		   view->shape_of(view->context, SCOPE_PAYLOAD, "child_tid") != SHAPE_INTEGER) {
		fields = perf_fork_fields;
	}
	return bind_fields(binding, view, fields);
}

bool binder_bind(const struct binder *binder, const struct class_view *view,
		 struct binding *binding)
{
	if (!bind_users_call(binder, view, binding) && !bind_known_class(binder, view, binding))
		return false;
	if (event_traits[binding->blank.kind].subject == ABOUT_ORIGIN)
		bind_fields(binding, view, origin_fields);
	binding->blank.channel = (uint8_t) view->channel;
	return bind_fields(binding, view, cpu_fields);
}

void binder_introduce(const struct binder *binder, const struct trace_environment *environment,
		      struct trace_info *info)
{
	info->user_space = binder->user_space;
	info->inventory = binder->inventory;
	info->stoppers = binder->stoppers;
	if (environment->product_uuid)
		g_strlcpy(info->product_uuid, environment->product_uuid,
			  sizeof(info->product_uuid));
}

void binder_describe(struct binder *binder, const struct binding *binding, struct trace_info *info)
{
	const struct event *blank = &binding->blank;

	if (!(info->event_kinds & EVENT_BIT(blank->kind)))
		binder->first_channel[blank->kind] = blank->channel;
	info->event_kinds |= EVENT_BIT(blank->kind);
	info->event_kinds |= binding->has_stack ? EVENT_BIT(EVENT_KERNEL_STACK) : 0;
	info->repeats |= binder->first_channel[blank->kind] != blank->channel;
}

/*
 * A preempted thread has 0, or a marker just above the kernel's last state bit. Only four values
 * mean different things in different encodings.
 */
enum switch_reason binding_switch_reason(enum state_encoding encoding, uint64_t state)
{
	switch (state) {
	case 0:
		return encoding == STATES_FROZEN_AS_0 ? SWITCH_RUNNABLE_OR_FROZEN : SWITCH_RUNNABLE;
	case 2:
		return SWITCH_UNINTERRUPTIBLE;
	case 256:
	case 1024:
	case 2048:
	case 4096:
		return SWITCH_RUNNABLE;
	case 16:
	case 32:
		return SWITCH_EXITED;
	case 64:
		return encoding >= STATES_RAW_3_9 ? SWITCH_EXITED : SWITCH_BLOCKED;
	case 128:
		return encoding == STATES_RAW_4_14 ? SWITCH_EXITED : SWITCH_BLOCKED;
	case 512:
		return encoding == STATES_RAW_OLDEST ? SWITCH_RUNNABLE : SWITCH_BLOCKED;
	default:
		return SWITCH_BLOCKED;
	}
}

void binding_store_integer(const struct binding *binding, const struct bound_field *field,
			   struct event *event, uint64_t value)
{
	char *target = (char *) event + field->offset;
	const uint32_t narrow = (uint32_t) value;

	if (field->store == STORE_32)
		memcpy(target, &narrow, sizeof(narrow));
	else if (field->store == STORE_64)
		memcpy(target, &value, sizeof(value));
	else if (field->store == STORE_8)
		*(uint8_t *) target = (uint8_t) value;
	else if (field->store == STORE_PRIORITY)
		*(biased_priority *) target = (biased_priority) (value + binding->priority_bias);
	else if (field->store == STORE_FLAG)
		*(bool *) target = value != 0;
	else
		event->sched_switch.reason = binding_switch_reason(binding->encoding, value);
}

void binding_store_bytes(const struct bound_field *field, struct event *event, const char *bytes,
			 size_t length, GString *text)
{
	char *target = (char *) event + field->offset;

	length = MIN(length, field->store == STORE_COMM ? sizeof(struct comm) : BINDING_TEXT_LIMIT);
	if (field->store < STORE_BYTES)
		length = strnlen(bytes, length);
	if (field->store == STORE_COMM) {
		memcpy(memset(target, 0, sizeof(struct comm)), bytes, length);
	} else if (length) {
		*(struct event_text *) target =
			(struct event_text){ (uint32_t) text->len, (uint32_t) length };
		g_string_append_len(text, bytes, (gssize) length);
	}
}

bool binding_follow_switch(struct event events[2], GString *text)
{
	struct event *stack = &events[1];

	if (!stack->kernel_stack.frames.length)
		return false;
	if (!reason_is_sleep(events->sched_switch.reason)) {
		g_string_truncate(text, stack->kernel_stack.frames.offset);
		return false;
	}
	stack->time = events->time;
	stack->cpu = events->cpu;
	stack->kind = EVENT_KERNEL_STACK;
	stack->channel = events->channel;
	stack->kernel_stack.tid = events->sched_switch.prev_tid;
	stack->kernel_stack.implied = true;
	return true;
}

void binding_name_channel(struct trace_info *info, const char *stream_name, int64_t cpu)
{
	g_autofree char *infix = g_strdup_printf("_%" G_GINT64_FORMAT "_", cpu);
	const char *end = g_strrstr(stream_name, infix);

	if (!end)
		end = strrchr(stream_name, '_');
	if (end && !*info->channel)
		g_strlcpy(info->channel, stream_name,
			  MIN((size_t) (end - stream_name) + 1, sizeof(info->channel)));
}
