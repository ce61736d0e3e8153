#include "providers/join/link.h"

/* Two links may overlap by this much and still follow one another, as across a migration. */
#define HANDOVER_NS (1500 * NS_PER_MS)

struct reach {
	int64_t from, to;
};

void member_init(struct member *member, uint64_t serial)
{
	member->serial = serial;
	member->hosts = g_ptr_array_new();
	member->guests = g_ptr_array_new();
	member->by_vm = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify) g_ptr_array_unref);
}

static void link_free(struct link *link)
{
	const struct guest *vm = link->alignment.vm.guest;
	GPtrArray *of_vm = g_hash_table_lookup(link->host->by_vm, vm);

	g_ptr_array_remove(of_vm, link);
	if (!of_vm->len)
		g_hash_table_remove(link->host->by_vm, vm);
	g_ptr_array_remove(link->host->guests, link);
	g_ptr_array_remove(link->guest->hosts, link);
	alignment_release(&link->alignment);
	g_free(link);
}

void member_release(struct member *member)
{
	for (guint i = member->hosts->len; i-- > 0;)
		link_free(member->hosts->pdata[i]);
	for (guint i = member->guests->len; i-- > 0;)
		link_free(member->guests->pdata[i]);
	g_ptr_array_unref(member->hosts);
	g_ptr_array_unref(member->guests);
	g_hash_table_unref(member->by_vm);
}

bool member_is_hypervisor(const struct member *member)
{
	const struct vcpus *vcpus = member->sleeps->interrupts->vcpus;

	return vcpus->present.length || vcpus->departed.length;
}

bool members_are_one(const struct member *a, const struct member *b)
{
	return !strcmp(a->host_name, b->host_name) && !memcmp(a->boot, b->boot, sizeof(a->boot));
}

struct link *link_find(const struct member *guest, const struct member *host,
		       const struct guest *vm)
{
	for (guint i = 0; i < guest->hosts->len; i++) {
		struct link *link = guest->hosts->pdata[i];

		if (link->host == host && link->alignment.vm.guest == vm)
			return link;
	}
	return NULL;
}

struct link *link_get(struct member *guest, struct member *host, const struct vm *vm)
{
	GPtrArray *of_vm = g_hash_table_lookup(host->by_vm, vm->guest);
	struct link *link = link_find(guest, host, vm->guest);

	if (!of_vm)
		g_hash_table_insert(host->by_vm, vm->guest, of_vm = g_ptr_array_new());
	if (link || of_vm->len == VM_LINK_LIMIT)
		return link;
	link = g_new(struct link, 1);
	*link = (struct link){ .guest = guest, .host = host };
	alignment_init(&link->alignment, guest->sleeps, vm);
	g_ptr_array_add(of_vm, link);
	g_ptr_array_add(host->guests, link);
	g_ptr_array_add(guest->hosts, link);
	guest->was_guest = true;
	return link;
}

void links_prune(struct member *host)
{
	for (guint i = host->guests->len; i-- > 0;)
		if (alignment_is_empty(&((struct link *) host->guests->pdata[i])->alignment))
			link_free(host->guests->pdata[i]);
}

static struct reach reach_of(const struct link *link, bool on_host)
{
	struct reach reach;

	alignment_reach(&link->alignment, on_host, &reach.from, &reach.to);
	return reach;
}

static int64_t overlap(struct reach a, struct reach b)
{
	return MIN(a.to, b.to) - MAX(a.from, b.from);
}

/* Whether the two are about the same time, on the clock of the side that they share. */
static bool coincide(const struct link *a, const struct link *b, bool on_host)
{
	const struct reach own = reach_of(a, on_host), other = reach_of(b, on_host);
	const int64_t shorter = MIN(own.to - own.from, other.to - other.from);

	return a != b && overlap(own, other) > MIN(HANDOVER_NS, shorter * 3 / 4);
}

static const GPtrArray *fellows_on_vm(const struct link *link)
{
	return g_hash_table_lookup(link->host->by_vm, link->alignment.vm.guest);
}

bool link_is_contested(const struct link *link)
{
	const GPtrArray *on_vm = fellows_on_vm(link), *of_guest = link->guest->hosts;

	for (guint i = 0; i < on_vm->len; i++) {
		const struct link *other = on_vm->pdata[i];

		if (other->grounds >= link->grounds && coincide(link, other, true) &&
		    !members_are_one(other->guest, link->guest))
			return true;
	}
	for (guint i = 0; i < of_guest->len; i++) {
		const struct link *other = of_guest->pdata[i];

		if (other->grounds >= link->grounds && coincide(link, other, false) &&
		    (other->host == link->host || !members_are_one(other->host, link->host)))
			return true;
	}
	return false;
}

static bool holds(const struct link *link, bool on_host, struct reach range)
{
	const struct reach reach = reach_of(link, on_host);

	return reach.to && overlap(reach, range) >= 0 && !link_is_contested(link);
}

static const struct link *next_of(const GPtrArray *links, bool on_host, struct reach range,
				  guint *cursor)
{
	while (links && *cursor < links->len) {
		const struct link *link = links->pdata[(*cursor)++];
		bool is_news = holds(link, on_host, range);

		for (guint i = 0; is_news && i + 1 < *cursor; i++)
			is_news = !coincide(link, links->pdata[i], on_host) ||
				  !holds(links->pdata[i], on_host, range);
		if (is_news)
			return link;
	}
	return NULL;
}

const struct link *links_next_of_vm(const struct member *host, const struct guest *vm, int64_t from,
				    int64_t to, guint *cursor)
{
	return next_of(g_hash_table_lookup(host->by_vm, vm), true, (struct reach){ from, to },
		       cursor);
}

const struct link *links_next_of_guest(const struct member *guest, int64_t from, int64_t to,
				       guint *cursor)
{
	return next_of(guest->hosts, false, (struct reach){ from, to }, cursor);
}

bool links_are_confirmed(const struct member *host, const struct guest *vm)
{
	const GPtrArray *links = g_hash_table_lookup(host->by_vm, vm);

	for (guint i = 0; links && i < links->len; i++)
		if (alignment_is_confirmed(&((const struct link *) links->pdata[i])->alignment))
			return true;
	return false;
}

const char *grounds_name(enum grounds grounds)
{
	static const char *const names[] = {
		[GROUNDS_FIT] = "fit", [GROUNDS_UUID] = "uuid", [GROUNDS_HAND] = "option"
	};

	return names[grounds];
}
