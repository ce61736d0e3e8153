#include "live/relay/relay_trace.h"

struct relay_trace *relay_trace_new(struct relay_domain *domain, uint64_t id,
				    const struct call_events *calls)
{
	struct relay_trace *self = g_new0(struct relay_trace, 1);

	self->id = id;
	self->domain = domain;
	self->trace = trace_new(calls);
	self->stream_ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	return self;
}

void relay_trace_free(struct relay_trace *self)
{
	trace_free(self->trace);
	g_hash_table_unref(self->stream_ids);
	g_free(self);
}

static void digest_add(struct digest *digest, const uint8_t *bytes, size_t count)
{
	digest->length += count;
	while (count--)
		digest->hash = digest->hash * 33 + *bytes++;
}

bool relay_trace_note_metadata(struct relay_trace *self, const uint8_t *bytes, size_t count,
			       size_t *known)
{
	*known = (size_t) MIN(count, self->taken.length - self->sent.length);
	digest_add(&self->sent, bytes, *known);

	const bool agrees = self->sent.length < self->taken.length
				    ? count > 0
				    : self->sent.hash == self->taken.hash;

	if (*known < count) {
		digest_add(&self->taken, bytes + *known, count - *known);
		self->sent = self->taken;
	}
	return agrees;
}

bool relay_trace_take_news(struct relay_trace *self)
{
	const struct trace_info *info = &self->trace->info;

	if (!self->whole || (self->described && self->described_kinds == info->event_kinds &&
			     self->described_repeats == info->repeats))
		return false;
	self->domain->has_inventory |= info->inventory;
	self->domain->has_others |= !info->inventory;
	self->described = true;
	self->described_kinds = info->event_kinds;
	self->described_repeats = info->repeats;
	return true;
}

static bool replaces(const struct relay_trace *later, const struct relay_trace *earlier)
{
	const struct trace_info *a = &later->trace->info, *b = &earlier->trace->info;

	return later->whole && earlier->whole && !later->replaced &&
	       later->domain->id > earlier->domain->id && trace_is_kernel(a) &&
	       trace_is_kernel(b) && memcmp(a->uuid, b->uuid, sizeof(a->uuid)) != 0;
}

void relay_trace_mark_replaced(struct relay_trace *self, const GPtrArray *traces)
{
	for (guint i = 0; i < traces->len; i++) {
		struct relay_trace *other = traces->pdata[i];

		other->replaced |= replaces(self, other);
		self->replaced |= replaces(other, self);
	}
}
