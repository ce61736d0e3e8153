#include "providers/model/guest.h"

#include <inttypes.h>

void guests_init(struct guests *guests)
{
	*guests = (struct guests){ .by_pid = g_hash_table_new(NULL, NULL) };
}

void guests_release(struct guests *guests)
{
	g_hash_table_unref(guests->by_pid);
}

struct guest *guests_find(const struct guests *guests, int32_t pid)
{
	return g_hash_table_lookup(guests->by_pid, GINT_TO_POINTER(pid));
}

struct guest guest_of_pid(int32_t pid)
{
	struct guest guest = { .pid = pid };

	g_snprintf(guest.label, sizeof(guest.label), "pid-%" PRId32, pid);
	return guest;
}

void guest_identify(struct guest *guest, const char *name, uint64_t uuid_high, uint64_t uuid_low)
{
	g_free(guest->name);
	guest->name = *name ? g_strdup(name) : NULL;
	guest->uuid[0] = '\0';
	if (uuid_high || uuid_low)
		g_snprintf(guest->uuid, sizeof(guest->uuid),
			   "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
			   uuid_high >> 32, uuid_high >> 16 & 0xffff, uuid_high & 0xffff,
			   uuid_low >> 48, uuid_low << 16 >> 16);
}

struct guest *guest_ref(struct guest *guest)
{
	return guest ? g_atomic_rc_box_acquire(guest) : NULL;
}

static void clear_guest(gpointer data)
{
	struct guest *guest = data;

	g_free(guest->name);
	g_ptr_array_unref(guest->vcpus);
}

void guest_unref(struct guest *guest)
{
	if (guest)
		g_atomic_rc_box_release_full(guest, clear_guest);
}

static struct guest *add_guest(struct guests *guests, int32_t pid)
{
	struct guest *guest = g_atomic_rc_box_new(struct guest);

	*guest = guest_of_pid(pid);
	guest->serial = ++guests->serials;
	guest->vcpus = g_ptr_array_new();
	guest->link.data = guest;
	g_hash_table_insert(guests->by_pid, GINT_TO_POINTER(pid), guest);
	g_queue_push_tail_link(&guests->present, &guest->link);
	return guest;
}

void guests_join(struct guests *guests, struct thread *thread)
{
	guests_disown(guests, thread);
	thread->vcpu_until = INT64_MAX;
	if (thread->pid == ID_UNKNOWN)
		return;
	thread->guest = guest_ref(guests_find(guests, thread->pid));
	if (!thread->guest)
		thread->guest = add_guest(guests, thread->pid);
	g_ptr_array_add(thread->guest->vcpus, thread);

	const struct program *program = thread->program;

	if (program && program->is_guest)
		guest_identify(thread->guest, program->guest_name, program->uuid_high,
			       program->uuid_low);
}

void guests_leave(struct guests *guests, struct thread *thread, int64_t now)
{
	struct guest *guest = thread->guest;

	thread->vcpu_until = now;
	if (!guest || !g_ptr_array_remove_fast(guest->vcpus, thread) || guest->vcpus->len)
		return;
	g_hash_table_remove(guests->by_pid, GINT_TO_POINTER(guest->pid));
	g_queue_unlink(&guests->present, &guest->link);
}

void guests_disown(struct guests *guests, struct thread *thread)
{
	guests_leave(guests, thread, 0);
	g_clear_pointer(&thread->guest, guest_unref);
}
