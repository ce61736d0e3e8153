#include "src/watch/relay.h"

#include "src/util/log.h"
#include "src/watch/attachment.h"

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

/* Groups the live entries that are still to be read, and keeps the newest of each group. */
static GHashTable *group(struct watched_relay *relay, const struct relay_session *entries,
			 size_t count)
{
	GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						   (GDestroyNotify) g_array_unref);
	GArray *finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (const struct relay_session *entry = entries; entry < entries + count; entry++) {
		if (is_finished(relay, entry->id)) {
			g_array_append_val(finished, entry->id);
			continue;
		}
		if (!entry->live_timer_us)
			continue;

		char *key = g_strconcat(entry->host, "/", entry->name, NULL);
		GArray *domains = g_hash_table_lookup(groups, key);

		if (domains)
			g_free(key);
		else
			g_hash_table_insert(groups, key,
					    domains = g_array_new(FALSE, FALSE, sizeof(*entry)));
		g_array_append_vals(domains, entry, 1);
		g_array_sort(domains, compare_ids);
		g_array_set_size(domains, MIN(domains->len, DOMAIN_LIMIT));
	}
	g_array_unref(relay->finished);
	relay->finished = finished;
	return groups;
}

/* One named session that cannot be read leaves nothing to watch. */
static bool is_all_there_is(const struct watched_relay *relay, const struct target *target)
{
	return url_is_exact(&target->url) && !target->tracer && !target->had_session &&
	       relay->watch->settings->sources->len == 1 && !relay->watch->settings->local;
}

static void attach(struct watched_relay *relay, const char *key, const GArray *domains)
{
	const struct relay_session *entry =
		&g_array_index(domains, struct relay_session, domains->len - 1);
	const struct watch *watch = relay->watch;
	struct target *target = target_for(relay, entry);

	if (!target)
		return;
	if (watch->analysis->sessions->len >= SESSION_LIMIT) {
		if (!watch->runtime->counters.sessions_refused++)
			log_warning("%s and any further sessions are not watched: the limit is %d; "
				    "share them among several watchers with globs",
				    key, SESSION_LIMIT);
		return;
	}

	const struct attachment_options options = {
		.from_start = entry->id >= relay->first_new_id,
		.impatient = watch->settings->until_end || is_all_there_is(relay, target),
		.tracer = target->tracer,
	};

	g_hash_table_insert(relay->attachments, g_strdup(key),
			    attachment_new(watch, &relay->address, entry, &options));
}

static void set_down(struct watched_relay *relay, bool down)
{
	GHashTableIter each;
	gpointer attachment;

	relay->down = down;
	for (g_hash_table_iter_init(&each, relay->attachments);
	     g_hash_table_iter_next(&each, NULL, &attachment);)
		attachment_set_relay_down(attachment, down);
}

static gboolean matches(gpointer key, gpointer attachment, gpointer target)
{
	const struct relay_session *entry = ((const struct attachment *) attachment)->domains;

	(void) key;
	return url_matches(&((const struct target *) target)->url, entry->host, entry->name);
}

/* Its entries may be listed a little longer, and must not be read again. */
static gboolean is_over(gpointer key, gpointer attachment, gpointer context)
{
	struct watched_relay *relay = context;
	const GArray *domains = g_hash_table_lookup(relay->listed, key);

	if (((struct attachment *) attachment)->state == ATTACHMENT_ACTIVE)
		return FALSE;
	for (guint i = 0; domains && i < domains->len; i++) {
		const uint64_t id = g_array_index(domains, struct relay_session, i).id;

		if (attachment_reads(attachment, id))
			g_array_append_val(relay->finished, id);
	}
	if (((struct attachment *) attachment)->state == ATTACHMENT_GIVEN_UP) {
		relay->watch->runtime->status = STATUS_FAILED;
		if (!relay->watch->settings->until_end)
			runtime_stop(relay->watch->runtime, STATUS_FAILED);
	}
	return TRUE;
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
	GHashTableIter each;
	gpointer key, value;

	if (relay->has_new_target || relay->down)
		note_old_entries(relay, entries, count);
	if (relay->down) {
		log_info("the relay at %s port %u answers", relay->address.name,
			 relay->address.port);
		set_down(relay, false);
	}
	g_clear_pointer(&relay->listed, g_hash_table_unref);
	relay->listed = group(relay, entries, count);
	relay->listed_at = now;
	for (g_hash_table_iter_init(&each, relay->listed);
	     g_hash_table_iter_next(&each, &key, &value);)
		if (!g_hash_table_contains(relay->attachments, key))
			attach(relay, key, value);
	for (g_hash_table_iter_init(&each, relay->attachments);
	     g_hash_table_iter_next(&each, &key, &value);) {
		const GArray *domains = g_hash_table_lookup(relay->listed, key);

		attachment_listed(value, domains ? (const void *) domains->data : NULL,
				  domains ? domains->len : 0, elapsed);
	}
	g_hash_table_foreach_remove(relay->attachments, is_over, relay);
	for (guint i = 0; i < relay->targets->len; i++)
		target_listed(
			relay->targets->pdata[i],
			g_hash_table_find(relay->attachments, matches, relay->targets->pdata[i]),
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
	/* A restarted relay gives out the same ids again. */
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
	relay->attachments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						   (GDestroyNotify) attachment_free);
	relay->finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	relay->listing = watch->outside->listing_open(watch->runtime->loop, address,
						      LISTING_PERIOD_S, &sink);
	return relay;
}

void watched_relay_free(struct watched_relay *relay)
{
	relay->watch->outside->listing_close(relay->listing);
	g_hash_table_unref(relay->attachments);
	g_ptr_array_unref(relay->targets);
	g_clear_pointer(&relay->listed, g_hash_table_unref);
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
		g_hash_table_foreach_remove(relay->attachments, matches, target);
		target->tracer = tracer;
	}
}

static gboolean is_unwanted(gpointer key, gpointer attachment, gpointer context)
{
	const struct watched_relay *relay = context;

	for (guint i = 0; i < relay->targets->len; i++)
		if (matches(key, attachment, relay->targets->pdata[i]))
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
	g_hash_table_foreach_remove(relay->attachments, is_unwanted, relay);
}

void watched_relay_disown(struct watched_relay *relay, const struct tracer *tracer)
{
	for (guint i = 0; i < relay->targets->len; i++) {
		struct target *target = relay->targets->pdata[i];

		if (target->tracer == tracer) {
			g_hash_table_foreach_remove(relay->attachments, matches, target);
			target->tracer = NULL;
		}
	}
}

void watched_relay_assess(struct watched_relay *relay)
{
	GHashTableIter each;
	gpointer attachment;

	g_hash_table_foreach_remove(relay->attachments, is_over, relay);
	for (g_hash_table_iter_init(&each, relay->attachments);
	     g_hash_table_iter_next(&each, NULL, &attachment);)
		live_session_assess(&((struct attachment *) attachment)->live);
	for (guint i = 0; i < relay->targets->len; i++)
		scope_evaluate(&((struct target *) relay->targets->pdata[i])->scope, ON_WALL_TIME);
	if (relay->watch->settings->until_end && relay->down && !relay->listed_at &&
	    watch_now(relay->watch) - relay->created > FIRST_CONTACT_LIMIT_NS)
		runtime_stop(relay->watch->runtime, STATUS_FAILED);
}
