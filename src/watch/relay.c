#include "src/watch/relay.h"

#include "src/util/log.h"
#include "src/watch/namesakes.h"

#define LISTING_PERIOD_S 0.25
/* A longer wait between two listings is this program's or the relay's, not a session's. */
#define ELAPSED_LIMIT_NS NS_PER_S
/* With --until-end a script is waiting, so a relay that was never reached is given up on. */
#define FIRST_CONTACT_LIMIT_NS (10 * NS_PER_S)

static bool is_finished(const struct watched_relay *relay, uint64_t id)
{
	for (guint i = 0; i < relay->finished->len; i++)
		if (g_array_index(relay->finished, uint64_t, i) == id)
			return true;
	return false;
}

static struct target *target_for(const struct watched_relay *relay,
				 const struct relay_session *entry)
{
	struct target *found = NULL;

	for (guint i = 0; i < relay->targets->len; i++) {
		struct target *target = relay->targets->pdata[i];

		if (url_matches(&target->url, entry->host, entry->name) &&
		    (!found || target->tracer))
			found = target;
	}
	return found;
}

static gint compare_ids(gconstpointer a, gconstpointer b)
{
	const uint64_t left = ((const struct relay_session *) a)->id;
	const uint64_t right = ((const struct relay_session *) b)->id;

	return (left < right) - (left > right);
}

/* Walks the names with an iterator that g_hash_table_iter_init() has set. NULL at the end. */
static struct namesakes *next_name(GHashTableIter *each)
{
	gpointer namesakes;

	return g_hash_table_iter_next(each, NULL, &namesakes) ? namesakes : NULL;
}

/* Files the live entries that are still to be read under their names. */
static void group(struct watched_relay *relay, const struct relay_session *entries, size_t count)
{
	GArray *finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct namesakes *namesakes;
	GHashTableIter each;

	for (g_hash_table_iter_init(&each, relay->names); (namesakes = next_name(&each));)
		g_array_set_size(namesakes->listed, 0);
	for (const struct relay_session *entry = entries; entry < entries + count; entry++) {
		if (is_finished(relay, entry->id)) {
			g_array_append_val(finished, entry->id);
			continue;
		}
		if (!entry->live_timer_us || !target_for(relay, entry))
			continue;

		g_autofree char *key = g_strconcat(entry->host, "/", entry->name, NULL);

		if (!(namesakes = g_hash_table_lookup(relay->names, key)))
			g_hash_table_insert(relay->names, g_steal_pointer(&key),
					    namesakes = namesakes_new(entry));
		g_array_append_vals(namesakes->listed, entry, 1);
	}
	g_array_unref(relay->finished);
	relay->finished = finished;
}

/* One named session that cannot be read leaves nothing to watch. */
static bool is_all_there_is(const struct watched_relay *relay, const struct target *target)
{
	return url_is_exact(&target->url) && !target->tracer && !target->had_session &&
	       relay->watch->settings->sources->len == 1 && !relay->watch->settings->local;
}

/* False if a limit forbids it. */
static bool attach(struct watched_relay *relay, struct namesakes *namesakes,
		   const struct relay_session *entry, const struct boot_id *boot)
{
	const struct watch *watch = relay->watch;
	const struct target *target = target_for(relay, entry);
	const bool crowded = namesakes->attachments->len >= NAMESAKE_LIMIT;

	if (crowded || watch->analysis->sessions->len >= SESSION_LIMIT) {
		if (!watch->runtime->counters.sessions_refused++)
			log_warning(
				"%s/%s and any further sessions are not watched: the limit is %d%s",
				entry->host, entry->name, crowded ? NAMESAKE_LIMIT : SESSION_LIMIT,
				crowded ? " of one name; give each machine a host name of its own"
					: "; share them among several watchers with globs");
		return false;
	}

	const struct attachment_options options = {
		.from_start = entry->id >= relay->first_new_id,
		.impatient = watch->settings->until_end || is_all_there_is(relay, target),
		.tracer = target->tracer,
		.strays = namesakes->strays,
	};

	g_ptr_array_add(namesakes->attachments,
			attachment_new(watch, &relay->address, entry, boot, &options));
	return true;
}

static void set_down(struct watched_relay *relay, bool down)
{
	struct namesakes *namesakes;
	GHashTableIter each;

	relay->down = down;
	for (g_hash_table_iter_init(&each, relay->names); (namesakes = next_name(&each));) {
		g_array_set_size(namesakes->strays, 0);
		for (guint i = 0; i < namesakes->attachments->len; i++)
			attachment_set_relay_down(namesakes->attachments->pdata[i], down);
	}
}

static gboolean matches(gpointer key, gpointer value, gpointer target)
{
	const struct namesakes *namesakes = value;

	(void) key;
	return url_matches(&((const struct target *) target)->url, namesakes->host,
			   namesakes->name);
}

static gboolean has_session_for(gpointer key, gpointer namesakes, gpointer target)
{
	return matches(key, namesakes, target) && namesakes_have_session(namesakes);
}

static void remove_ended(struct watched_relay *relay, const struct namesakes *namesakes)
{
	for (guint i = namesakes->attachments->len; i--;) {
		const struct attachment *attachment = namesakes->attachments->pdata[i];

		if (attachment->state == ATTACHMENT_ACTIVE)
			continue;
		/* Its entries may be listed a little longer, and must not be read again. */
		for (guint j = 0; j < namesakes->listed->len; j++) {
			const uint64_t id =
				g_array_index(namesakes->listed, struct relay_session, j).id;

			if (attachment_reads(attachment, id))
				g_array_append_val(relay->finished, id);
		}
		if (attachment->state == ATTACHMENT_GIVEN_UP) {
			relay->watch->runtime->status = STATUS_FAILED;
			if (!relay->watch->settings->until_end)
				runtime_stop(relay->watch->runtime, STATUS_FAILED);
		}
		g_ptr_array_remove_index(namesakes->attachments, i);
	}
}

static void follow_name(struct watched_relay *relay, struct namesakes *namesakes, int64_t elapsed)
{
	const struct relay_session *entry;
	const struct boot_id *boot;

	g_array_sort(namesakes->listed, compare_ids);
	while ((entry = namesakes_find_orphan(namesakes, &boot)))
		if (!attach(relay, namesakes, entry, boot))
			break;
	namesakes_share(namesakes, elapsed);
	remove_ended(relay, namesakes);
	namesakes_settle(namesakes, relay->listed_at);
}

static gboolean is_unused(gpointer key, gpointer value, gpointer context)
{
	const struct namesakes *namesakes = value;

	(void) key, (void) context;
	return !namesakes->attachments->len && !namesakes->listed->len;
}

/* Ids rise. A session that appears while the relay is watched is read from its beginning. */
static void note_old_entries(struct watched_relay *relay, const struct relay_session *entries,
			     size_t count)
{
	relay->has_new_target = false;
	relay->first_new_id = 0;
	for (size_t i = 0; i < count; i++)
		relay->first_new_id = MAX(relay->first_new_id, entries[i].id + 1);
}

static void on_listed(void *context, const struct relay_session *entries, size_t count)
{
	struct watched_relay *relay = context;
	const int64_t now = watch_now(relay->watch);
	const int64_t elapsed =
		relay->listed_at ? MIN(now - relay->listed_at, ELAPSED_LIMIT_NS) : 0;
	struct namesakes *namesakes;
	GHashTableIter each;

	if (relay->has_new_target)
		note_old_entries(relay, entries, count);
	if (relay->down) {
		log_info("the relay at %s port %u answers", relay->address.name,
			 relay->address.port);
		set_down(relay, false);
	}
	group(relay, entries, count);
	relay->listed_at = now;
	for (g_hash_table_iter_init(&each, relay->names); (namesakes = next_name(&each));)
		follow_name(relay, namesakes, elapsed);
	g_hash_table_foreach_remove(relay->names, is_unused, NULL);
	for (guint i = 0; i < relay->targets->len; i++)
		target_listed(
			relay->targets->pdata[i],
			g_hash_table_find(relay->names, has_session_for, relay->targets->pdata[i]),
			elapsed);
	watched_relay_assess(relay);
}

static void on_failed(void *context, const struct failure *failure)
{
	struct watched_relay *relay = context;

	if (!relay->down) {
		log_warning("%s", failure->message);
		set_down(relay, true);
	}
	/* A restarted relay gives out the same ids again, and all that it has will be new. */
	relay->has_new_target = false;
	relay->first_new_id = 0;
	g_array_set_size(relay->finished, 0);
	for (guint i = 0; i < relay->targets->len; i++)
		target_unreachable(relay->targets->pdata[i], failure);
	watched_relay_assess(relay);
}

struct watched_relay *watched_relay_new(const struct watch *watch,
					const struct relay_address *address)
{
	struct watched_relay *relay = g_new0(struct watched_relay, 1);
	const struct listing_sink sink = { on_listed, on_failed, relay };

	relay->watch = watch;
	relay->address = *address;
	relay->created = watch_now(relay->watch);
	relay->targets = g_ptr_array_new_with_free_func((GDestroyNotify) target_free);
	relay->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					     (GDestroyNotify) namesakes_free);
	relay->finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	relay->listing = watch->outside->listing_open(watch->runtime->loop, address,
						      LISTING_PERIOD_S, &sink);
	return relay;
}

void watched_relay_free(struct watched_relay *relay)
{
	relay->watch->outside->listing_close(relay->listing);
	g_hash_table_unref(relay->names);
	g_ptr_array_unref(relay->targets);
	g_array_unref(relay->finished);
	g_free(relay);
}

void watched_relay_want(struct watched_relay *relay, const struct live_url *url,
			struct tracer *tracer)
{
	struct target *target = NULL;

	for (guint i = 0; !target && i < relay->targets->len; i++) {
		struct target *each = relay->targets->pdata[i];

		if (!strcmp(each->url.host, url->host) && !strcmp(each->url.session, url->session))
			target = each;
	}
	if (!target) {
		target = target_new(relay->watch, url);
		g_ptr_array_add(relay->targets, target);
		relay->has_new_target = true;
	}
	target->wanted = true;
	if (tracer && !target->tracer) {
		/* A glob may have found the session first, and would never start its tracing. */
		g_hash_table_foreach_remove(relay->names, matches, target);
		target->tracer = tracer;
	}
}

static gboolean is_unwanted(gpointer key, gpointer namesakes, gpointer context)
{
	const struct watched_relay *relay = context;

	for (guint i = 0; i < relay->targets->len; i++)
		if (matches(key, namesakes, relay->targets->pdata[i]))
			return FALSE;
	return TRUE;
}

void watched_relay_prune(struct watched_relay *relay)
{
	for (guint i = relay->targets->len; i-- > 0;) {
		struct target *target = relay->targets->pdata[i];

		if (target->wanted)
			target->wanted = false;
		else
			g_ptr_array_remove_index(relay->targets, i);
	}
	g_hash_table_foreach_remove(relay->names, is_unwanted, relay);
}

void watched_relay_disown(struct watched_relay *relay, const struct tracer *tracer)
{
	for (guint i = 0; i < relay->targets->len; i++) {
		struct target *target = relay->targets->pdata[i];

		if (target->tracer == tracer) {
			g_hash_table_foreach_remove(relay->names, matches, target);
			target->tracer = NULL;
		}
	}
}

void watched_relay_assess(struct watched_relay *relay)
{
	struct namesakes *namesakes;
	GHashTableIter each;

	for (g_hash_table_iter_init(&each, relay->names); (namesakes = next_name(&each));) {
		remove_ended(relay, namesakes);
		for (guint i = 0; i < namesakes->attachments->len; i++)
			live_session_assess(
				&((struct attachment *) namesakes->attachments->pdata[i])->live);
	}
	for (guint i = 0; i < relay->targets->len; i++)
		scope_evaluate(&((struct target *) relay->targets->pdata[i])->scope, ON_WALL_TIME);
	if (relay->watch->settings->until_end && relay->down && !relay->listed_at &&
	    watch_now(relay->watch) - relay->created > FIRST_CONTACT_LIMIT_NS)
		runtime_stop(relay->watch->runtime, STATUS_FAILED);
}
