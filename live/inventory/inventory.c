#include "live/inventory/inventory.h"

#include "live/inventory/scanner.h"
#include "live/system/worker.h"

/* Names are told this often, so that a reader that has just come has them by its first alert. */
#define NAME_ROUNDS 2

struct known_guest {
	struct lookup lookup;
	enum {
		UNASKED,
		ASKED,
		ANSWERED
	} progress;
	struct nameplate nameplate;
	uint64_t listed_in;
};

struct inventory {
	struct ev_loop *loop;
	struct inventory_sink sink;
	struct scanner *scanner;
	struct worker *worker;
	struct lookups *lookups;
	ev_timer timer;
	GHashTable *guests; /* by serial */
	uint64_t rounds;
	bool wants_whole;
};

struct round {
	struct job job;
	struct inventory *inventory;
	struct scanner *scanner;
	bool whole;
	struct report report;
};

static void deliver(const struct inventory *inventory, const struct report *report)
{
	for (guint first = 0; first < report->events->len; first += INVENTORY_BATCH_LIMIT) {
		const size_t count = MIN(report->events->len - first, INVENTORY_BATCH_LIMIT);
		const struct event_batch batch = { &g_array_index(report->events, struct event,
								  first),
						   count, report->text->str, count };

		inventory->sink.deliver(inventory->sink.context, &batch);
	}
}

static void report_guest(const struct known_guest *guest, struct report *report)
{
	struct event *event = report_add(report, EVENT_GUEST);

	event->guest.name = report_text(report, guest->nameplate.name);
	event->guest.uuid_high = guest->nameplate.uuid_high;
	event->guest.uuid_low = guest->nameplate.uuid_low;
	event->guest.pid = guest->lookup.pid;
}

static void on_nameplate(void *context, const struct lookup *lookup,
			 const struct nameplate *nameplate)
{
	const struct inventory *inventory = context;
	struct known_guest *guest = g_hash_table_lookup(inventory->guests, &lookup->serial);
	struct report report;

	if (!guest)
		return;
	guest->progress = nameplate ? ANSWERED : UNASKED;
	if (!nameplate)
		return;
	guest->nameplate = *nameplate;
	report_init(&report);
	report_guest(guest, &report);
	deliver(inventory, &report);
	report_release(&report);
}

static gboolean is_unlisted(gpointer serial, gpointer guest, gpointer inventory)
{
	(void) serial;
	return ((struct known_guest *) guest)->listed_in !=
	       ((struct inventory *) inventory)->rounds;
}

static void follow_guests(struct inventory *inventory, struct round *round)
{
	const GArray *listed = round->report.guests;

	for (guint i = 0; i < listed->len; i++) {
		const struct lookup *lookup = &g_array_index(listed, struct lookup, i);
		struct known_guest *guest = g_hash_table_lookup(inventory->guests, &lookup->serial);

		if (!guest) {
			guest = g_new0(struct known_guest, 1);
			guest->lookup = *lookup;
			g_hash_table_insert(inventory->guests, &guest->lookup.serial, guest);
		}
		guest->listed_in = inventory->rounds;
		if (guest->progress == UNASKED && lookups_ask(inventory->lookups, lookup, 0))
			guest->progress = ASKED;
		if (guest->progress == ANSWERED &&
		    (round->whole || inventory->rounds % NAME_ROUNDS == 0))
			report_guest(guest, &round->report);
	}
	if (g_hash_table_size(inventory->guests) > listed->len)
		g_hash_table_foreach_remove(inventory->guests, is_unlisted, inventory);
}

static void run_round(struct job *job)
{
	struct round *round = (struct round *) job;

	scanner_round(round->scanner, round->whole, &round->report);
}

static void end_round(struct job *job)
{
	struct round *round = (struct round *) job;
	struct inventory *inventory = round->inventory;
	const GPtrArray *warnings = round->report.warnings;

	inventory->rounds++;
	for (guint i = 0; inventory->sink.warn && i < warnings->len; i++)
		inventory->sink.warn(inventory->sink.context, warnings->pdata[i]);
	follow_guests(inventory, round);
	deliver(inventory, &round->report);
}

static void release_round(struct job *job)
{
	struct round *round = (struct round *) job;

	report_release(&round->report);
	scanner_unref(round->scanner);
	g_free(round);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct inventory *inventory = timer->data;

	(void) loop, (void) events;
	if (worker_backlog(inventory->worker))
		return;

	struct round *round = g_new(struct round, 1);

	*round = (struct round){ { run_round, end_round, release_round },
				 inventory,
				 scanner_ref(inventory->scanner),
				 .whole = inventory->wants_whole };
	report_init(&round->report);
	inventory->wants_whole = false;
	worker_submit(inventory->worker, &round->job);
}

struct inventory *inventory_open_at(struct ev_loop *loop, const struct inventory_sink *sink,
				    const char *proc, const char *sys, struct failure *failure)
{
	struct worker *worker = worker_open(loop, "inventory", failure);

	if (!worker)
		return NULL;

	struct inventory *inventory = g_new(struct inventory, 1);

	*inventory = (struct inventory){
		.loop = loop,
		.sink = *sink,
		.scanner = scanner_new(proc, sys),
		.worker = worker,
		.lookups = lookups_new(loop, proc, on_nameplate, inventory),
		.guests = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
	};
	ev_timer_init(&inventory->timer, on_timer, 0, SCANNER_ROUND_S);
	inventory->timer.data = inventory;
	ev_timer_start(loop, &inventory->timer);
	return inventory;
}

struct inventory *inventory_open(struct ev_loop *loop, const struct inventory_sink *sink,
				 struct failure *failure)
{
	return inventory_open_at(loop, sink, "/proc", "/sys", failure);
}

void inventory_close(struct inventory *inventory)
{
	if (!inventory)
		return;
	ev_timer_stop(inventory->loop, &inventory->timer);
	worker_close(inventory->worker);
	lookups_free(inventory->lookups);
	scanner_unref(inventory->scanner);
	g_hash_table_unref(inventory->guests);
	g_free(inventory);
}

void inventory_send_whole(struct inventory *inventory)
{
	inventory->wants_whole = true;
}
