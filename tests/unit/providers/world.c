#include "tests/unit/providers/world.h"

#include <math.h>
#include <stdio.h>

#define HOG_TID 50
#define WAKING_NS 3000
#define SHORTEST_NS 10000

/* A vCPU's stretch on its CPU, and how it ends. */
struct world_move {
	int64_t from, to;
	bool preempted;
};

static const char *named_session(void *context, const struct member *host, const struct guest *vm)
{
	(void) host;
	return g_hash_table_lookup(((struct world *) context)->names, GINT_TO_POINTER(vm->pid));
}

static void tell(void *context, enum pairing_news news, const struct member *guest,
		 const struct member *host, const struct link *link)
{
	(void) guest, (void) host, (void) link;
	((struct world *) context)->news[news]++;
}

void world_open(struct world *world, uint32_t seed)
{
	*world = (struct world){
		g_rand_new_with_seed(seed),
		pairing_new(&(struct pairing_owner){ named_session, tell, world, 200000 }),
		g_ptr_array_new(),
		g_ptr_array_new(),
		g_hash_table_new(NULL, NULL),
		.now = WORLD_START,
	};
}

void world_close(struct world *world)
{
	for (guint i = 0; i < world->sessions->len; i++) {
		struct world_session *session = world->sessions->pdata[i];

		pairing_remove(world->pairing, &session->member);
		host_free(session->host);
		g_array_unref(session->events);
		g_free(session);
	}
	for (guint i = 0; i < world->lives->len; i++) {
		struct world_life *life = world->lives->pdata[i];

		for (int32_t cpu = 0; cpu < life->vcpu_count; cpu++)
			g_array_unref(life->moves[cpu]);
		g_array_unref(life->switches);
		g_array_unref(life->waits);
		g_free(life);
	}
	pairing_free(world->pairing);
	g_ptr_array_unref(world->sessions);
	g_ptr_array_unref(world->lives);
	g_hash_table_unref(world->names);
	g_rand_free(world->random);
}

static int64_t halfway(const struct world_life *life)
{
	return life->from + (life->to - life->from) / 2;
}

int64_t world_offset(const struct world_life *life, int64_t time)
{
	const struct world_clock *clock = &life->clock;
	const int64_t late = MAX(0, time - halfway(life)), early = time - life->from - late;

	return -clock->ahead -
	       (clock->step < 0 ? MAX(clock->step, -late)
		: late		? clock->step
				: 0) -
	       (int64_t) ((clock->ppm[0] * (double) early + clock->ppm[1] * (double) late) / 1e6);
}

static int64_t draw(GRand *random, double mean, double regularity)
{
	return SHORTEST_NS +
	       (int64_t) (mean * (regularity - (1 - regularity) * log(1 - g_rand_double(random))));
}

static struct comm comm_of(int32_t tid)
{
	struct comm comm = { 0 };

	snprintf(comm.text, sizeof(comm.text), "t%d", tid);
	return comm;
}

static struct event switch_event(int64_t time, int32_t cpu, int32_t prev, int32_t next,
				 enum switch_reason reason)
{
	return (struct event){ time, cpu, EVENT_SWITCH,
			       .sched_switch = { comm_of(prev), comm_of(next), prev, next,
						 ID_UNKNOWN, reason } };
}

/* Returns the thread that has the CPU at the end of the move. */
static int32_t run_guest(struct world_life *life, GRand *random, const struct world_style *style,
			 int32_t cpu, int32_t tid, const struct world_move *move)
{
	for (int64_t time = move->from + draw(random, style->guest_gap, 0) - SHORTEST_NS / 2;
	     time < move->to; time += draw(random, style->guest_gap, 0)) {
		const int32_t number =
			(tid + g_rand_int_range(random, 1, WORLD_THREADS)) % WORLD_THREADS;
		const int32_t next = number ? (cpu + 1) * WORLD_THREADS + number : 0;
		const struct event event = switch_event(time - world_offset(life, time), cpu,
							MAX(tid, 0), next, SWITCH_RUNNABLE);

		g_array_append_val(life->switches, event);
		tid = next;
	}
	return tid;
}

static void run_vcpu(struct world_life *life, GRand *random, const struct world_style *style,
		     int32_t cpu)
{
	const int64_t pause = halfway(life), resume = pause + MAX(0, -life->clock.step);
	int32_t tid = 0;

	for (int64_t time = life->from + draw(random, style->off, 0); time < life->to;) {
		struct world_move move = { time, time + draw(random, style->run, style->regularity),
					   g_rand_double(random) < style->preempted };

		time = move.to + draw(random, style->off, style->regularity);
		if (resume > pause && move.from < pause && time >= pause) {
			move = (struct world_move){ move.from, MIN(move.to, pause), false };
			time = resume + SHORTEST_NS;
		}
		move.to = MIN(move.to, life->to);
		move.preempted &= time < life->to;
		g_array_append_val(life->moves[cpu], move);
		tid = run_guest(life, random, style, cpu, tid, &move);
		if (move.preempted)
			g_array_append_vals(life->waits,
					    &(struct world_wait){ move.to, time, cpu, tid }, 1);
	}
}

struct world_life *world_add_life(struct world *world, uint32_t seed, int32_t vcpu_count,
				  const struct world_style *style, struct world_clock clock,
				  int64_t from, int64_t to)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct world_life *life = g_new(struct world_life, 1);

	*life = (struct world_life){ WORLD_START + from,
				     WORLD_START + to,
				     vcpu_count,
				     clock,
				     .switches = g_array_new(FALSE, FALSE, sizeof(struct event)),
				     g_array_new(FALSE, FALSE, sizeof(struct world_wait)) };
	for (int32_t cpu = 0; cpu < vcpu_count; cpu++) {
		life->moves[cpu] = g_array_new(FALSE, FALSE, sizeof(struct world_move));
		run_vcpu(life, random, style, cpu);
	}
	g_ptr_array_add(world->lives, life);
	return life;
}

struct world_session *world_add_host(struct world *world, const char *name)
{
	const struct history_limits limits = { 60 * NS_PER_S, 64 << 20, .floor = NS_PER_S };
	struct world_session *session = g_new0(struct world_session, 1);

	g_strlcpy(session->name, name, sizeof(session->name));
	session->host = host_new(&limits, NULL, NULL);
	session->host->model.kinds =
		EVENT_BIT(EVENT_SWITCH) | EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_MIGRATE);
	session->member = (struct member){ &session->host->sleeps, session->name, "session",
					   .view = session };
	session->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	pairing_add(world->pairing, &session->member);
	g_ptr_array_add(world->sessions, session);
	return session;
}

static gint compare_events(gconstpointer a, gconstpointer b)
{
	const struct event *left = a, *right = b;

	return (left->time > right->time) - (left->time < right->time);
}

static void add_host_switch(GArray *events, int64_t time, int32_t cpu, const struct event *vcpu,
			    int32_t prev, int32_t next, enum switch_reason reason)
{
	struct event event = switch_event(time, cpu, prev, next, reason);

	*(prev == vcpu->task.tid ? &event.sched_switch.prev_comm : &event.sched_switch.next_comm) =
		vcpu->task.comm;
	g_array_append_val(events, event);
}

static void place_vcpu(struct world_session *host, const GArray *moves, int32_t pid, int32_t index,
		       int64_t from, int64_t to)
{
	const int32_t cpu = host->cpu_count++, tid = pid + 1 + index;
	struct event vcpu = { from, cpu, EVENT_THREAD_DUMP,
			      .task = { .tid = tid, pid, ID_UNKNOWN } };
	int32_t other = 0;

	snprintf(vcpu.task.comm.text, sizeof(vcpu.task.comm.text), "CPU %d/KVM", index & 7);
	g_array_append_val(host->events, vcpu);
	for (guint i = 0; i < moves->len; i++) {
		const struct world_move *move = &g_array_index(moves, struct world_move, i);
		const struct event wakeup = { move->from - WAKING_NS, cpu, EVENT_WAKEUP,
					      .task = { vcpu.task.comm, tid, ID_UNKNOWN, cpu } };
		const bool is_last = i + 1 == moves->len || move[1].from > to;

		if (move->from - WAKING_NS <= from || move->from > to)
			continue;
		if (!other)
			g_array_append_val(host->events, wakeup);
		add_host_switch(host->events, move->from, cpu, &vcpu, other, tid, SWITCH_RUNNABLE);
		other = move->preempted && !is_last ? HOG_TID + cpu : 0;
		add_host_switch(host->events, move->to, cpu, &vcpu, tid, other,
				other ? SWITCH_RUNNABLE : SWITCH_BLOCKED);
	}
}

void world_place(struct world_session *host, const struct world_life *life, int32_t pid,
		 int64_t from, int64_t to)
{
	for (int32_t index = 0; index < life->vcpu_count; index++)
		place_vcpu(host, life->moves[index], pid, index, WORLD_START + from,
			   WORLD_START + to);
	g_array_sort(host->events, compare_events);
}

struct world_session *world_add_guest(struct world *world, const char *name,
				      const struct world_life *life)
{
	struct world_session *session = world_add_host(world, name);

	session->life = life;
	g_array_append_vals(session->events, life->switches->data, life->switches->len);
	g_array_sort(session->events, compare_events);
	return session;
}

static void feed(struct world_session *session, int64_t now)
{
	const struct world_life *life = session->life;
	const int64_t true_time = life ? MIN(now - session->delay, life->to) : now - session->delay;
	const struct event beacon = {
		.time = true_time - (life ? world_offset(life, true_time) : 0), .kind = EVENT_TIME
	};
	const struct event *events = (const struct event *) session->events->data;
	const guint first = session->fed;

	while (session->fed < session->events->len && events[session->fed].time <= beacon.time)
		session->fed++;
	if (!session->fed)
		return;
	host_apply(session->host,
		   &(struct event_batch){ events + first, session->fed - first, "", 0 });
	host_apply(session->host, &(struct event_batch){ &beacon, 1, "", 0 });
	pairing_follow(&session->member);
}

void world_tick(struct world *world)
{
	world->now += TICK_NS;
	for (guint i = 0; i < world->sessions->len; i++)
		feed(world->sessions->pdata[i], world->now);
	pairing_search(world->pairing, TICK_NS, &(int64_t){ 25000 });
}

void world_run(struct world *world, int64_t until)
{
	while (world->now < WORLD_START + until)
		world_tick(world);
}

const struct link *world_link(const struct world_session *host, int32_t pid, int64_t from,
			      int64_t to)
{
	const struct guest *vm = guests_find(&host->host->model.guests, pid);
	guint cursor = 0;
	const struct link *link =
		links_next_of_vm(&host->member, vm, WORLD_START + from, WORLD_START + to, &cursor);

	assert_null(
		links_next_of_vm(&host->member, vm, WORLD_START + from, WORLD_START + to, &cursor));
	return link;
}
