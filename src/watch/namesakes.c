#include "src/watch/namesakes.h"

#include "src/util/log.h"

/* A living host sends something in each live timer. One that misses this many may be dead. */
#define PROOF_IN_TIMERS 3
#define SHORTEST_PROOF_NS NS_PER_S
/* A newcomer waits for this many times that at most, and is then taken for another machine. */
#define HOLD_IN_PROOFS 3

struct namesakes *namesakes_new(const struct relay_session *entry)
{
	struct namesakes *self = g_new0(struct namesakes, 1);

	g_strlcpy(self->host, entry->host, sizeof(self->host));
	g_strlcpy(self->name, entry->name, sizeof(self->name));
	self->listed = g_array_new(FALSE, FALSE, sizeof(struct relay_session));
	self->strays = g_array_new(FALSE, FALSE, sizeof(struct stray));
	self->attachments = g_ptr_array_new_with_free_func((GDestroyNotify) attachment_free);
	return self;
}

void namesakes_free(struct namesakes *self)
{
	g_ptr_array_unref(self->attachments);
	g_array_unref(self->strays);
	g_array_unref(self->listed);
	g_free(self);
}

static const struct relay_session *entry_at(const struct namesakes *self, guint index)
{
	return &g_array_index(self->listed, struct relay_session, index);
}

static const struct stray *find_stray(const struct namesakes *self, uint64_t id)
{
	for (guint i = 0; i < self->strays->len; i++)
		if (g_array_index(self->strays, struct stray, i).id == id)
			return &g_array_index(self->strays, struct stray, i);
	return NULL;
}

static bool has_reader(const struct namesakes *self, uint64_t id)
{
	for (guint i = 0; i < self->attachments->len; i++)
		if (attachment_reads(self->attachments->pdata[i], id))
			return true;
	return false;
}

static struct attachment *find_home(const struct namesakes *self, const struct stray *stray)
{
	for (guint i = 0; i < self->attachments->len; i++) {
		struct attachment *attachment = self->attachments->pdata[i];

		if (!memcmp(&attachment->live.boot, &stray->boot, sizeof(stray->boot)))
			return attachment;
	}
	return NULL;
}

const struct relay_session *namesakes_find_orphan(const struct namesakes *self,
						  const struct boot_id **boot)
{
	for (guint i = self->listed->len; i--;) {
		const struct stray *stray = find_stray(self, entry_at(self, i)->id);

		*boot = stray ? &stray->boot : NULL;
		if (stray ? !find_home(self, stray) : !self->attachments->len)
			return entry_at(self, i);
	}
	return NULL;
}

/* Only its metadata says whose an entry is. Most often it is that of the entry before it. */
static const struct attachment *guess_owner(const struct namesakes *self)
{
	for (guint i = 0; i < self->listed->len; i++)
		for (guint j = 0; j < self->attachments->len; j++)
			if (attachment_reads(self->attachments->pdata[j], entry_at(self, i)->id))
				return self->attachments->pdata[j];
	return self->attachments->pdata[0];
}

static void give_share(const struct namesakes *self, struct attachment *attachment,
		       const GPtrArray *takers, int64_t elapsed)
{
	struct relay_session share[DOMAIN_LIMIT];
	size_t count = 0, room = DOMAIN_LIMIT;

	for (guint i = 0; i < self->listed->len && room; i++)
		room -= attachment_reads(attachment, entry_at(self, i)->id);
	for (guint i = 0; i < self->listed->len && count < DOMAIN_LIMIT; i++) {
		const bool is_new = takers->pdata[i] == attachment && room;

		room -= is_new;
		if (is_new || attachment_reads(attachment, entry_at(self, i)->id))
			share[count++] = *entry_at(self, i);
	}
	attachment_listed(attachment, share, count, elapsed);
}

void namesakes_share(struct namesakes *self, int64_t elapsed)
{
	if (!self->attachments->len)
		return;

	g_autoptr(GPtrArray) takers = g_ptr_array_new(); /* of each entry that nobody reads */
	GArray *strays = g_array_new(FALSE, FALSE, sizeof(struct stray));
	const struct attachment *guess = guess_owner(self);

	for (guint i = 0; i < self->listed->len; i++) {
		const bool is_read = has_reader(self, entry_at(self, i)->id);
		const struct stray *stray =
			is_read ? NULL : find_stray(self, entry_at(self, i)->id);
		const struct attachment *taker = stray ? find_home(self, stray) : guess;

		g_ptr_array_add(takers, is_read ? NULL : (gpointer) taker);
		g_array_append_vals(strays, stray, stray != NULL);
	}
	g_array_append_vals(g_array_set_size(self->strays, 0), strays->data, strays->len);
	g_array_unref(strays);
	for (guint i = 0; i < self->attachments->len; i++)
		give_share(self, self->attachments->pdata[i], takers, elapsed);
}

static int64_t proof_ns(const struct attachment *attachment)
{
	return MAX(SHORTEST_PROOF_NS, PROOF_IN_TIMERS * attachment->live.health.live_timer_ns);
}

/* Ids rise, and the domains of one session come together. */
static bool is_later(const struct attachment *a, const struct attachment *b)
{
	return a->domain_count && b->domain_count && a->domains[0].id > b->domains[0].id;
}

/* Whether `later` is still in use, and may be `earlier`'s machine after a reboot. */
static bool may_succeed(const struct attachment *later, const struct attachment *earlier)
{
	return (later->held || later->live.session) && is_later(later, earlier) &&
	       earlier->live.fresh_at <= later->created + proof_ns(earlier);
}

static bool is_succeeded(const struct namesakes *self, const struct attachment *attachment)
{
	if (live_session_quiet_ns(&attachment->live) < proof_ns(attachment))
		return false;
	for (guint i = 0; i < self->attachments->len; i++)
		if (may_succeed(self->attachments->pdata[i], attachment))
			return true;
	return false;
}

/* Once it is clear whether the earlier ones live, a newcomer can take their name or another. */
static void settle_newcomer(const struct namesakes *self, struct attachment *newcomer, int64_t now)
{
	bool is_latest = true;

	for (guint i = 0; i < self->attachments->len; i++) {
		const struct attachment *other = self->attachments->pdata[i];

		if (other->live.session && may_succeed(newcomer, other) &&
		    now - newcomer->created < HOLD_IN_PROOFS * proof_ns(other))
			return;
		is_latest &= !is_later(other, newcomer);
	}
	attachment_release(newcomer);
	/* An earlier one may be long dead, so it has to show that it is not. */
	if (is_latest)
		live_session_wake(&newcomer->live);
}

void namesakes_settle(const struct namesakes *self, int64_t now)
{
	for (guint i = 0; i < self->attachments->len; i++) {
		struct attachment *attachment = self->attachments->pdata[i];

		if (attachment->live.session && is_succeeded(self, attachment)) {
			log_warning(
				"%s: its kernel trace was replaced, as after a reboot; starting "
				"afresh",
				attachment->live.health.url);
			live_session_retire(&attachment->live);
		}
	}
	for (guint i = 0; i < self->attachments->len; i++)
		if (((const struct attachment *) self->attachments->pdata[i])->held)
			settle_newcomer(self, self->attachments->pdata[i], now);
}

bool namesakes_have_session(const struct namesakes *self)
{
	for (guint i = 0; i < self->attachments->len; i++) {
		const struct attachment *attachment = self->attachments->pdata[i];

		if (attachment->held || attachment->live.session)
			return true;
	}
	return false;
}
