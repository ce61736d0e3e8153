#include "src/outputs/vcpu_marks.h"

struct slot {
	int64_t found_at, tid; /* the key */
	uint64_t round;	       /* in which it was last visited */
	GDestroyNotify clear;
	max_align_t mark[];
};

struct vcpu_marks {
	GHashTable *slots;
	size_t size;
	GDestroyNotify clear;
	uint64_t round, departures;
};

static guint hash_slot(gconstpointer slot)
{
	return (guint) ((const struct slot *) slot)->tid;
}

static gboolean same_slot(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, offsetof(struct slot, round));
}

static void free_slot(gpointer data)
{
	struct slot *slot = data;

	if (slot->clear)
		slot->clear(slot->mark);
	g_free(slot);
}

struct vcpu_marks *vcpu_marks_new(size_t size, GDestroyNotify clear)
{
	struct vcpu_marks *marks = g_new(struct vcpu_marks, 1);

	*marks = (struct vcpu_marks){ g_hash_table_new_full(hash_slot, same_slot, free_slot, NULL),
				      size, .clear = clear };
	return marks;
}

void vcpu_marks_free(struct vcpu_marks *marks)
{
	g_hash_table_unref(marks->slots);
	g_free(marks);
}

static void visit_one(struct vcpu_marks *marks, const struct vcpu *vcpu, bool last,
		      vcpu_visitor *visit, void *context)
{
	const struct slot key = { vcpu->found_at, vcpu->tid, .clear = marks->clear };
	struct slot *slot = g_hash_table_lookup(marks->slots, &key);

	if (!slot) {
		slot = g_malloc0(sizeof(*slot) + marks->size);
		*slot = key;
		g_hash_table_add(marks->slots, slot);
	}
	slot->round = marks->round;
	visit(context, slot->mark, vcpu, last);
	if (last)
		g_hash_table_remove(marks->slots, slot);
}

uint64_t vcpu_marks_visit_departed(struct vcpu_marks *marks, const struct vcpus *vcpus,
				   vcpu_visitor *visit, void *context)
{
	uint64_t left = vcpus->departures - marks->departures;

	for (const GList *link = vcpus->departed.tail; link && left; link = link->prev, left--)
		visit_one(marks, link->data, true, visit, context);
	marks->departures = vcpus->departures;
	return left;
}

static gboolean is_stale(gpointer slot, gpointer unused, gpointer marks)
{
	(void) unused;
	return ((const struct slot *) slot)->round != ((const struct vcpu_marks *) marks)->round;
}

void vcpu_marks_visit_present(struct vcpu_marks *marks, const struct vcpus *vcpus, bool last,
			      vcpu_visitor *visit, void *context)
{
	marks->round++;
	for (const GList *link = vcpus->present.head; link; link = link->next)
		visit_one(marks, link->data, last, visit, context);
	if (g_hash_table_size(marks->slots) > (last ? 0 : vcpus->present.length))
		g_hash_table_foreach_remove(marks->slots, is_stale, marks);
}
