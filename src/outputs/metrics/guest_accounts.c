#include "src/outputs/metrics/guest_accounts.h"

#include "src/outputs/metrics/exposition.h"

#include <inttypes.h>

/* The lines of an account, without a guest's exits, and what each has besides its labels. */
#define GUEST_LINES 20
#define VCPU_LINES 9
#define LINE_BYTES 72

/* How much of one vCPU has been taken, and into which accounts. */
struct vcpu_mark {
	bool summed;
	/* Its accounts, which are kept for as long as it pays in. */
	struct guest_account *guest;
	struct vcpu_account *account;
	const char *guest_labels, *labels;
	char *name, *uuid; /* with `index`, what those were made of */
	int32_t index;
	struct {
		struct vcpu_account vcpu;
		struct guest_account guest;
	} taken;
};

static void clear_mark(gpointer data)
{
	struct vcpu_mark *mark = data;

	g_free(mark->name);
	g_free(mark->uuid);
}

void guest_books_open(struct guest_books *books, struct ledger *ledger, const struct view *view,
		      struct session_account *account)
{
	*books = (struct guest_books){ ledger, view, account,
				       vcpu_marks_new(sizeof(struct vcpu_mark), clear_mark) };
}

void guest_books_close(struct guest_books *books)
{
	vcpu_marks_free(books->marks);
}

/* A vCPU's reasons keep their places, so those of `taken` need no search. */
static void take_exits(struct exit_counts *account, struct exit_counts *taken,
		       const struct exit_counts *total)
{
	for (size_t i = 0; i < total->count; i++) {
		size_t at = 0;

		while (at < account->count && account->codes[at] != total->codes[i])
			at++;
		if (at == EXIT_REASON_LIMIT)
			continue;
		account->count = MAX(account->count, at + 1);
		account->codes[at] = total->codes[i];
		account->exits[at] += total->exits[i] - taken->exits[i];
		taken->exits[i] = total->exits[i];
	}
}

/* No tick will settle the last moments of a vCPU, so they count with no cause. */
static void take_steal(struct guest_account *guest, struct vcpu_account *account,
		       struct vcpu_mark *mark, const struct vcpu *vcpu, int64_t final_steal)
{
	int64_t *taken = mark->taken.guest.steal_by_kind;
	int64_t settled = 0;

	for (size_t kind = 0; kind < CULPRIT_KIND_COUNT; kind++) {
		take_gain(&guest->steal_by_kind[kind], &taken[kind], vcpu->steal_by_kind[kind]);
		settled += vcpu->steal_by_kind[kind];
	}
	guest->steal_by_kind[CULPRIT_UNKNOWN] += MAX(0, final_steal - settled);
	take_gain(&account->steal, &mark->taken.vcpu.steal, MAX(settled, final_steal));
}

static void take_vcpu(struct vcpu_mark *mark, const struct host *host, const struct vcpu *vcpu,
		      bool last)
{
	struct guest_account *guest = mark->guest;
	struct vcpu_account *account = mark->account;
	struct guest_account *taken = &mark->taken.guest;

	take_steal(guest, account, mark, vcpu, last ? vcpu_totals(&host->vcpus, vcpu).steal_ns : 0);
	for (enum vcpu_mode mode = 0; mode < VCPU_MODE_COUNT; mode++)
		take_gain(&account->modes[mode], &mark->taken.vcpu.modes[mode],
			  vcpu->thread ? vcpu_mode_total(&host->vcpus, vcpu, mode)
				       : vcpu->spent[mode]);
	for (size_t i = 0; i < WAIT_BUCKET_COUNT; i++)
		take_gain(&guest->waits[i], &taken->waits[i], (int64_t) vcpu->waits[i]);
	take_gain(&guest->caused, &taken->caused, vcpu->caused);
	take_gain(&guest->waits_ns, &taken->waits_ns, vcpu->waits_ns);
	guest->sees_interrupts |= interrupts_are_traced(&host->interrupts);
	for (size_t i = 0; i < INTERRUPT_KIND_COUNT; i++)
		take_gain(&guest->interrupts[i], &taken->interrupts[i],
			  vcpu->interrupted.by_kind[i]);
	take_exits(&guest->exits, &taken->exits, &vcpu->exits);
}

static size_t bytes_of(size_t lines, const char *labels)
{
	return lines * (strlen(labels) + LINE_BYTES);
}

/* An account that nothing else has paid into goes at once, or its figures would show twice. */
static void leave(struct ledger *ledger, GTree *guests, const struct vcpu_mark *mark)
{
	if (--mark->account->holders)
		return;
	ledger->guest_bytes -= bytes_of(VCPU_LINES, mark->labels);
	g_tree_remove(mark->guest->base.parts, mark->labels);
	if (g_tree_nnodes(mark->guest->base.parts))
		return;
	ledger->guest_bytes -= bytes_of(GUEST_LINES, mark->guest_labels);
	g_tree_remove(guests, mark->guest_labels);
}

static GTreeNode *get_account(struct ledger *ledger, GTree *accounts, const char *labels,
			      size_t size, size_t lines)
{
	GTreeNode *node = g_tree_lookup_node(accounts, labels);

	if (node)
		return node;
	ledger->guest_bytes += bytes_of(lines, labels);
	return g_tree_insert_node(accounts, g_strdup(labels), g_malloc0(size));
}

/* A vCPU whose name becomes known, or changes, takes its whole past to its new accounts. */
static void join(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
		 const char *guest_labels, int32_t index)
{
	g_autofree char *number = g_strdup_printf("%" PRId32, index);
	g_autofree char *labels =
		exposition_labels(guest_labels, "vcpu", index < 0 ? "unknown" : number);
	const struct vcpu_mark old = *mark;
	GTreeNode *node =
		get_account(ledger, guests, guest_labels, sizeof(*mark->guest), GUEST_LINES);

	mark->guest_labels = g_tree_node_key(node);
	mark->guest = g_tree_node_value(node);
	if (!mark->guest->base.parts)
		mark->guest->base.parts = accounts_new(g_free);
	node = get_account(ledger, mark->guest->base.parts, labels, sizeof(*mark->account),
			   VCPU_LINES);
	mark->labels = g_tree_node_key(node);
	mark->account = g_tree_node_value(node);
	mark->account->holders++;
	if (mark->account != old.account)
		mark->taken.vcpu = (struct vcpu_account){ 0 };
	if (mark->guest != old.guest)
		mark->taken.guest = (struct guest_account){ 0 };
	if (old.account)
		leave(ledger, guests, &old);
}

/* Whether one more account of a guest that has come and gone would be one too many. */
static bool is_in_crowd(GTree *guests, const struct host *host, const struct vcpu *vcpu)
{
	return !vcpu->thread && vcpu->departed_at - vcpu->found_at < LEDGER_SHORT_LIFE_NS &&
	       (guint) g_tree_nnodes(guests) > host->vcpus.present.length + LEDGER_DEPARTED_LIMIT;
}

static void join_others(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
			const struct view *view)
{
	g_autofree char *place = account_labels_of(view);
	g_autofree char *others = exposition_labels(place, "vm", LEDGER_SUMMED_VM);

	join(ledger, guests, mark, others, ID_UNKNOWN);
	mark->summed = true;
	ledger->refused++;
}

static void follow_name(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
			const struct view *view, const struct vcpu *vcpu)
{
	const char *name = view_guest_name(view, vcpu->guest);
	const char *uuid = guest_uuid(vcpu->guest);

	if (mark->account && mark->index == vcpu->index && !g_strcmp0(name, mark->name) &&
	    !g_strcmp0(uuid, mark->uuid))
		return;

	g_autofree char *place = account_labels_of(view);
	g_autofree char *named = exposition_labels(place, "vm", name ? name : "unknown");
	g_autofree char *own = exposition_labels(named, "vm_uuid", uuid);

	join(ledger, guests, mark, own, vcpu->index);
	g_free(mark->name);
	g_free(mark->uuid);
	mark->name = g_strdup(name);
	mark->uuid = g_strdup(uuid);
	mark->index = vcpu->index;
}

static void visit_vcpu(void *context, void *data, const struct vcpu *vcpu, bool last)
{
	const struct guest_books *books = context;
	const struct view *view = books->view;
	struct ledger *ledger = books->ledger;
	struct vcpu_mark *mark = data;
	GTree *guests = books->account->base.parts;
	const bool is_new = !mark->account;

	if (!mark->summed)
		follow_name(ledger, guests, mark, view, vcpu);
	if (!mark->summed && mark->account->holders == 1 &&
	    (is_in_crowd(guests, view->host, vcpu) ||
	     (is_new && ledger->guest_bytes > LEDGER_GUEST_BYTES)))
		join_others(ledger, guests, mark, view);
	mark->guest->base.seen_at = books->account->base.seen_at;
	take_vcpu(mark, view->host, vcpu, last);
}

void guest_books_take_departed(struct guest_books *books)
{
	const uint64_t missed = vcpu_marks_visit_departed(books->marks, &books->view->host->vcpus,
							  visit_vcpu, books);

	books->ledger->refused += missed;
}

void guest_books_take_all(struct guest_books *books, bool last)
{
	guest_books_take_departed(books);
	vcpu_marks_visit_present(books->marks, &books->view->host->vcpus, last, visit_vcpu, books);
}

size_t guest_account_bytes(const char *labels, const struct account *guest)
{
	size_t bytes = bytes_of(GUEST_LINES, labels);

	for (GTreeNode *node = g_tree_node_first(guest->parts); node; node = g_tree_node_next(node))
		bytes += bytes_of(VCPU_LINES, g_tree_node_key(node));
	return bytes;
}
