#include "live/relay/attaching.h"

#include "live/relay/describing.h"
#include "live/relay/placing.h"
#include "live/relay/relay_lane.h"

/* Failures to list new streams may pass. This many in a row will not. */
#define STREAMS_ERROR_LIMIT 3

#define UNOPENED_STREAMS                                                                         \
	"the relay cannot open its new streams, so they are not read; see the relay's log, and " \
	"then restart the watcher"

static void ask_attachment(struct viewing *self, struct relay_domain *domain)
{
	domain->attached = false;
	domain->asking = true;
	self->link.send(self->link.context,
			&(struct viewer_request){ .command = VIEWER_ATTACH,
						  .id = domain->id,
						  .from_start = domain->from_start,
						  .owner = domain });
}

static struct relay_trace *trace_for(struct viewing *self, struct relay_domain *domain, uint64_t id)
{
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->id == id && trace->domain == domain)
			return trace;
	}

	struct relay_trace *trace = relay_trace_new(domain, id, &self->calls);

	trace->trace->folds_wakings = self->sink.folds_wakings;
	g_ptr_array_add(self->traces, trace);
	return trace;
}

/* After a cut, what is known is announced again, and sent from its beginning. */
static void reclaim_stream(struct viewing *self, struct relay_trace *trace, uint64_t id)
{
	if (!trace->has_metadata && trace->metadata_id == id) {
		trace->has_metadata = true;
		describing_ask(self, trace);
	}
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];

		if (stream->cursor == CURSOR_GONE && stream->trace == trace && stream->id == id) {
			placing_seek(stream, trace->domain->from_start);
			return;
		}
	}
}

static void add_stream(struct viewing *self, struct relay_domain *domain,
		       const struct viewer_stream *announcement)
{
	struct relay_trace *trace = trace_for(self, domain, announcement->trace_id);

	/* The relay can announce a stream again after its end, from its beginning. */
	if (!g_hash_table_add(trace->stream_ids, g_memdup2(&announcement->id, sizeof(uint64_t)))) {
		if (!domain->attached)
			reclaim_stream(self, trace, announcement->id);
		return;
	}
	if (self->streams->len == LANE_LIMIT || self->traces->len > LIVE_TRACE_LIMIT ||
	    g_hash_table_size(trace->stream_ids) > LANE_LIMIT) {
		viewing_finish(self, SOURCE_BROKEN,
			       "has over " G_STRINGIFY(LANE_LIMIT) " streams or " G_STRINGIFY(
				       LIVE_TRACE_LIMIT) " traces",
			       "use fewer channels, and per-user buffers");
	} else if (announcement->is_metadata) {
		trace->metadata_id = announcement->id;
		trace->sent = (struct digest){ 0 };
		trace->has_metadata = true;
		describing_ask(self, trace);
	} else {
		struct relay_stream *stream =
			relay_stream_new(&self->link, trace, announcement, relay_lane_refill);

		if (self->rewind.until && !domain->attached)
			placing_skip_to(stream, self->rewind.from);
		binding_name_channel(&trace->trace->info, announcement->name, ID_UNKNOWN);
		g_ptr_array_add(self->streams, stream);
		trace->stream_count++;
		domain->open_streams++;
		self->link.lanes_changed = true;
	}
}

static void take_streams(struct viewing *self, struct relay_domain *domain,
			 const struct viewer_reply *reply)
{
	struct viewer_stream announcement;

	for (size_t i = 0; i < reply->count && !self->over && !domain->foreign; i++) {
		viewer_stream_at(reply, i, &announcement);
		add_stream(self, domain, &announcement);
	}
	domain->asking = domain->announced = false;
	domain->due = steps_from(self->link.now, domain->period,
				 domain->open_streams ? STEPS_PER_PERIOD - 1 : 2);
}

/* Whether attaching it anew would lose nothing, even if it has just been closed. */
static bool has_nothing_unread(const struct viewing *self, const struct relay_domain *domain)
{
	for (guint i = 0; i < self->streams->len; i++) {
		const struct relay_stream *stream = self->streams->pdata[i];

		if (stream->trace->domain == domain && !stream->ended && !stream->trace->replaced &&
		    (!relay_stream_is_abreast(stream) || stream->hung_up ||
		     stream->cursor != CURSOR_IN_PLACE))
			return false;
	}
	return true;
}

/*
 * The relay looks for any domain's new streams in one folder for the whole connection, and only
 * attaching a domain makes that its own. If the domain is gone instead, attaching says so.
 */
static void detach_to_return(struct viewing *self, struct relay_domain *domain)
{
	domain->detaching = domain->asking = domain->reattached = true;
	domain->errors = 0;
	domain->from_start |= !domain->open_streams;
	viewing_ask(self, VIEWER_DETACH, domain->id, domain);
}

void attaching_take_new_streams(struct viewing *self, struct relay_domain *domain,
				const struct viewer_reply *reply)
{
	take_streams(self, domain, reply);
	domain->closed |= reply->status == STREAMS_HANG_UP;
	domain->errors = reply->status > STREAMS_NOTHING_NEW ? domain->errors + 1 : 0;
	domain->reattached &= domain->errors > 0;
	if (domain->closed || !domain->errors)
		return;
	if (domain->errors < STREAMS_ERROR_LIMIT) {
		domain->due = steps_from(self->link.now, domain->period, 1);
	} else if (self->domains->len == 1 || domain->reattached) {
		domain->closed = true;
		self->sink.noted(self->sink.context, true, UNOPENED_STREAMS);
	} else if (has_nothing_unread(self, domain)) {
		detach_to_return(self, domain);
	}
}

/* Ends what attaching again has not brought back. Only user space has streams that come and go. */
static void abandon_missing(struct viewing *self, struct relay_domain *domain)
{
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];
		const struct relay_trace *trace = stream->trace;

		if (trace->domain != domain || stream->cursor != CURSOR_GONE || trace->replaced)
			continue;
		if (!domain->closed && trace_is_kernel(&trace->trace->info))
			viewing_give_up_resuming(self, "has other streams than before");
		placing_abandon(stream);
		g_hash_table_remove(trace->stream_ids, &stream->id);
	}
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->domain == domain && !trace->has_metadata) {
			trace->gone = true;
			trace->sent = trace->taken;
			g_hash_table_remove(trace->stream_ids, &trace->metadata_id);
		}
	}
}

void attaching_take_attachment(struct viewing *self, struct relay_domain *domain,
			       const struct viewer_reply *reply)
{
	if (reply->status == ATTACH_TAKEN)
		viewing_finish(self, SOURCE_BUSY, "already has a viewer",
			       "a relay allows one for each session, so stop the other");
	else if (reply->status == ATTACH_NOT_LIVE)
		viewing_finish(self, SOURCE_REFUSED, "is not live",
			       "create it with 'lttng create --live'");
	else if (reply->status != VIEWER_OK && reply->status != ATTACH_UNKNOWN)
		viewing_finish(self, SOURCE_BROKEN, "cannot be attached", "see the relay's log");
	if (self->over)
		return;
	take_streams(self, domain, reply);
	domain->attached = true;
	domain->closed = reply->status != VIEWER_OK;
	abandon_missing(self, domain);
}

/* The relay has forgotten its streams, and owes them no reply. They find their places again. */
static void attach_again(struct viewing *self, struct relay_domain *domain)
{
	self->resumed_at = self->link.now;
	self->link.longest_skip = 0;
	domain->detaching = false;
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];

		if (stream->trace->domain == domain)
			placing_cut(stream);
	}
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->domain != domain)
			continue;
		trace->asking = trace->has_metadata = false;
		trace->sent = (struct digest){ 0 };
		trace->overdue = 0;
	}
	/* Until it has heard a time, it has no place to go back to. */
	domain->from_start |= self->link.first_heard != 0;
	if (domain->closed)
		abandon_missing(self, domain);
	else
		ask_attachment(self, domain);
}

void attaching_take_detachment(struct viewing *self, struct relay_domain *domain)
{
	if (domain->detaching)
		attach_again(self, domain);
}

void attaching_resume(struct viewing *self)
{
	for (guint i = 0; i < self->domains->len; i++)
		attach_again(self, self->domains->pdata[i]);
}

bool attaching_add(struct viewing *self, const struct relay_session *domain, bool from_start)
{
	const int64_t timer = (int64_t) domain->live_timer_us * 1000;

	for (guint i = 0; i < self->domains->len; i++)
		if (((const struct relay_domain *) self->domains->pdata[i])->id == domain->id)
			return true;
	if (self->over || self->domains->len == VIEWED_DOMAIN_LIMIT)
		return false;

	struct relay_domain *added = g_new0(struct relay_domain, 1);

	added->id = domain->id;
	added->period = CLAMP(timer, SHORTEST_PERIOD, LONGEST_PERIOD);
	added->from_start = from_start;
	g_ptr_array_add(self->domains, added);
	self->stalls.timer = MAX(self->stalls.timer, timer);
	ask_attachment(self, added);
	return true;
}

/* An error, too, tells of new streams. But a backlog has to be read before they can be had. */
static bool expects_streams(const struct relay_domain *domain)
{
	return domain->announced || domain->detaching ||
	       (domain->errors && domain->errors < STREAMS_ERROR_LIMIT);
}

bool attaching_knows_all_streams(const struct viewing *self)
{
	for (guint i = 0; i < self->domains->len; i++) {
		const struct relay_domain *domain = self->domains->pdata[i];

		if (!domain->attached || (expects_streams(domain) && !domain->closed))
			return false;
	}
	return true;
}

int64_t attaching_pump(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = 0; i < self->domains->len; i++) {
		struct relay_domain *domain = self->domains->pdata[i];

		if (domain->closed || domain->asking)
			continue;
		domain->asking = domain->announced || domain->due <= self->link.now;
		if (domain->asking)
			viewing_ask(self, VIEWER_NEW_STREAMS, domain->id, domain);
		else /* While it has streams, their polls bring this one along. */
			wake = MIN(wake, domain->due + (domain->open_streams ? domain->period : 0));
	}
	return wake;
}
