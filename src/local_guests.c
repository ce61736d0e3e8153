#include "src/local_guests.h"

#include "live/tracer/guest.h"

/* A lookup can time out on a busy host; its answer is then collected by a later one. */
#define ATTEMPT_LIMIT 50
#define RETRY_NS (200 * NS_PER_MS)
/* Of wall time that one tick may spend on lookups. */
#define BUDGET_US 20000

struct guest {
	char *name;
	int64_t newest_vcpu; /* when it was found; a later one may mean that the pid was reused */
	int attempts;
	bool in_use;
};

struct local_guests {
	GHashTable *by_pid;
	uint64_t changes; /* of the vCPUs, as last seen */
	int64_t due;	  /* trace time, or 0 */
};

static void guest_free(gpointer data)
{
	g_free(((struct guest *) data)->name);
	g_free(data);
}

struct local_guests *local_guests_new(void)
{
	struct local_guests *guests = g_new0(struct local_guests, 1);

	guests->by_pid = g_hash_table_new_full(NULL, NULL, NULL, guest_free);
	return guests;
}

void local_guests_free(struct local_guests *guests)
{
	if (!guests)
		return;
	g_hash_table_unref(guests->by_pid);
	g_free(guests);
}

static struct guest *use(struct local_guests *guests, const struct vcpu *vcpu)
{
	struct guest *guest = g_hash_table_lookup(guests->by_pid, GINT_TO_POINTER(vcpu->pid));

	if (!guest) {
		guest = g_new0(struct guest, 1);
		g_hash_table_insert(guests->by_pid, GINT_TO_POINTER(vcpu->pid), guest);
	}
	if (vcpu->found_at > guest->newest_vcpu) {
		guest->newest_vcpu = vcpu->found_at;
		guest->attempts = 0;
	}
	return guest;
}

/* In a container, or after an exit, the trace's numbers are not those of /proc. */
static void look_up(struct guest *guest, const struct vcpu *vcpu)
{
	g_free(guest->name);
	guest->name = guest_pid_of_thread(vcpu->tid) == vcpu->pid ? guest_name_of(vcpu->pid) : NULL;
	guest->attempts = guest->name ? ATTEMPT_LIMIT : guest->attempts + 1;
}

static gboolean is_unused(gpointer pid, gpointer data, gpointer context)
{
	struct guest *guest = data;
	const bool unused = !guest->in_use;

	(void) pid;
	(void) context;
	guest->in_use = false;
	return unused;
}

void local_guests_follow(struct local_guests *guests, const struct host *host)
{
	if (guests->changes == host->vcpus.changes && (!guests->due || host->now < guests->due))
		return;

	const gint64 deadline = g_get_monotonic_time() + BUDGET_US;

	guests->changes = host->vcpus.changes;
	guests->due = 0;
	for (const GList *link = host->vcpus.present.tail; link; link = link->prev) {
		const struct vcpu *vcpu = link->data;
		struct guest *guest = use(guests, vcpu);
		const bool pending = !guest->in_use && guest->attempts < ATTEMPT_LIMIT;

		guest->in_use = true;
		if (!pending || vcpu->pid == ID_UNKNOWN)
			continue;
		if (g_get_monotonic_time() > deadline) {
			guests->due = host->now;
			continue;
		}
		look_up(guest, vcpu);
		if (guest->attempts < ATTEMPT_LIMIT && !guests->due)
			guests->due = host->now + RETRY_NS;
	}
	for (const GList *link = host->vcpus.departed.head; link; link = link->next)
		use(guests, link->data)->in_use = true;
	g_hash_table_foreach_remove(guests->by_pid, is_unused, NULL);
}

const char *local_guests_name(const struct local_guests *guests, int32_t pid)
{
	const struct guest *guest = g_hash_table_lookup(guests->by_pid, GINT_TO_POINTER(pid));

	return guest ? guest->name : NULL;
}
