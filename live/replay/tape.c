#include "live/replay/tape.h"

#include "live/ctf/envelope.h"
#include "live/ctf/index.h"

#include <endian.h>
#include <string.h>
#include <sys/stat.h>

/* An entry has this many 64-bit fields since LTTng 2.8, and had SHORT_ENTRY before. */
#define FULL_ENTRY 9
#define SHORT_ENTRY 7
#define INDEX_SIZE_LIMIT (64 << 20)
/* The relay's protocol counts a packet's bytes in 32 bits. */
#define PACKET_BITS_LIMIT (UINT64_C(8) * UINT32_MAX)

static int64_t clamp_time(long double time)
{
	return (int64_t) CLAMP(time, -TIME_LIMIT, TIME_LIMIT - 1);
}

int64_t tape_time(const struct tape_trace *trace, uint64_t cycles)
{
	const long double ns_per_cycle = (long double) NS_PER_S / trace->frequency;

	return MAX(0, clamp_time(trace->origin + cycles * ns_per_cycle));
}

uint64_t tape_cycles(const struct tape_trace *trace, int64_t time)
{
	const long double cycles_per_ns = (long double) trace->frequency / NS_PER_S;

	return (uint64_t) CLAMP((time - trace->origin) * cycles_per_ns, 0, TIME_LIMIT);
}

static GBytes *read_index(const char *path, struct failure *failure)
{
	g_autoptr(GError) error = NULL;
	struct stat status;
	char *data;
	size_t size;

	if (!stat(path, &status) && (!S_ISREG(status.st_mode) || status.st_size > INDEX_SIZE_LIMIT))
		failure_set(failure,
			    "%s is not a file of at most %d MiB; replay a shorter recording", path,
			    INDEX_SIZE_LIMIT >> 20);
	else if (!g_file_get_contents(path, &data, &size, &error))
		failure_set(failure, "%s; check the recording's permissions", error->message);
	else
		return g_bytes_new_take(data, size);
	return NULL;
}

static bool load_metadata(struct tape_trace *trace, const char *directory, struct failure *failure)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const struct clock_declaration *clock = &trace->identity.clock;

	if (envelope_read(directory, text, failure) != METADATA_OK)
		return false;
	trace->metadata = envelope_load(directory, failure);
	if (!trace->metadata)
		return false;
	identity_read(directory, &trace->identity);
	if ((int64_t) clock->frequency <= 0)
		return failure_set(failure,
				   "the clock in %s has no frequency; the trace is damaged",
				   directory);
	trace->frequency = clock->frequency;
	trace->origin = clamp_time((long double) clock->seconds * NS_PER_S +
				   (long double) clock->cycles *
					   ((long double) NS_PER_S / trace->frequency));
	return true;
}

static struct tape_packet parse_entry(const char *path, const uint8_t *entry, size_t size)
{
	uint64_t field[FULL_ENTRY] = { [SHORT_ENTRY] = TAPE_ABSENT, TAPE_ABSENT };

	memcpy(field, entry, size < sizeof(field) ? SHORT_ENTRY * sizeof(*field) : sizeof(field));
	for (size_t i = 0; i < FULL_ENTRY; i++)
		field[i] = be64toh(field[i]);
	return (struct tape_packet){ path,     field[0], field[1], field[2], field[3],
				     field[4], field[5], field[6], field[7], field[8] };
}

static bool packet_fits(const struct tape_packet *packet, uint64_t file_size)
{
	return packet->content_size > 0 && packet->content_size <= packet->size &&
	       packet->size % 8 == 0 && packet->size <= PACKET_BITS_LIMIT &&
	       packet->offset <= file_size && packet->size / 8 <= file_size - packet->offset;
}

/* Appends the packets of the data file at `path`, which must outlast them. */
static bool parse_index(GBytes *index, const char *path, uint64_t file_size, GArray *packets)
{
	struct index_header header;
	size_t size;
	const uint8_t *data = g_bytes_get_data(index, &size);

	if (size < sizeof(header))
		return false;
	memcpy(&header, data, sizeof(header));

	const size_t entry_size = be32toh(header.entry_size);

	if (be32toh(header.magic) != INDEX_MAGIC || be32toh(header.major) != 1 ||
	    entry_size < SHORT_ENTRY * sizeof(uint64_t))
		return false;
	for (size_t at = sizeof(header); size - at >= entry_size; at += entry_size) {
		const struct tape_packet packet = parse_entry(path, data + at, entry_size);

		if (!packet_fits(&packet, file_size))
			return false;
		g_array_append_val(packets, packet);
	}
	return true;
}

static void stream_free(void *data)
{
	struct tape_stream *stream = data;

	g_array_unref(stream->packets);
	g_free(stream->name);
	g_free(stream);
}

static const struct tape_packet *first_packet(const struct tape_stream *stream)
{
	return &g_array_index(stream->packets, struct tape_packet, 0);
}

/* Adds a stream of that one file to `files`, unless it has no packet: that would stall a viewer. */
static bool load_file(struct tape *tape, const char *directory, const char *name, GPtrArray *files,
		      struct failure *failure)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autofree char *index_path = g_strconcat(directory, "/index/", name, ".idx", NULL);
	struct stat status;

	if (*name == '.' || !strcmp(name, "metadata") || stat(path, &status) ||
	    !S_ISREG(status.st_mode) || !status.st_size)
		return true;
	if (!g_file_test(index_path, G_FILE_TEST_EXISTS))
		return failure_set(failure,
				   "%s has no index file, index/%s.idx; replay needs those, which "
				   "LTTng writes except in snapshots: use 'schedwatch analyze'",
				   path, name);

	g_autoptr(GBytes) index = read_index(index_path, failure);
	g_autoptr(GArray) packets = g_array_new(FALSE, FALSE, sizeof(struct tape_packet));

	if (!index)
		return false;
	if (!parse_index(index, g_string_chunk_insert(tape->paths, path), (uint64_t) status.st_size,
			 packets))
		return failure_set(failure,
				   "%s is damaged, or its stream file was cut short; copy the "
				   "recording again, or use 'schedwatch analyze'",
				   index_path);
	if (packets->len) {
		const struct tape_stream file = { NULL, g_strdup(name), g_steal_pointer(&packets) };

		g_ptr_array_add(files, g_memdup2(&file, sizeof(file)));
	}
	return true;
}

static int compare_files(const void *left, const void *right)
{
	const struct tape_stream *a = *(struct tape_stream *const *) left;
	const struct tape_stream *b = *(struct tape_stream *const *) right;

	if (first_packet(a)->begin != first_packet(b)->begin)
		return first_packet(a)->begin < first_packet(b)->begin ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* The same for each of a ring of files, CHANNEL_CPU_0, CHANNEL_CPU_1 and so on. */
static char *stream_identity(const struct tape_stream *file)
{
	const struct tape_packet *packet = first_packet(file);

	if (packet->instance_id != TAPE_ABSENT)
		return g_strdup_printf("%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, packet->class_id,
				       packet->instance_id);

	g_auto(GStrv) parts = g_regex_split_simple("(_\\d+)_\\d+$", file->name, G_REGEX_RAW,
						   (GRegexMatchFlags) 0);

	return g_strconcat(parts[0], parts[1], NULL);
}

static void join_files(struct tape *tape, const struct tape_trace *trace, GPtrArray *files)
{
	g_autoptr(GHashTable) streams =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	g_ptr_array_sort(files, compare_files);
	for (guint i = 0; i < files->len; i++) {
		const struct tape_stream *file = files->pdata[i];
		char *identity = stream_identity(file);
		struct tape_stream *stream = g_hash_table_lookup(streams, identity);

		if (stream) {
			g_array_append_vals(stream->packets, file->packets->data,
					    file->packets->len);
		} else {
			stream = g_new(struct tape_stream, 1);
			*stream = (struct tape_stream){ trace, g_strdup(file->name),
							g_array_ref(file->packets) };
			g_ptr_array_add(tape->streams, stream);
		}
		g_hash_table_insert(streams, identity, stream);
	}
}

static void trace_free(void *data)
{
	struct tape_trace *trace = data;

	g_bytes_unref(trace->metadata);
	g_free(trace->name);
	g_free(trace);
}

static bool load_trace(struct tape *tape, const char *directory, struct failure *failure)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(stream_free);
	g_autoptr(GError) error = NULL;
	g_autoptr(GDir) entries = g_dir_open(directory, 0, &error);
	struct tape_trace *trace = g_new0(struct tape_trace, 1);

	trace->name = g_uuid_string_random();
	g_ptr_array_add(tape->traces, trace);
	if (!entries)
		return failure_set(failure, "%s; check the recording's permissions",
				   error->message);
	if (!load_metadata(trace, directory, failure))
		return false;
	for (const char *name; (name = g_dir_read_name(entries));) {
		if (!load_file(tape, directory, name, files, failure))
			return false;
	}
	join_files(tape, trace, files);
	if (!files->len)
		g_ptr_array_remove(tape->traces, trace);
	return true;
}

struct tape *tape_load(const struct recording *recording, struct failure *failure)
{
	struct tape *tape = g_new(struct tape, 1);
	bool loaded = true;

	tape->traces = g_ptr_array_new_with_free_func(trace_free);
	tape->streams = g_ptr_array_new_with_free_func(stream_free);
	tape->paths = g_string_chunk_new(4096);
	for (guint i = 0; loaded && i < recording->directories->len; i++)
		loaded = load_trace(tape, recording->directories->pdata[i], failure);
	if (loaded && tape->streams->len)
		return tape;
	if (loaded)
		failure_set(failure, "%s holds no packets; replay a session that was started",
			    (const char *) recording->directories->pdata[0]);
	tape_free(tape);
	return NULL;
}

void tape_free(struct tape *tape)
{
	g_ptr_array_unref(tape->streams);
	g_ptr_array_unref(tape->traces);
	g_string_chunk_free(tape->paths);
	g_free(tape);
}
