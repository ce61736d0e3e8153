#include "providers/model/guest.h"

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

	*guest = (struct guest){
		pid, ++guests->serials, NULL, g_ptr_array_new(), { .data = guest }
	};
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
