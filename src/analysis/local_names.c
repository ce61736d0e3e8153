#include "src/analysis/local_names.h"

#include "live/inventory/lookups.h"
#include "live/system/clock.h"

/* A backlog of events may raise an alert at the very next tick, so a tick waits a moment. */
#define PATIENCE_NS (50 * NS_PER_MS)

struct local_names {
	struct guests *guests;
	struct lookups *lookups;
	uint64_t asked; /* the serial of the newest guest that has been looked up */
};

static void take_nameplate(void *context, const struct lookup *lookup,
			   const struct nameplate *nameplate)
{
	const struct local_names *names = context;
	struct guest *guest = guests_find(names->guests, lookup->pid);

	if (nameplate && guest && guest->serial == lookup->serial)
		guest_identify(guest, nameplate->name, nameplate->uuid_high, nameplate->uuid_low);
}

struct local_names *local_names_new(struct ev_loop *loop, struct guests *guests)
{
	struct local_names *names = g_new0(struct local_names, 1);

	names->guests = guests;
	names->lookups = lookups_new(loop, "/proc", take_nameplate, names);
	return names;
}

void local_names_free(struct local_names *names)
{
	if (names)
		lookups_free(names->lookups);
	g_free(names);
}

void local_names_follow(struct local_names *names)
{
	const GList *first = NULL;

	for (const GList *link = names->guests->present.tail;
	     link && ((struct guest *) link->data)->serial > names->asked; link = link->prev)
		first = link;

	const int64_t deadline = first ? clock_monotonic_ns() + PATIENCE_NS : 0;

	for (; first; first = first->next) {
		const struct guest *guest = first->data;
		const struct thread *vcpu = guest->vcpus->pdata[0];

		if (!guest->name &&
		    !lookups_ask(names->lookups,
				 &(struct lookup){ guest->pid, vcpu->tid, guest->serial },
				 deadline - clock_monotonic_ns()))
			return;
		names->asked = guest->serial;
	}
}
