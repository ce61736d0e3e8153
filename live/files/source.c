#include "live/files/source.h"

#include "live/ctf/identity.h"
#include "live/files/file_stream.h"

#include <sys/resource.h>
#include <sys/stat.h>

/* The streams' buffers share this much memory, within these bounds for each. */
#define READ_MEMORY ((size_t) 8 << 20)
#define SMALLEST_READ ((size_t) 4 << 10)
#define LARGEST_READ ((size_t) 64 << 10)

struct files_source {
	struct source source;
	struct ev_loop *loop;
	struct source_sink sink;
	struct call_events calls;
	struct recording recording;
	ev_idle work;

	bool opened;
	GPtrArray *traces;
	GPtrArray *files; /* sorted by stream, then by time */
	GPtrArray *streams;
	struct file_pool pool;
	uint64_t size;
	struct merge merge;
};

static enum metadata_status load_trace(struct files_source *self, const char *directory,
				       struct trace **trace, struct failure *failure)
{
	g_autoptr(GBytes) bytes = envelope_load(directory, failure);

	if (!bytes)
		return METADATA_DAMAGED;
	*trace = trace_new(&self->calls);
	(*trace)->folds_wakings = self->sink.folds_wakings;
	g_ptr_array_add(self->traces, *trace);

	const enum metadata_status status = trace_add_metadata(
		*trace, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), failure);

	metadata_explain(status, directory, failure);
	return status;
}

static void add_file(struct files_source *self, guint directory, struct trace *trace,
		     const char *name, bool missing)
{
	g_autofree char *path =
		g_build_filename(self->recording.directories->pdata[directory], name, NULL);
	struct stat status = { 0 };

	/* One that is missing is as one that has been cut to nothing. */
	if (*name == '.' || !strcmp(name, "metadata") ||
	    (!missing && (stat(path, &status) || !S_ISREG(status.st_mode))))
		return;

	struct trace_file *file =
		trace_file_survey(path, (uint64_t) status.st_size, trace, &self->pool);

	if (!self->pool.failed && !file->first.class && stream_cpu_from_name(name) == ID_UNKNOWN) {
		g_autofree char *note = g_strdup_printf("%s holds no packet and is ignored", path);

		self->sink.noted(self->sink.context, file->size > 0, note);
		trace_file_free(file);
		return;
	}
	file->directory = directory;
	self->size += file->size;
	g_ptr_array_add(self->files, file);
}

static bool add_files(struct files_source *self, guint directory, struct trace *trace,
		      struct failure *failure)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GDir) listing =
		g_dir_open(self->recording.directories->pdata[directory], 0, &error);

	if (!listing)
		return failure_set(failure, "%s; check its permissions", error->message);
	for (const char *name; !self->pool.failed && (name = g_dir_read_name(listing));)
		add_file(self, directory, trace, name, false);
	for (char **name = self->recording.missing->pdata[directory]; *name; name++)
		add_file(self, directory, trace, *name, true);
	*failure = self->pool.failure;
	return !self->pool.failed;
}

static enum metadata_status load_traces(struct files_source *self, struct failure *failure)
{
	char *const *directories = (char *const *) self->recording.directories->pdata;
	const guint count = self->recording.directories->len;
	g_autofree size_t *leaders = identity_find_leaders(directories, count);
	g_autoptr(GPtrArray) by_leader = g_ptr_array_new();

	g_ptr_array_set_size(by_leader, (gint) count);
	for (guint i = 0; i < count; i++) {
		struct trace **trace = (struct trace **) &by_leader->pdata[leaders[i]];
		const enum metadata_status status =
			*trace ? METADATA_OK
			       : load_trace(self, directories[leaders[i]], trace, failure);

		if (status != METADATA_OK)
			return status;
		if (!add_files(self, i, *trace, failure))
			return METADATA_DAMAGED;
	}
	return METADATA_OK;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Zero for files of one stream. This order also settles ties between events. */
static int compare_streams(const struct trace_file *a, const struct trace_file *b)
{
	int order = memcmp(a->trace->info.uuid, b->trace->info.uuid, sizeof(a->trace->info.uuid));

	if (!order && a->trace != b->trace)
		order = COMPARE(a->directory, b->directory);
	if (!order)
		order = COMPARE(!a->first.class, !b->first.class);
	if (!order && a->first.class)
		order = COMPARE(a->first.class->declaration.id, b->first.class->declaration.id);
	if (!order)
		order = COMPARE(a->first.instance, b->first.instance);
	if (!order)
		order = COMPARE(a->first.cpu, b->first.cpu);
	if (!order && (!a->first.class || !a->trace->header[ROLE_STREAM_INSTANCE].bits))
		order = strcmp(a->path, b->path);
	return order;
}

static int compare_files(const void *left, const void *right)
{
	const struct trace_file *a = *(void *const *) left, *b = *(void *const *) right;
	int order = compare_streams(a, b);

	if (!order)
		order = COMPARE(a->order, b->order);
	return order ? order : strcmp(a->path, b->path);
}

/* By their names: the same in another chunk, or CHANNEL_CPU_N in one ring of files. */
static bool are_siblings(const struct trace_file *sound, const struct trace_file *other)
{
	const size_t stem = (size_t) (strrchr(other->path, '_') - other->path) + 1;
	g_autofree char *prefix = g_strndup(other->path, stem - 1);

	return sound->trace == other->trace &&
	       (!strcmp(strrchr(sound->path, '/'), strrchr(other->path, '/')) ||
		(!strncmp(sound->path, other->path, stem) &&
		 stream_cpu_from_name(prefix) == sound->first.cpu));
}

/* A file with no sound packet goes last in its stream, if it has one. */
static void place_unsound_files(const GPtrArray *files)
{
	for (guint i = 0; i < files->len; i++) {
		struct trace_file *file = files->pdata[i];

		for (guint j = 0; !file->first.class && j < files->len; j++) {
			const struct trace_file *sound = files->pdata[j];

			if (sound->first.class && are_siblings(sound, file)) {
				file->first = sound->first;
				file->order = TIME_LIMIT;
			}
		}
	}
}

/* When the first sound packet begins. Fails if there are files and none has one. */
static bool find_start(const struct files_source *self, int64_t *start, struct failure *failure)
{
	const struct trace_file *unsound = NULL;

	*start = TIME_LIMIT;
	for (guint i = 0; i < self->files->len; i++) {
		const struct trace_file *file = self->files->pdata[i];

		if (file->first.class)
			*start = MIN(*start, file->first.begin);
		else if (file->size || file->cut_short)
			unsound = file;
	}
	if (*start < TIME_LIMIT || !unsound)
		return true;
	return failure_set(failure,
			   "the trace is damaged: %s holds no packet that fits the metadata; "
			   "copy or record the trace again",
			   unsound->path);
}

static bool make_streams(struct files_source *self, struct failure *failure)
{
	int64_t start;

	if (!find_start(self, &start, failure))
		return false;
	place_unsound_files(self->files);
	g_ptr_array_sort(self->files, compare_files);

	struct trace_file *const *files = (struct trace_file *const *) self->files->pdata;

	for (guint first = 0, end; first < self->files->len; first = end) {
		const struct trace_file *file = files[first];

		for (end = first + 1; end < self->files->len && !compare_streams(file, files[end]);)
			end++;
		if (file->first.class)
			binding_name_channel(&file->trace->info, strrchr(file->path, '/') + 1,
					     file->first.cpu);
		g_ptr_array_add(self->streams,
				file_stream_new(files + first, end - first, &self->pool, start));
	}
	if (self->streams->len > LANE_LIMIT)
		return failure_set(failure,
				   "the recording has %u streams, and the limit is %d; "
				   "analyze its traces separately",
				   self->streams->len, LANE_LIMIT);
	self->pool.read_size =
		CLAMP(READ_MEMORY / MAX(self->streams->len, 1), SMALLEST_READ, LARGEST_READ);
	merge_set_lanes(&self->merge, (struct lane *const *) self->streams->pdata,
			self->streams->len);
	return true;
}

static void end(struct files_source *self, enum source_end how, const struct failure *failure)
{
	ev_idle_stop(self->loop, &self->work);
	self->work.data = NULL;
	self->sink.ended(self->sink.context, how, failure);
}

static void open_traces(struct files_source *self)
{
	struct failure failure;
	const enum metadata_status status = load_traces(self, &failure);

	if (status != METADATA_OK || !make_streams(self, &failure)) {
		self->source.unsupported = status == METADATA_UNSUPPORTED;
		end(self, metadata_source_end(status), &failure);
		return;
	}
	self->opened = true;
	for (guint i = 0; i < self->traces->len; i++)
		self->sink.described(self->sink.context,
				     &((const struct trace *) self->traces->pdata[i])->info);
}

static void work(struct ev_loop *loop, ev_idle *watcher, int events)
{
	struct files_source *self = watcher->data;
	const int64_t deadline = g_get_monotonic_time() + SOURCE_TURN_US;
	enum merge_status status;
	struct event_batch batch;

	(void) loop, (void) events;
	if (!self->opened) {
		open_traces(self);
		return;
	}
	do {
		status = merge_run(&self->merge);
		if (self->pool.failed) {
			const struct failure failure = self->pool.failure;

			end(self, SOURCE_BROKEN, &failure);
			return;
		}
		if (merge_take(&self->merge, &batch))
			self->sink.delivered(self->sink.context, &batch);
	} while (status == MERGE_MORE && ev_is_active(watcher) &&
		 g_get_monotonic_time() < deadline);
	if (status == MERGE_FINISHED && ev_is_active(watcher))
		end(self, SOURCE_FINISHED, NULL);
}

static void files_pause(struct source *source, bool paused)
{
	struct files_source *self = (struct files_source *) source;

	if (paused)
		ev_idle_stop(self->loop, &self->work);
	else if (self->work.data)
		ev_idle_start(self->loop, &self->work);
}

static double files_progress(const struct source *source)
{
	const struct files_source *self = (const struct files_source *) source;
	uint64_t done = 0;

	if (!self->work.data)
		return 1;
	for (guint i = 0; i < self->streams->len; i++) {
		const struct file_stream *stream = self->streams->pdata[i];

		done += stream->finished + stream->offset;
	}
	return done ? MIN((double) done / (double) self->size, 1) : 0;
}

static void files_close(struct source *source)
{
	struct files_source *self = (struct files_source *) source;

	ev_idle_stop(self->loop, &self->work);
	merge_clear(&self->merge);
	g_ptr_array_unref(self->streams);
	g_ptr_array_unref(self->files);
	g_ptr_array_unref(self->traces);
	recording_clear(&self->recording);
	g_free(self);
}

struct source *files_open(struct ev_loop *loop, const struct recording *recording,
			  const struct call_events *calls, const struct source_sink *sink)
{
	static const struct source_operations operations = {
		.pause = files_pause,
		.progress = files_progress,
		.close = files_close,
	};
	struct files_source *self = g_new0(struct files_source, 1);
	struct rlimit descriptors = { 0 };

	self->source = (struct source){ .operations = &operations, .name = "native" };
	self->loop = loop;
	self->sink = *sink;
	self->calls = *calls;
	recording_share(&self->recording, recording);
	self->traces = g_ptr_array_new_with_free_func((GDestroyNotify) trace_free);
	self->files = g_ptr_array_new_with_free_func((GDestroyNotify) trace_file_free);
	self->streams = g_ptr_array_new_with_free_func((GDestroyNotify) file_stream_free);
	getrlimit(RLIMIT_NOFILE, &descriptors);
	self->pool.descriptor_limit = descriptors.rlim_cur / 3;
	self->pool.read_size = LARGEST_READ;
	ev_idle_init(&self->work, work);
	self->work.data = self;
	ev_idle_start(loop, &self->work);
	return &self->source;
}
