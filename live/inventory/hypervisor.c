#include "live/inventory/hypervisor.h"

#include "providers/model/kvm.h"

#include <sys/syscall.h>

#define KVM_RUN 0xae80
#define VCPU_LINK "anon_inode:kvm-vcpu"

struct vcpu_descriptor {
	int32_t fd;
	int32_t id; /* KVM's, which on x86 is the APIC's and may have gaps */
};

bool hypervisor_is_known(const char *executable)
{
	static const char *const names[] = { "qemu",   "kvm",  "firecracker", "cloud-hyperviso",
					     "crosvm", "lkvm", "stratovirt" };
	const char *slash = executable ? strrchr(executable, '/') : NULL;

	for (size_t i = 0; executable && i < G_N_ELEMENTS(names); i++)
		if (g_str_has_prefix(slash ? slash + 1 : executable, names[i]))
			return true;
	return false;
}

static gint compare_ids(gconstpointer a, gconstpointer b)
{
	const struct vcpu_descriptor *left = a, *right = b;

	return left->id != right->id ? (left->id > right->id) - (left->id < right->id)
				     : left->fd - right->fd;
}

/* In the order of their indexes. */
static void list_descriptors(int proc, int32_t pid, GArray *descriptors)
{
	g_autoptr(GArray) fds = procfs_list(proc, "%d/fd", pid);
	struct page link;

	for (guint i = 0; i < fds->len; i++) {
		struct vcpu_descriptor each = { g_array_index(fds, int32_t, i), 0 };

		/* Its statistics have a descriptor too, "kvm-vcpu-stats:N". */
		if (!procfs_read_link(proc, &link, "%d/fd/%d", pid, each.fd) ||
		    (!g_str_has_prefix(link.text, VCPU_LINK ":") &&
		     strcmp(link.text, VCPU_LINK) != 0))
			continue;
		each.id = (int32_t) page_number(&link, VCPU_LINK ":");
		g_array_append_val(descriptors, each);
	}
	g_array_sort(descriptors, compare_ids);
}

/* The index of the vCPU that a thread sleeps in, or ID_UNKNOWN. */
static int32_t index_of_sleeper(int proc, int32_t pid, int32_t tid, const GArray *descriptors)
{
	struct page page;
	char *at;

	if (!descriptors->len || !procfs_read(proc, &page, "%d/task/%d/syscall", pid, tid) ||
	    strtol(page.text, &at, 10) != SYS_ioctl)
		return ID_UNKNOWN;

	const long fd = strtol(at, &at, 16);
	const bool runs = strtoul(at, NULL, 16) == KVM_RUN;

	for (guint i = 0; runs && i < descriptors->len; i++)
		if (g_array_index(descriptors, struct vcpu_descriptor, i).fd == fd)
			return (int32_t) i;
	return ID_UNKNOWN;
}

static gint compare_ages(gconstpointer a, gconstpointer b)
{
	const struct found_vcpu *left = a, *right = b;

	if (left->started != right->started)
		return left->started < right->started ? -1 : 1;
	return left->tid - right->tid;
}

/* Hypervisors start their vCPUs in order, which tells the indexes once all have been found. */
static void infer_indexes(GArray *vcpus)
{
	for (guint i = 0; i < vcpus->len; i++) {
		const int32_t index = g_array_index(vcpus, struct found_vcpu, i).index;

		if (index != ID_UNKNOWN && index != (int32_t) i)
			return;
	}
	for (guint i = 0; i < vcpus->len; i++)
		g_array_index(vcpus, struct found_vcpu, i).index = (int32_t) i;
}

struct hypervisor hypervisor_inspect(int proc, int32_t pid, bool likely)
{
	g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(struct vcpu_descriptor));
	g_autoptr(GArray) tids = procfs_list(proc, "%d/task", pid);
	GArray *vcpus = g_array_new(FALSE, FALSE, sizeof(struct found_vcpu));
	struct task_stat stat;

	if (likely)
		list_descriptors(proc, pid, descriptors);
	for (guint i = 0; i < tids->len; i++) {
		const int32_t tid = g_array_index(tids, int32_t, i);

		/* A worker that a vCPU has started seems for ever to be in that one's system call.
		 */
		if (!procfs_read_stat(proc, pid, tid, &stat) || stat.ended || stat.in_kernel)
			continue;

		const int32_t named = kvm_vcpu_index(&stat.comm);
		const int32_t entered = named != ID_UNKNOWN && stat.guest_time
						? named
						: index_of_sleeper(proc, pid, tid, descriptors);
		const struct found_vcpu vcpu = { tid, named != ID_UNKNOWN ? named : entered,
						 stat.guest_time || entered != ID_UNKNOWN,
						 stat.started };

		if (vcpu.proven || named != ID_UNKNOWN)
			g_array_append_val(vcpus, vcpu);
	}
	g_array_sort(vcpus, compare_ages);
	if (vcpus->len == descriptors->len)
		infer_indexes(vcpus);
	return (struct hypervisor){ vcpus, descriptors->len };
}
