#include "providers/join/pairing.h"

#include "providers/scatter.h"

/* A session waits for a quarter as long as it has been searched for, within these bounds. */
#define LEAST_PAUSE_NS (500 * NS_PER_MS)
#define MOST_PAUSE_NS (30 * NS_PER_S)
/* It does not wait long while a vCPU that has no link loses this much of a second. */
#define TROUBLE_NS (50 * NS_PER_MS)
/* The rounds that a session gets after the last event on either side. */
#define IDLE_ROUNDS 16
/* One round in this many tries all guests, although some have the session's UUID. */
#define WIDE_ROUND 8
/* A link that is further behind its guest may be with a host that the guest has left. */
#define CURRENT_NS (5 * NS_PER_S)
#define VARIED_RANGE_NS (8 * NS_PER_S)
#define UNFIT_NS (60 * NS_PER_S)
/* The most that the sessions' own time counts for in one call. */
#define LEAP_LIMIT_NS NS_PER_S

/* A member, as a guest that is looked for. Times are on the pairing's clock. */
struct seeker {
	struct member *member;
	int64_t seen_now;	    /* its session's time at the last call */
	int64_t since, searched_at; /* of its first round since it was linked, or 0; of its last */
	int64_t spent;		    /* on those rounds */
	unsigned rounds, idle_rounds;
	uint64_t stamp; /* of both sides' times at the last */
	bool told;
};

/* One session's turn: it is searched for on one host after another. */
struct round {
	struct seeker *seeker; /* NULL between rounds */
	enum grounds grounds;
	struct member *host; /* NULL before the first */
	struct search *search;
	struct search_range range;
	bool is_newest;	   /* that range is an open one, and not a gap before a piece */
	bool is_known;	   /* it was linked to the guest that has been found */
	struct link *link; /* whose piece is growing; or NULL */
};

struct pairing {
	struct pairing_owner owner;
	GPtrArray *seekers; /* by serial */
	GPtrArray *hosts;   /* the members that are hypervisors, likewise */
	uint64_t serials;
	int64_t clock;
	uint64_t hosts_stamp;
	struct round round;
};

struct pairing *pairing_new(const struct pairing_owner *owner)
{
	struct pairing *pairing = g_new(struct pairing, 1);

	*pairing = (struct pairing){ *owner, g_ptr_array_new_with_free_func(g_free),
				     g_ptr_array_new(), .clock = MOST_PAUSE_NS };
	return pairing;
}

void pairing_free(struct pairing *pairing)
{
	g_ptr_array_unref(pairing->seekers);
	g_ptr_array_unref(pairing->hosts);
	g_free(pairing);
}

static struct seeker *seeker_at(const struct pairing *pairing, guint index)
{
	return pairing->seekers->pdata[index];
}

void pairing_add(struct pairing *pairing, struct member *member)
{
	member_init(member, ++pairing->serials);
	g_ptr_array_add(pairing->seekers,
			g_memdup2(&(struct seeker){ .member = member }, sizeof(struct seeker)));
}

static void end_round(struct round *round)
{
	if (round->link)
		alignment_abandon_piece(&round->link->alignment);
	search_free(round->search);
	*round = (struct round){ 0 };
}

void pairing_remove(struct pairing *pairing, struct member *member)
{
	struct round *round = &pairing->round;
	guint index = 0;

	while (seeker_at(pairing, index)->member != member)
		index++;
	if (round->host == member || round->seeker == seeker_at(pairing, index))
		end_round(round);
	g_ptr_array_remove_index(pairing->seekers, index);
	g_ptr_array_remove(pairing->hosts, member);
	member_release(member);
}

void pairing_renew(struct pairing *pairing)
{
	for (guint i = 0; i < pairing->seekers->len; i++) {
		struct seeker *seeker = seeker_at(pairing, i);

		seeker->since = seeker->searched_at = 0;
		seeker->idle_rounds = 0;
	}
}

void pairing_reset(struct pairing *pairing)
{
	end_round(&pairing->round);
	pairing_renew(pairing);
	for (guint i = 0; i < pairing->seekers->len; i++) {
		struct member *member = seeker_at(pairing, i)->member;

		member_release(member);
		member_init(member, member->serial);
	}
}

static void follow_links(const GPtrArray *links)
{
	for (guint i = 0; i < links->len; i++)
		alignment_follow(&((struct link *) links->pdata[i])->alignment);
}

void pairing_follow(struct member *member)
{
	follow_links(member->hosts);
	follow_links(member->guests);
}

static bool is_wanted_on(const struct member *guest, const struct member *host)
{
	if (members_are_one(guest, host))
		return false;
	for (guint i = 0; i < guest->hosts->len; i++) {
		const struct link *link = guest->hosts->pdata[i];
		const bool is_current =
			member_model(guest)->now - link->alignment.frontier.time < CURRENT_NS;

		if (alignment_is_confirmed(&link->alignment) &&
		    (link->host == host || (is_current && !members_are_one(link->host, host))))
			return false;
	}
	return true;
}

/* The next after `before`, which is NULL at first. */
static struct member *next_host(const struct pairing *pairing, const struct member *guest,
				const struct member *before)
{
	for (guint i = 0; i < pairing->hosts->len; i++) {
		struct member *host = pairing->hosts->pdata[i];

		if ((!before || host->serial > before->serial) && is_wanted_on(guest, host))
			return host;
	}
	return NULL;
}

/* False if the user has given that guest another session. */
static bool find_grounds(const struct pairing *pairing, const struct member *guest,
			 const struct member *host, const struct guest *vm, enum grounds *grounds)
{
	const char *named = pairing->owner.named_session(pairing->owner.context, host, vm);

	*grounds = named					     ? GROUNDS_HAND
		   : !g_strcmp0(guest_uuid(vm), guest->product_uuid) ? GROUNDS_UUID
								     : GROUNDS_FIT;
	return !named || !g_ascii_strcasecmp(named, guest->host_name);
}

/* The best that any of the host's present guests has. */
static enum grounds best_on(const struct pairing *pairing, const struct member *guest,
			    const struct member *host, int64_t *work)
{
	enum grounds best = GROUNDS_FIT, grounds;

	for (const GList *vm = member_model(host)->guests.present.head; vm; vm = vm->next, --*work)
		if (find_grounds(pairing, guest, host, vm->data, &grounds))
			best = MAX(best, grounds);
	return best;
}

/* What follows the newest piece that the session has on that host. */
static struct search_range open_range(const struct member *guest, const struct member *host)
{
	const struct model *own = member_model(guest), *other = member_model(host);
	struct search_range range = { own->history.start, own->now, other->history.start,
				      other->now };

	for (guint i = 0; i < guest->hosts->len; i++) {
		const struct link *link = guest->hosts->pdata[i];

		if (link->host == host)
			alignment_skip_sure(&link->alignment, &range);
	}
	return range;
}

/*
 * A search begins with the newest marks, and those tell nothing while the vCPUs have their CPUs to
 * themselves. So in a long range every other round begins earlier, at places that soon cover the
 * whole range.
 */
static struct search_range vary_end(struct search_range range, unsigned round)
{
	if (round % 2 == 0 && range.guest_to - range.guest_from > VARIED_RANGE_NS)
		range.guest_to -= scatter(range.guest_to - range.guest_from, round / 2);
	return range;
}

static void begin_search(struct pairing *pairing, struct search_range range, int64_t *work)
{
	struct round *round = &pairing->round;
	const struct member *guest = round->seeker->member;
	const struct vcpus *vcpus = round->host->sleeps->interrupts->vcpus;
	GArray *vms = vms_list(vcpus, marks_cpu_count(guest->sleeps));
	enum grounds grounds;

	for (guint i = vms->len; i-- > 0;) {
		struct vm *vm = &g_array_index(vms, struct vm, i);

		vm->is_known = link_find(guest, round->host, vm->guest);
		if (!find_grounds(pairing, guest, round->host, vm->guest, &grounds) ||
		    grounds < round->grounds)
			g_array_remove_index_fast(vms, i);
	}
	*work -= 1 + 8 * (int64_t) (vcpus->present.length + vcpus->departed.length);
	round->range = range;
	if (vms->len && range.guest_from < range.guest_to && range.host_from < range.host_to)
		round->search = search_new(guest->sleeps, vms, range, pairing->owner.search_limit);
	else
		g_array_unref(vms);
}

static void tell_once(const struct pairing *pairing, enum pairing_news news)
{
	const struct round *round = &pairing->round;

	if (!round->seeker->told)
		pairing->owner.tell(pairing->owner.context, news, round->seeker->member,
				    round->host, NULL);
	round->seeker->told = true;
}

static void run_search(struct pairing *pairing, int64_t *work)
{
	struct round *round = &pairing->round;
	struct member *guest = round->seeker->member;
	struct search_match match;
	const enum search_result result = search_run(round->search, work, &match);

	if (result == SEARCH_UNFINISHED)
		return;
	if (result == SEARCH_FOUND && (round->link = link_get(guest, round->host, match.vm))) {
		round->is_known = match.vm->is_known;
		find_grounds(pairing, guest, round->host, match.vm->guest, &round->link->grounds);
		if (!alignment_begin_piece(&round->link->alignment, &match, round->range,
					   round->is_newest))
			round->link = NULL;
	} else if (result == SEARCH_AMBIGUOUS && !guest->hosts->len) {
		tell_once(pairing, PAIRING_AMBIGUOUS);
	} else if (round->grounds > GROUNDS_FIT && !guest->hosts->len &&
		   pairing->clock - round->seeker->since > UNFIT_NS) {
		tell_once(pairing, PAIRING_UNFIT);
	}
	g_clear_pointer(&round->search, search_free);
}

static void grow_piece(struct pairing *pairing, int64_t *work)
{
	struct round *round = &pairing->round;
	struct seeker *seeker = round->seeker;
	const struct link *link = round->link;
	struct search_range before;

	if (!alignment_grow(&round->link->alignment, work, &before))
		return;
	round->link = NULL;
	if (round->is_newest && !alignment_is_empty(&link->alignment)) {
		*seeker = (struct seeker){ seeker->member, seeker->seen_now,
					   .searched_at = seeker->searched_at };
		pairing->owner.tell(pairing->owner.context,
				    round->is_known ? PAIRING_RELINKED : PAIRING_LINKED,
				    link->guest, link->host, link);
	}
	round->is_newest = false;
	if (before.guest_to)
		begin_search(pairing, before, work);
}

static void continue_round(struct pairing *pairing, int64_t *work)
{
	struct round *round = &pairing->round;
	struct seeker *seeker = round->seeker;
	const int64_t before = *work;

	if (round->link) {
		grow_piece(pairing, work);
	} else if (round->search) {
		run_search(pairing, work);
	} else if ((round->host = next_host(pairing, seeker->member, round->host))) {
		round->is_newest = true;
		if (best_on(pairing, seeker->member, round->host, work) >= round->grounds)
			begin_search(
				pairing,
				vary_end(open_range(seeker->member, round->host), seeker->rounds),
				work);
	} else {
		end_round(round);
	}
	seeker->spent += before - *work;
}

static bool has_trouble(const struct pairing *pairing)
{
	for (guint i = 0; i < pairing->hosts->len; i++) {
		const struct member *host = pairing->hosts->pdata[i];

		for (const GList *each = host->sleeps->interrupts->vcpus->active.head; each;
		     each = each->next) {
			const struct vcpu *vcpu = each->data;

			if (vcpu->last_second_steal >= TROUBLE_NS &&
			    !links_are_confirmed(host, vcpu->guest))
				return true;
		}
	}
	return false;
}

static uint64_t stamp_of(const struct pairing *pairing, const struct seeker *seeker)
{
	return pairing->hosts_stamp + (uint64_t) seeker->seen_now;
}

static bool is_due(const struct pairing *pairing, const struct seeker *seeker, bool hurries)
{
	const struct model *model = member_model(seeker->member);
	const bool is_urgent = !seeker->since || (hurries && !member_is_hypervisor(seeker->member));
	const int64_t age = is_urgent ? 0 : pairing->clock - seeker->since;

	return pairing->clock - seeker->searched_at >=
		       CLAMP(age / 4, LEAST_PAUSE_NS, MOST_PAUSE_NS) &&
	       (seeker->stamp != stamp_of(pairing, seeker) || seeker->idle_rounds < IDLE_ROUNDS) &&
	       model->kinds & EVENT_BIT(EVENT_SWITCH) && model->used_events &&
	       model->cpu_count <= GUEST_CPU_LIMIT;
}

/* The one that has cost least goes first, so that those which never fit keep no other waiting. */
static struct seeker *choose_seeker(const struct pairing *pairing, bool hurries)
{
	struct seeker *chosen = NULL;

	for (guint i = 0; i < pairing->seekers->len; i++) {
		struct seeker *seeker = seeker_at(pairing, i);

		if ((chosen && seeker->spent >= chosen->spent) || !is_due(pairing, seeker, hurries))
			continue;
		if (next_host(pairing, seeker->member, NULL))
			chosen = seeker;
		else
			seeker->searched_at = pairing->clock;
	}
	return chosen;
}

/* A fleet of hypervisors must not spend its time on the chance that one is another's guest. */
static enum grounds least_grounds(const struct pairing *pairing, const struct seeker *seeker,
				  int64_t *work)
{
	enum grounds best = GROUNDS_FIT;

	for (guint i = 0; i < pairing->hosts->len; i++) {
		const enum grounds own =
			best_on(pairing, seeker->member, pairing->hosts->pdata[i], work);

		best = MAX(best, own);
	}
	if (member_is_hypervisor(seeker->member))
		return MAX(best, GROUNDS_UUID);
	return best == GROUNDS_UUID && seeker->rounds % WIDE_ROUND == WIDE_ROUND - 1 ? GROUNDS_FIT
										     : best;
}

static bool begin_round(struct pairing *pairing, bool hurries, int64_t *work)
{
	struct seeker *seeker = choose_seeker(pairing, hurries);

	if (!seeker)
		return false;

	const uint64_t stamp = stamp_of(pairing, seeker);

	*work -= pairing->seekers->len;
	seeker->idle_rounds = seeker->stamp == stamp ? seeker->idle_rounds + 1 : 0;
	seeker->stamp = stamp;
	seeker->searched_at = pairing->clock;
	seeker->since = seeker->since ? seeker->since : pairing->clock;
	seeker->rounds++;
	pairing->round.seeker = seeker;
	pairing->round.grounds = least_grounds(pairing, seeker, work);
	return true;
}

/* Moves the clock on, and lists the hypervisors. */
static void survey(struct pairing *pairing, int64_t elapsed)
{
	const guint host_count = pairing->hosts->len;

	g_ptr_array_set_size(pairing->hosts, 0);
	pairing->hosts_stamp = 0;
	for (guint i = 0; i < pairing->seekers->len; i++) {
		struct seeker *seeker = seeker_at(pairing, i);
		const int64_t now = member_model(seeker->member)->now;

		elapsed = MAX(elapsed, MIN(now - seeker->seen_now, LEAP_LIMIT_NS));
		seeker->seen_now = now;
		links_prune(seeker->member);
		if (!member_is_hypervisor(seeker->member))
			continue;
		g_ptr_array_add(pairing->hosts, seeker->member);
		pairing->hosts_stamp += (uint64_t) now;
	}
	pairing->clock += elapsed;
	if (pairing->hosts->len > host_count)
		pairing_renew(pairing);
}

bool pairing_search(struct pairing *pairing, int64_t elapsed, int64_t *work)
{
	const int64_t before = pairing->clock, allowed = *work;

	survey(pairing, elapsed);

	const bool hurries = pairing->seekers->len > 1 &&
			     before / LEAST_PAUSE_NS != pairing->clock / LEAST_PAUSE_NS &&
			     has_trouble(pairing);

	while (*work > 0 && pairing->hosts->len &&
	       (pairing->round.seeker || begin_round(pairing, hurries, work)))
		continue_round(pairing, work);
	return *work < allowed;
}

void pairing_settle(struct pairing *pairing, int64_t work)
{
	pairing_renew(pairing);
	while (pairing_search(pairing, MOST_PAUSE_NS, &work))
		continue;
}
