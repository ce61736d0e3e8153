#include "live/relay/describing.h"

static void refuse_metadata(struct viewing *self, enum metadata_status status)
{
	self->over = true;
	self->metadata_status = status;
	self->end = metadata_source_end(status);
	metadata_explain(status, self->title, &self->failure);
}

void describing_ask(struct viewing *self, struct relay_trace *trace)
{
	if (trace->asking || !trace->has_metadata || trace->domain->detaching)
		return;
	trace->asking = true;
	viewing_ask(self, VIEWER_GET_METADATA, trace->metadata_id, trace);
}

/* Machines may share a name, and the relay does not say which one a domain comes from. */
static void disown(struct viewing *self, struct relay_domain *domain, const struct boot_id *boot)
{
	domain->foreign = domain->closed = self->link.lanes_changed = true;
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->domain == domain) {
			trace->replaced = trace->gone = true;
			trace->has_metadata = false;
		}
	}
	viewing_ask(self, VIEWER_DETACH, domain->id, domain);
	self->sink.disowned(self->sink.context, domain->id, boot);
}

void describing_take(struct viewing *self, struct relay_trace *trace,
		     const struct viewer_reply *reply)
{
	const struct trace_info *info = &trace->trace->info;
	size_t known;

	trace->asking = false;
	if (trace->domain->foreign)
		return;
	trace->gone = reply->status > METADATA_NOTHING_NEW;
	trace->due = steps_from(self->link.now, trace->domain->period, STEPS_PER_PERIOD);
	if (!relay_trace_note_metadata(trace, reply->data, reply->count, &known))
		viewing_give_up_resuming(self, "has other metadata than before");
	if (self->over || !reply->count)
		return;
	if (known == reply->count) {
		describing_ask(self, trace);
		return;
	}

	const enum metadata_status status = trace_add_metadata(
		trace->trace, reply->data + known, reply->count - known, &self->failure);

	if (self->sink.disowned && boots_differ(&self->boot, &info->boot)) {
		disown(self, trace->domain, &info->boot);
		return;
	}
	if (!boot_is_known(&self->boot))
		self->boot = info->boot;
	if (status > METADATA_INCOMPLETE) {
		refuse_metadata(self, status);
		return;
	}
	trace->whole = status == METADATA_OK && trace->trace->streams->len;
	if (relay_trace_take_news(trace)) {
		self->link.lanes_changed = true;
		relay_trace_mark_replaced(trace, self->traces);
		if (!trace->replaced)
			self->sink.described(self->sink.context, info);
	}
	describing_ask(self, trace);
}

int64_t describing_pump(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = self->traces->len; i-- && !self->over;) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->whole)
			trace->overdue = 0;
		if (trace->asking || (trace->stream_count && !trace->overdue))
			continue;
		/* The relay only lets go of a trace whose metadata has been asked for after its
		 * end. */
		if (trace->gone && !trace->stream_count)
			g_ptr_array_remove_index(self->traces, i);
		else if (trace->overdue && self->link.now > trace->overdue)
			refuse_metadata(self, METADATA_INCOMPLETE);
		else if (trace->has_metadata && trace->due <= self->link.now)
			describing_ask(self, trace);
		else
			wake = MIN(wake, MAX(trace->due, self->link.now + SHORTEST_PERIOD));
	}
	return wake;
}
