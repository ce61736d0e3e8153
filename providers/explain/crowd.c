#include "providers/explain/crowd.h"

#include "providers/explain/stretches.h"
#include "providers/majority.h"
#include "providers/scatter.h"

/* Of more holders than can be picked, only the longest can end up among a blame's first. */
#define LEADER_COUNT 6
#define SAMPLE_COUNT 10
_Static_assert(2 * (LEADER_COUNT + CROWD_CLASS_COUNT) + SAMPLE_COUNT <= CROWD_PICK_LIMIT,
	       "kin, strangers and samples fit");

struct holder {
	struct tenure who;
	struct crowd_role role;
	struct group *group;
	struct stretches tenures;
	int64_t ns, billed;
	int64_t lead;		 /* in a team: the ns of `who`, less those of the others */
	struct holder *teammate; /* the next of its team, in another class */
	struct holder *next_stranger, *next_kin; /* that counts as such, by falling `ns` */
};

/* The tenures of some holders, by class. */
struct group {
	struct stretches as_stranger[CROWD_CLASS_COUNT], as_kin[CROWD_CLASS_COUNT];
	struct holder *leader;
};

struct crowd {
	int64_t length;
	bool has_teams;
	struct stretches tenures;
	struct group all; /* it has no kin */
	GPtrArray *holders;
	GHashTable *by_thread, *by_team, *groups;
	struct holder *idle, *unknown;
	bool billed;
};

static void holder_free(gpointer holder)
{
	stretches_release(&((struct holder *) holder)->tenures);
	g_free(holder);
}

static void group_release(struct group *group)
{
	for (int class = 0; class < CROWD_CLASS_COUNT; class ++) {
		stretches_release(&group->as_stranger[class]);
		stretches_release(&group->as_kin[class]);
	}
}

static void group_free(gpointer group)
{
	group_release(group);
	g_free(group);
}

void crowd_free(struct crowd *crowd)
{
	if (!crowd)
		return;
	stretches_release(&crowd->tenures);
	group_release(&crowd->all);
	g_ptr_array_unref(crowd->holders);
	g_hash_table_unref(crowd->by_thread);
	g_hash_table_unref(crowd->by_team);
	g_hash_table_unref(crowd->groups);
	g_free(crowd);
}

static struct group *find_group(const struct crowd *crowd, const void *key)
{
	return key ? g_hash_table_lookup(crowd->groups, key) : NULL;
}

static struct holder *add_holder(struct crowd *crowd, struct tenure who, struct crowd_role role)
{
	struct holder *holder = g_new(struct holder, 1);

	*holder = (struct holder){ who, .role = role };
	holder->group = find_group(crowd, holder->role.group);
	if (holder->role.group && !holder->group)
		g_hash_table_insert(crowd->groups, (gpointer) holder->role.group,
				    holder->group = g_new0(struct group, 1));
	g_ptr_array_add(crowd->holders, holder);
	return holder;
}

static struct holder *join_team(struct crowd *crowd, const void *team, struct tenure who,
				struct crowd_role role)
{
	struct holder *first = g_hash_table_lookup(crowd->by_team, team), *holder = first;

	while (holder && holder->role.as_stranger != role.as_stranger)
		holder = holder->teammate;
	if (holder)
		return holder;
	holder = add_holder(crowd, who, role);
	holder->teammate = first;
	g_hash_table_insert(crowd->by_team, (gpointer) team, holder);
	return holder;
}

static struct holder *get_holder(struct crowd *crowd, const struct crowd_lens *lens,
				 struct tenure who, int64_t time)
{
	if (!who.known || !who.thread) {
		struct holder **place = who.known ? &crowd->idle : &crowd->unknown;

		who = (struct tenure){ .known = who.known };
		if (!*place)
			*place = add_holder(crowd, who, lens->role_of(lens, who, time));
		return *place;
	}

	struct holder *holder = g_hash_table_lookup(crowd->by_thread, who.thread);

	if (holder)
		return holder;

	const struct crowd_role role = lens->role_of(lens, who, time);
	const void *team = lens->team_of ? lens->team_of(who.thread) : NULL;

	holder = team ? join_team(crowd, team, who, role) : add_holder(crowd, who, role);
	g_hash_table_insert(crowd->by_thread, (gpointer) who.thread, holder);
	return holder;
}

static void add_tenure(struct crowd *crowd, struct holder *holder, int64_t from, int64_t to)
{
	const struct crowd_role role = holder->role;

	holder->ns += to - from;
	stretches_add(&crowd->tenures, from, to, holder);
	stretches_add(&holder->tenures, from, to, holder);
	if (role.as_stranger != CROWD_UNCOUNTED)
		stretches_add(&crowd->all.as_stranger[role.as_stranger], from, to, holder);
	if (holder->group && role.as_stranger != CROWD_UNCOUNTED)
		stretches_add(&holder->group->as_stranger[role.as_stranger], from, to, holder);
	if (holder->group && role.as_kin != CROWD_UNCOUNTED)
		stretches_add(&holder->group->as_kin[role.as_kin], from, to, holder);
}

static gint longest_first(gconstpointer a, gconstpointer b)
{
	const struct holder *x = *(void *const *) a, *y = *(void *const *) b;

	return (x->ns < y->ns) - (x->ns > y->ns);
}

static void rank_holders(struct crowd *crowd)
{
	g_ptr_array_sort(crowd->holders, longest_first);
	for (guint i = crowd->holders->len; i-- > 0;) {
		struct holder *holder = crowd->holders->pdata[i];

		if (holder->role.as_stranger != CROWD_UNCOUNTED) {
			holder->next_stranger = crowd->all.leader;
			crowd->all.leader = holder;
		}
		if (holder->group && holder->role.as_kin != CROWD_UNCOUNTED) {
			holder->next_kin = holder->group->leader;
			holder->group->leader = holder;
		}
	}
}

struct crowd *crowd_new(const struct model *model, const struct cpu *cpu,
			const struct crowd_lens *lens, int64_t from, int64_t to)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);
	struct crowd *crowd = g_new(struct crowd, 1);

	*crowd = (struct crowd){
		.length = to - from,
		.has_teams = lens->team_of,
		.holders = g_ptr_array_new_with_free_func(holder_free),
		.by_thread = g_hash_table_new(NULL, NULL),
		.by_team = g_hash_table_new(NULL, NULL),
		.groups = g_hash_table_new_full(NULL, NULL, NULL, group_free),
	};
	for (struct span span; series_next(&cursor, &span); from = span.to) {
		/* Before the CPU's first. */
		if (from < span.from)
			add_tenure(crowd, get_holder(crowd, lens, (struct tenure){ 0 }, from), from,
				   span.from);
		if (span.from == span.to)
			continue;

		const struct tenure who = tenure_of(model, &span);
		struct holder *holder = get_holder(crowd, lens, who, span.from);

		add_tenure(crowd, holder, span.from, span.to);
		/* A thread that has most of a team's time ends up standing for it. */
		if (holder->who.thread &&
		    majority_overturns(&holder->lead, who.thread == holder->who.thread,
				       span.to - span.from))
			holder->who.thread = who.thread;
	}
	rank_holders(crowd);
	return crowd;
}

bool crowd_saves_work(const struct crowd *crowd, const struct stay *stay)
{
	const struct stretch *first = stretches_before(&crowd->tenures, stay->from + 1);
	const struct stretch *last = stretches_before(&crowd->tenures, stay->to);

	return first && last && last - first >= CROWD_SHORT_WALK;
}

static bool is_kin(const struct holder *holder, const struct stay *stay)
{
	return stay->group && holder->role.group == stay->group;
}

static int class_of(const struct holder *holder, const struct stay *stay)
{
	return is_kin(holder, stay) ? holder->role.as_kin : holder->role.as_stranger;
}

/* The holder whose time is left out of the stay, or NULL. */
static struct holder *own_of(const struct crowd *crowd, const struct stay *stay)
{
	return crowd->has_teams ? NULL : g_hash_table_lookup(crowd->by_thread, stay->thread);
}

int64_t crowd_split(const struct crowd *crowd, const struct stay *stay,
		    int64_t ns[CROWD_CLASS_COUNT])
{
	const struct group *group = find_group(crowd, stay->group);
	const struct holder *own = own_of(crowd, stay);
	int64_t total = 0;

	for (int class = 0; class < CROWD_CLASS_COUNT; class ++) {
		int64_t part = stretches_sum(&crowd->all.as_stranger[class], stay->from, stay->to);

		if (group)
			part += stretches_sum(&group->as_kin[class], stay->from, stay->to) -
				stretches_sum(&group->as_stranger[class], stay->from, stay->to);
		if (own && class_of(own, stay) == class)
			part -= stretches_sum(&own->tenures, stay->from, stay->to);
		ns[class] += part;
		total += part;
	}
	return total;
}

struct picking {
	const struct stay *stay;
	const struct holder *own;
	struct crowd_share *shares;
	size_t count;
};

static void pick(struct picking *picking, const struct holder *holder)
{
	const struct stay *stay = picking->stay;
	const struct stretch *last = stretches_before(&holder->tenures, stay->to);

	if (!last || last->to <= stay->from || !holder->who.known || holder == picking->own ||
	    class_of(holder, stay) == CROWD_UNCOUNTED)
		return;

	/* The thread that stands for a team may have been born since. */
	const struct thread *thread = holder->who.thread;
	const int64_t seen = MAX(MIN(last->to, stay->to), thread ? thread->born : 0);

	picking->shares[picking->count++] =
		(struct crowd_share){ thread, class_of(holder, stay),
				      stretches_sum(&holder->tenures, stay->from, stay->to), seen };
}

static void pick_once(struct picking *picking, const struct holder *holder)
{
	for (size_t i = 0; i < picking->count; i++)
		if (picking->shares[i].thread == holder->who.thread)
			return;
	pick(picking, holder);
}

static void pick_leaders(struct picking *picking, const struct group *group, bool kin)
{
	const struct holder *holder = group->leader;

	for (int rank = 0; holder && rank < LEADER_COUNT; rank++) {
		pick_once(picking, holder);
		holder = kin ? holder->next_kin : holder->next_stranger;
	}
	/* The leaders may all have had their time outside the stay. */
	for (int class = 0; class < CROWD_CLASS_COUNT; class ++) {
		const struct stretch *last = stretches_before(
			&(kin ? group->as_kin : group->as_stranger)[class], picking->stay->to);

		if (last)
			pick_once(picking, last->owner);
	}
}

/* Who had much of a short stay need be no leader. */
static void pick_samples(struct picking *picking, const struct crowd *crowd)
{
	const struct stay *stay = picking->stay;

	for (uint32_t i = 1; i <= SAMPLE_COUNT; i++) {
		const struct stretch *tenure = stretches_before(
			&crowd->tenures, stay->to - scatter(stay->to - stay->from, i));

		if (tenure)
			pick_once(picking, tenure->owner);
	}
}

size_t crowd_pick(const struct crowd *crowd, const struct stay *stay,
		  struct crowd_share shares[CROWD_PICK_LIMIT])
{
	struct picking picking = { stay, own_of(crowd, stay), shares, 0 };

	if (crowd->holders->len <= CROWD_PICK_LIMIT) {
		for (guint i = 0; i < crowd->holders->len; i++)
			pick(&picking, crowd->holders->pdata[i]);
		return picking.count;
	}

	const struct group *group = find_group(crowd, stay->group);

	pick_leaders(&picking, &crowd->all, false);
	if (group)
		pick_leaders(&picking, group, true);
	if (2 * (stay->to - stay->from) < crowd->length)
		pick_samples(&picking, crowd);
	return picking.count;
}

void crowd_bill(struct crowd *crowd, const struct stay *stay)
{
	const struct group *group = find_group(crowd, stay->group);
	struct holder *own = own_of(crowd, stay);

	crowd->billed = true;
	for (int class = 0; class < CROWD_CLASS_COUNT; class ++) {
		stretches_cover(&crowd->all.as_stranger[class], stay->from, stay->to, 1);
		if (group)
			stretches_cover(&group->as_stranger[class], stay->from, stay->to, -1);
	}
	if (own && !is_kin(own, stay) && own->role.as_stranger != CROWD_UNCOUNTED)
		own->billed -= stretches_sum(&own->tenures, stay->from, stay->to);
}

static void add_to_bill(void *holder, int64_t ns)
{
	((struct holder *) holder)->billed += ns;
}

static void settle_group(gpointer key, gpointer group, gpointer unused)
{
	(void) key, (void) unused;
	for (int class = 0; class < CROWD_CLASS_COUNT; class ++)
		stretches_settle(&((struct group *) group)->as_stranger[class], add_to_bill);
}

void crowd_collect(struct crowd *crowd, void (*pay)(void *context, const struct crowd_share *share),
		   void *context)
{
	if (!crowd->billed)
		return;
	settle_group(NULL, &crowd->all, NULL);
	g_hash_table_foreach(crowd->groups, settle_group, NULL);
	for (const struct holder *each = crowd->all.leader; each; each = each->next_stranger)
		if (each->billed)
			pay(context,
			    &(struct crowd_share){ each->who.thread, each->role.as_stranger,
						   each->billed, 0 });
}
