#include "providers/objects.h"

struct mapping {
	struct object object;
	int64_t unloaded_at; /* INT64_MAX while it is loaded */
};

struct process {
	int64_t id;
	GPtrArray *mappings; /* oldest first */
	int32_t dumper;	     /* the thread that listed them last; ID_UNKNOWN if none has */
	int64_t replaced_at;
	GList link;
};

static void mapping_free(gpointer data)
{
	struct mapping *mapping = data;

	g_free(mapping->object.path);
	g_free(mapping->object.debug_link);
	g_free(mapping);
}

static void process_free(gpointer data)
{
	struct process *process = data;

	g_ptr_array_unref(process->mappings);
	g_free(process);
}

void processes_init(struct processes *processes, const struct model *model)
{
	processes->model = model;
	processes->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, process_free);
}

struct event_origin origin_of(const struct resolved_event *in, struct event_origin traced)
{
	const struct thread *running = in->cpu ? in->cpu->running.thread : NULL;

	if (running && traced.tid == ID_UNKNOWN)
		traced.tid = running->tid;
	if (running && traced.pid == ID_UNKNOWN && traced.tid == running->tid)
		traced.pid = running->pid;
	return traced;
}

static int64_t id_of(const struct event_origin *origin)
{
	return (int64_t) ((uint64_t) origin->pid_namespace << 32 | (uint32_t) origin->pid);
}

static struct process *find_process(const struct processes *processes,
				    const struct event_origin *origin)
{
	const int64_t id = id_of(origin);

	return g_hash_table_lookup(processes->by_id, &id);
}

void processes_touch(struct processes *processes, const struct event_origin *origin)
{
	struct process *process = find_process(processes, origin);

	if (!process)
		return;
	g_queue_unlink(&processes->by_use, &process->link);
	g_queue_push_tail_link(&processes->by_use, &process->link);
}

static struct process *get_process(struct processes *processes, const struct event_origin *origin)
{
	struct process *process = find_process(processes, origin);

	if (process)
		return process;
	if (processes->by_use.length == PROCESS_LIMIT) {
		const struct process *oldest = g_queue_pop_head_link(&processes->by_use)->data;

		g_hash_table_remove(processes->by_id, &oldest->id);
		processes->evicted++;
	}
	process = g_new0(struct process, 1);
	process->id = id_of(origin);
	process->dumper = ID_UNKNOWN;
	process->mappings = g_ptr_array_new_with_free_func(mapping_free);
	process->link.data = process;
	g_hash_table_insert(processes->by_id, &process->id, process);
	g_queue_push_tail_link(&processes->by_use, &process->link);
	return process;
}

static bool holds(const struct object *object, uint64_t address)
{
	return address - object->base < object->size;
}

/* The object that is loaded now at the event's base address, or NULL. */
static struct mapping *find_loaded(const struct processes *processes,
				   const struct resolved_event *in)
{
	const struct event_origin origin = origin_of(in, in->event->object.origin);
	const struct process *process = find_process(processes, &origin);

	for (guint i = 0; process && i < process->mappings->len; i++) {
		struct mapping *mapping = process->mappings->pdata[i];

		if (mapping->object.base == in->event->object.base &&
		    mapping->unloaded_at == INT64_MAX)
			return mapping;
	}
	return NULL;
}

/* Unloads what the new object replaces, as after an exec, and drops what has left the window. */
static void make_room(struct processes *processes, GPtrArray *mappings, const struct object *object)
{
	for (guint i = mappings->len; i-- > 0;) {
		struct mapping *old = mappings->pdata[i];

		if (holds(&old->object, object->base) || holds(object, old->object.base))
			old->unloaded_at = MIN(old->unloaded_at, processes->model->now);
		if (old->unloaded_at < processes->model->history.start)
			g_ptr_array_remove_index(mappings, i);
	}
	if (mappings->len < OBJECTS_PER_PROCESS_LIMIT)
		return;

	guint victim = 0;

	for (guint i = 1; i < mappings->len; i++)
		if (((struct mapping *) mappings->pdata[i])->unloaded_at <
		    ((struct mapping *) mappings->pdata[victim])->unloaded_at)
			victim = i;
	g_ptr_array_remove_index(mappings, victim);
	processes->evicted++;
}

/*
 * A program lists its objects as it starts and again on request, always from one thread of the
 * tracer's library. If that thread is another, or the library has moved, so is the program.
 */
static bool is_another_program(const struct process *process, const struct event *load,
			       const char *path)
{
	const int32_t dumper = load->object.origin.tid;

	if (process->dumper != ID_UNKNOWN && dumper != ID_UNKNOWN && dumper != process->dumper)
		return true;
	for (guint i = process->mappings->len; strstr(path, "/liblttng-ust.so") && i-- > 0;) {
		const struct object *old =
			&((const struct mapping *) process->mappings->pdata[i])->object;

		if (!strcmp(old->path, path))
			return old->base != load->object.base;
	}
	return false;
}

static void on_load(void *processes, const struct resolved_event *in)
{
	const int64_t now = ((const struct processes *) processes)->model->now;
	const struct event *event = in->event;
	const char *path = event_text_of(in->batch, event->object.data);
	const struct event_origin origin = origin_of(in, event->object.origin);
	struct mapping *loaded = find_loaded(processes, in);
	struct process *process = get_process(processes, &origin);

	if (event->object.dumped && origin.pid != ID_UNKNOWN) {
		if (is_another_program(process, event, path))
			process->replaced_at = now;
		process->dumper = event->object.origin.tid;
	}
	/* Each statedump lists everything again. */
	if (loaded && loaded->object.size == event->object.size &&
	    !strcmp(loaded->object.path, path)) {
		loaded->object.listed_at = now;
		return;
	}

	struct mapping *mapping = g_new0(struct mapping, 1);

	mapping->object.base = event->object.base;
	mapping->object.size = event->object.size;
	mapping->object.position_independent = event->object.position_independent;
	mapping->object.listed_at = now;
	mapping->object.path = g_strdup(path);
	mapping->unloaded_at = INT64_MAX;
	make_room(processes, process->mappings, &mapping->object);
	g_ptr_array_add(process->mappings, mapping);
}

static void on_build_id(void *processes, const struct resolved_event *in)
{
	const struct event_text id = in->event->object.data;
	struct mapping *mapping = find_loaded(processes, in);

	if (!mapping || id.length > sizeof(mapping->object.build_id))
		return;
	memcpy(mapping->object.build_id, event_text_of(in->batch, id), id.length);
	mapping->object.build_id_size = id.length;
}

static void on_debug_link(void *processes, const struct resolved_event *in)
{
	struct mapping *mapping = find_loaded(processes, in);

	if (!mapping)
		return;
	g_free(mapping->object.debug_link);
	mapping->object.debug_link = g_strdup(event_text_of(in->batch, in->event->object.data));
}

static void on_unload(void *self, const struct resolved_event *in)
{
	const struct processes *processes = self;
	struct mapping *mapping = find_loaded(processes, in);

	if (mapping)
		mapping->unloaded_at = processes->model->now;
}

static void release(void *processes)
{
	g_hash_table_unref(((struct processes *) processes)->by_id);
}

const struct provider objects_provider = {
	.on_event = {
		[EVENT_OBJECT_LOAD] = on_load,
		[EVENT_OBJECT_BUILD_ID] = on_build_id,
		[EVENT_OBJECT_DEBUG_LINK] = on_debug_link,
		[EVENT_OBJECT_UNLOAD] = on_unload,
	},
	.release = release,
};

bool processes_just_replaced(const struct processes *processes, const struct event_origin *origin)
{
	const struct process *process = find_process(processes, origin);

	return process && process->replaced_at == processes->model->now;
}

/* An object is announced after it is loaded, so the first one not yet gone is the one. */
const struct object *objects_find(const struct processes *processes,
				  const struct event_origin *origin, uint64_t address, int64_t time)
{
	const struct process *process = find_process(processes, origin);

	for (guint i = 0; process && i < process->mappings->len; i++) {
		const struct mapping *mapping = process->mappings->pdata[i];

		if (holds(&mapping->object, address) && time < mapping->unloaded_at)
			return &mapping->object;
	}
	return NULL;
}
