#include "live/recorder/probes.h"

#include "live/recorder/obstacles.h"
#include "live/recorder/record.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KIB ((size_t) 1024)
/* Old kernels keep an array's element under 4 MiB. */
#define LARGEST_RING (2048 * KIB)
#define SMALLEST_RING (512 * KIB)
#define ALL_RINGS (128 * KIB * KIB)
#define DUMP_CHUNK (64 * KIB)
#define LOG_LIMIT (4 * KIB)

__asm__(".pushsection .rodata\n"
	".balign 8\n"
	".globl probes_object, probes_object_end\n"
	"probes_object: .incbin \"" PROBES_OBJECT "\"\n"
	"probes_object_end:\n"
	".popsection\n");
extern const char probes_object[], probes_object_end[];

struct mapping {
	void *address;
	size_t size;
};

struct loaded {
	struct probes probes;
	struct bpf_object *object;
	GPtrArray *links;
	GArray *mappings;
	struct bpf_link *dumper;
};

/* Where libbpf's warnings go. It has one callback for the whole process, with no context. */
static _Thread_local GString *libbpf_log;

G_GNUC_PRINTF(2, 0)
static int keep_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || !libbpf_log)
		return 0;
	g_string_append_vprintf(libbpf_log, format, arguments);
	/* The verifier's reason comes last. */
	if (libbpf_log->len > LOG_LIMIT)
		g_string_erase(libbpf_log, 0, (gssize) (libbpf_log->len - LOG_LIMIT));
	return 0;
}

/* Explains errno. */
static bool fail(struct failure *failure, const char *step)
{
	const char *remedy =
		errno == ENOMEM ? "give schedwatch more memory"
		: errno == EPERM
			? "check that no seccomp filter, security module or limit on locked memory "
			  "forbids bpf()"
			: "check that the kernel's lockdown is not 'confidentiality', or use "
			  "--tracer lttng; --verbose gives libbpf's account";

	return failure_set(failure, "cannot %s: %s; %s", step, g_strerror(errno), remedy);
}

/* One more than the highest number among the CPUs that are plugged in, online or not. */
static size_t count_cpus(void)
{
	g_autofree char *list = NULL;

	if (!g_file_get_contents("/sys/devices/system/cpu/present", &list, NULL, NULL))
		return (size_t) MAX(libbpf_num_possible_cpus(), 1);

	const char *last = strrchr(g_strdelimit(list, ",", '-'), '-');

	return g_ascii_strtoull(last ? last + 1 : list, NULL, 10) + 1;
}

static size_t largest_ring_size(size_t cpu_count)
{
	const size_t share = CLAMP(ALL_RINGS / cpu_count, SMALLEST_RING, LARGEST_RING);

	return (size_t) 1 << (g_bit_storage(share) - 1);
}

static size_t plain_ring_size(size_t cpu_count)
{
	return STORES_ARE_ORDERED ? largest_ring_size(cpu_count) : 0;
}

static size_t cpu_buffer_size(size_t cpu_count)
{
	return sizeof(struct cpu_buffer) + plain_ring_size(cpu_count) + KIB;
}
_Static_assert(RECORD_SIZE_LIMIT <= KIB, "a record that begins in the ring ends in the buffer");

static bool is_for(const struct bpf_program *program, const char *purpose)
{
	return g_str_has_prefix(bpf_program__name(program), purpose);
}

static struct bpf_map *find_map(const struct loaded *self, const char *name)
{
	return bpf_object__find_map_by_name(self->object, name);
}

static bool load(struct loaded *self, unsigned topics, struct failure *failure)
{
	const size_t cpus = self->probes.cpu_count;
	const struct probe_settings settings = { largest_ring_size(cpus) - 1 };
	const struct bpf_object_open_opts options = { sizeof(options),
						      .object_name = "schedwatch" };

	self->object = bpf_object__open_mem(probes_object,
					    (size_t) (probes_object_end - probes_object), &options);
	if (!self->object)
		return fail(failure, "open the eBPF probes");
	for (struct bpf_program *each = NULL;
	     (each = bpf_object__next_program(self->object, each));)
		if (is_for(each, "kvm_"))
			bpf_program__set_autoload(each, topics & TOPIC_KVM);
		else if (is_for(each, "interrupt_") || is_for(each, "vector_"))
			bpf_program__set_autoload(each, topics & TOPIC_INTERRUPTS);
	if (bpf_map__set_initial_value(find_map(self, ".rodata"), &settings, sizeof(settings)) ||
	    bpf_map__set_max_entries(find_map(self, "ring_buffers"), (uint32_t) cpus) ||
	    bpf_map__set_max_entries(find_map(self, "cpu_buffers"), (uint32_t) cpus) ||
	    bpf_map__set_value_size(find_map(self, "cpu_buffers"),
				    (uint32_t) cpu_buffer_size(cpus)) ||
	    bpf_object__load(self->object))
		return fail(failure, "load the eBPF probes");
	return true;
}

/* NULL on failure. */
static void *map_memory(const struct loaded *self, int fd, size_t offset, size_t size,
			int protection)
{
	const struct mapping mapping = {
		mmap(NULL, size, protection, MAP_SHARED, fd, (off_t) offset), size
	};

	if (mapping.address == MAP_FAILED)
		return NULL;
	g_array_append_val(self->mappings, mapping);
	return mapping.address;
}

/* A ring buffer is a page for its reader, a page for its writer, and then its data twice over. */
static bool add_ring_buffer(const struct loaded *self, uint32_t cpu, struct ring *ring)
{
	const size_t page = (size_t) getpagesize();
	const size_t size =
		largest_ring_size(self->probes.cpu_count) / (STORES_ARE_ORDERED ? 2 : 1);
	const int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "schedwatch_ring", 0, 0,
				      (uint32_t) size, NULL);

	if (fd < 0)
		return false;
	*ring = (struct ring){ .mask = size - 1, .framed = true };

	const bool added =
		(ring->tail = map_memory(self, fd, 0, page, PROT_READ | PROT_WRITE)) &&
		(ring->head = map_memory(self, fd, page, page + 2 * size, PROT_READ)) &&
		!bpf_map_update_elem(bpf_map__fd(find_map(self, "ring_buffers")), &cpu, &fd, 0);

	if (added)
		ring->data = (const uint8_t *) ring->head + page;
	close(fd);
	return added;
}

static bool map_rings(struct loaded *self, struct failure *failure)
{
	const size_t cpus = self->probes.cpu_count, stride = cpu_buffer_size(cpus);
	uint8_t *buffers = map_memory(self, bpf_map__fd(find_map(self, "cpu_buffers")), 0,
				      cpus * stride, PROT_READ | PROT_WRITE);

	if (!buffers)
		return fail(failure, "map the recorder's buffers");
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		struct cpu_buffer *buffer = (struct cpu_buffer *) (buffers + cpu * stride);
		struct cpu_rings *rings = &self->probes.cpus[cpu];

		rings->lost = &buffer->lost;
		if (STORES_ARE_ORDERED)
			rings->rings[0] = (struct ring){ &buffer->head, &buffer->tail, buffer->data,
							 plain_ring_size(cpus) - 1, false };
		if (!add_ring_buffer(self, cpu, &rings->rings[1]))
			return fail(failure, "make the recorder's buffers");
	}
	return true;
}

/* Attaches all the loaded probes of one purpose, or none. Leaves errno set if it fails. */
static bool attach(const struct loaded *self, const char *purpose, bool may_be_missing)
{
	const guint before = self->links->len;

	for (struct bpf_program *each = NULL;
	     (each = bpf_object__next_program(self->object, each));) {
		if (!is_for(each, purpose) || !bpf_program__autoload(each))
			continue;

		struct bpf_link *link = bpf_program__attach(each);
		const int error = errno;

		if (link) {
			g_ptr_array_add(self->links, link);
		} else if (!may_be_missing || error != ENOENT) {
			g_ptr_array_set_size(self->links, (gint) before);
			errno = error;
			return false;
		}
	}
	return true;
}

static bool attach_all(struct loaded *self, struct failure *failure)
{
	if (!attach(self, "dump_", false))
		return fail(failure, "attach the eBPF probes");
	self->dumper = self->links->pdata[0];
	return (attach(self, "sched_", false) && attach(self, "interrupt_", false) &&
		attach(self, "vector_", true)) ||
	       fail(failure, "attach the eBPF probes");
}

static void destroy_link(gpointer link)
{
	bpf_link__destroy(link);
}

static void unmap(gpointer data)
{
	const struct mapping *mapping = data;

	munmap(mapping->address, mapping->size);
}

struct probes *probes_open(unsigned topics, GString *log, struct failure *failure)
{
	if (!recorder_can_start(failure))
		return NULL;

	struct loaded *self = g_atomic_rc_box_new0(struct loaded);

	self->probes.cpu_count = count_cpus();
	self->probes.cpus = g_new0(struct cpu_rings, self->probes.cpu_count);
	self->links = g_ptr_array_new_with_free_func(destroy_link);
	self->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(self->mappings, unmap);
	libbpf_set_print(keep_warning);
	libbpf_log = log;

	const bool opened = load(self, topics, failure) && map_rings(self, failure) &&
			    attach_all(self, failure);

	libbpf_log = NULL;
	if (opened)
		return &self->probes;
	probes_unref(&self->probes);
	return NULL;
}

struct probes *probes_ref(struct probes *probes)
{
	return g_atomic_rc_box_acquire(probes);
}

static void unload(gpointer data)
{
	const struct loaded *self = data;

	g_ptr_array_unref(self->links);
	g_array_unref(self->mappings);
	bpf_object__close(self->object);
	g_free(self->probes.cpus);
}

void probes_unref(struct probes *probes)
{
	if (probes)
		g_atomic_rc_box_release_full(probes, unload);
}

bool probes_attach_kvm(struct probes *probes, struct failure *failure)
{
	return attach((const struct loaded *) probes, "kvm_", false) ||
	       failure_set(
		       failure,
		       "cannot trace KVM's entries and exits (%s), so time in the guest and exit "
		       "reasons are unknown, though preemption is still found; %s",
		       g_strerror(errno),
		       errno == ENOENT ? "load the kvm module, and run 'mount -t tracefs tracefs "
					 "/sys/kernel/tracing' if that folder is empty"
				       : "run as root, or lower kernel.perf_event_paranoid to 2");
}

bool probes_miss_a_cpu(const struct probes *probes)
{
	return count_cpus() > probes->cpu_count;
}

GBytes *probes_dump(const struct probes *probes, struct failure *failure)
{
	const int fd = bpf_iter_create(bpf_link__fd(((const struct loaded *) probes)->dumper));
	g_autoptr(GByteArray) records = g_byte_array_new();
	uint8_t chunk[DUMP_CHUNK];
	ssize_t count = -1;

	/* The kernel breaks off a long walk that has given nothing, to be asked again. */
	while (fd >= 0 &&
	       ((count = read(fd, chunk, sizeof(chunk))) > 0 || (count < 0 && errno == EAGAIN)))
		g_byte_array_append(records, chunk, (guint) MAX(count, 0));
	if (count < 0)
		fail(failure, "list the threads");
	if (fd >= 0)
		close(fd);
	return count < 0 ? NULL : g_byte_array_free_to_bytes(g_steal_pointer(&records));
}
