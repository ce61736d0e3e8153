#include "live/files/trace_file.h"

#include "live/ctf/index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* How far into a file its first sound header is looked for, to tell which stream it is of. */
#define SURVEY_LIMIT ((uint64_t) 64 << 20)

#define INDEX_TOLERANCE NS_PER_S

/* By all the recordings that are being read. */
static size_t held_descriptors;

/* On disk it goes on with fields that are of no use here. */
struct index_entry {
	uint64_t offset, packet_bits, content_bits, begin, end;
};

void file_buffer_init(struct file_buffer *buffer, struct file_pool *pool,
		      const struct trace_file *file)
{
	*buffer = (struct file_buffer){ .pool = pool, .file = file, .descriptor = -1 };
}

void file_buffer_clear(struct file_buffer *buffer)
{
	if (buffer->descriptor >= 0) {
		close(buffer->descriptor);
		held_descriptors--;
	}
	g_free(buffer->bytes);
	file_buffer_init(buffer, buffer->pool, NULL);
}

static size_t read_at(struct file_buffer *buffer, uint64_t offset, uint8_t *bytes, size_t length)
{
	struct file_pool *pool = buffer->pool;
	const int descriptor = buffer->descriptor >= 0 ? buffer->descriptor
						       : open(buffer->file->path,
							      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const ssize_t got = descriptor < 0 ? -1 : pread(descriptor, bytes, length, (off_t) offset);

	if (got < 0) {
		pool->failed = true;
		failure_set(&pool->failure, "cannot read %s: %s; %s", buffer->file->path,
			    g_strerror(errno),
			    errno == EMFILE ? "raise 'ulimit -n'"
					    : "check the file and its permissions");
	}
	if (descriptor != buffer->descriptor && held_descriptors < pool->descriptor_limit) {
		held_descriptors++;
		buffer->descriptor = descriptor;
	} else if (descriptor != buffer->descriptor) {
		close(descriptor);
	}
	return got < 0 ? 0 : (size_t) got;
}

static size_t buffered_from(const struct file_buffer *buffer, uint64_t offset)
{
	const uint64_t skipped = offset - buffer->offset;

	return offset >= buffer->offset && skipped < buffer->length ? buffer->length - skipped : 0;
}

struct window file_buffer_view(struct file_buffer *buffer, uint64_t offset, size_t wanted)
{
	if (buffered_from(buffer, offset) < wanted) {
		const size_t capacity = MAX(wanted, buffer->pool->read_size);

		if (capacity != buffer->capacity) {
			g_free(buffer->bytes);
			buffer->bytes = g_malloc(capacity);
			buffer->capacity = capacity;
		}
		buffer->offset = offset;
		buffer->length = read_at(buffer, offset, buffer->bytes, capacity);
	}
	return (struct window){ buffer->bytes + (offset - buffer->offset), 0,
				buffered_from(buffer, offset) };
}

bool file_buffer_peek(struct file_buffer *buffer, uint64_t offset, struct packet *packet)
{
	const struct trace *trace = buffer->file->trace;
	uint8_t bytes[PACKET_HEADER_LIMIT];

	if (offset >= buffer->file->size)
		return false;
	if (buffered_from(buffer, offset) >= sizeof(bytes))
		return packet_parse(trace, buffer->bytes + (offset - buffer->offset), sizeof(bytes),
				    packet);
	return packet_parse(trace, bytes, read_at(buffer, offset, bytes, sizeof(bytes)), packet);
}

uint64_t file_buffer_seek_magic(struct file_buffer *buffer, uint64_t offset)
{
	const struct window window = file_buffer_view(buffer, offset, PACKET_HEADER_LIMIT);

	if (window.length < PACKET_MAGIC_SIZE)
		return buffer->file->size;

	const uint8_t *found = memmem(window.bytes, window.length, PACKET_MAGIC, PACKET_MAGIC_SIZE);

	return offset +
	       (found ? (size_t) (found - window.bytes) : window.length - PACKET_MAGIC_SIZE + 1);
}

static bool read_entry(int index, uint64_t offset, struct index_entry *entry)
{
	uint64_t words[sizeof(*entry) / sizeof(uint64_t)];

	if (pread(index, words, sizeof(words), (off_t) offset) != sizeof(words))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = GUINT64_FROM_BE(words[i]);
	memcpy(entry, words, sizeof(words));
	return entry->content_bits <= entry->packet_bits &&
	       entry->packet_bits / 8 <= PACKET_SIZE_LIMIT && entry->begin <= entry->end;
}

/* The index may be stale or damaged, so it only vouches for the two ends of the file. */
static void consult_index(struct trace_file *file, int index)
{
	struct index_header header;
	struct index_entry entry;
	struct stat status;

	if (fstat(index, &status) || read(index, &header, sizeof(header)) != sizeof(header) ||
	    GUINT32_FROM_BE(header.magic) != INDEX_MAGIC || !header.entry_size)
		return;

	const uint64_t entry_size = GUINT32_FROM_BE(header.entry_size);
	const uint64_t count = ((uint64_t) status.st_size - sizeof(header)) / entry_size;
	int64_t time;

	if (!count || !read_entry(index, sizeof(header), &entry) || entry.offset)
		return;
	if (packet_time(file->trace, entry.begin, &time))
		file->indexed_begin = time;
	if (!read_entry(index, sizeof(header) + (count - 1) * entry_size, &entry) ||
	    !packet_time(file->trace, entry.end, &time))
		return;
	file->cut_short = entry.offset >= file->size;
	if (entry.offset + entry.packet_bits / 8 == file->size)
		file->indexed_end = time;
}

static void survey_index(struct trace_file *file)
{
	g_autofree char *directory = g_path_get_dirname(file->path);
	g_autofree char *path =
		g_strconcat(directory, "/index", strrchr(file->path, '/'), ".idx", NULL);
	const int index = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (index < 0)
		return;
	consult_index(file, index);
	close(index);
}

bool trace_file_index_contradicts(const struct trace_file *file, uint64_t offset,
				  const struct packet *packet)
{
	if (offset == 0 && file->indexed_begin &&
	    ABS(packet->begin - file->indexed_begin) > INDEX_TOLERANCE)
		return true;
	return offset + packet->size == file->size && file->indexed_end && !packet->unfinished &&
	       ABS(packet->end - file->indexed_end) > INDEX_TOLERANCE;
}

static void survey_packets(struct trace_file *file, struct file_buffer *buffer)
{
	struct packet packet, next;

	for (uint64_t offset = 0; offset < MIN(file->size, SURVEY_LIMIT);
	     offset = file_buffer_seek_magic(buffer, offset + 1)) {
		if (!file_buffer_peek(buffer, offset, &packet) ||
		    trace_file_index_contradicts(file, offset, &packet))
			continue;
		file->first = packet;
		file->order = packet.end;
		if (file_buffer_peek(buffer, offset + packet.size, &next))
			file->order = MIN(packet.end, next.end);
		return;
	}
}

struct trace_file *trace_file_survey(const char *path, uint64_t size, struct trace *trace,
				     struct file_pool *pool)
{
	struct trace_file *file = g_new(struct trace_file, 1);
	struct file_buffer buffer;

	*file = (struct trace_file){ .path = g_strdup(path), .trace = trace, .size = size };
	survey_index(file);
	file_buffer_init(&buffer, pool, file);
	survey_packets(file, &buffer);
	file_buffer_clear(&buffer);
	return file;
}

void trace_file_free(struct trace_file *file)
{
	g_free(file->path);
	g_free(file);
}
