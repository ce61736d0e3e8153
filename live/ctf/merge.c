#include "live/ctf/merge.h"

#include "providers/seldom.h"

/*
 * A key is a time above a lane's index, so that a match is one comparison with no branch. Times
 * beyond two seconds saturate. When one of them wins the tree is rebuilt and the batch ends, so
 * that a trace whose time races cannot hold the loop for the ticks of hundreds of silences.
 */
#define INDEX_BITS 14
#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define FAR_TIME (UINT64_C(1) << 31)
#define NO_KEY UINT64_MAX
_Static_assert(LANE_LIMIT == 1 << INDEX_BITS, "every lane has an index");

/* A tree has at least this many levels. Lanes that would not need them are kept in a list. */
#define LEAST_DEPTH 4
#define FEW_LANES (1 << (LEAST_DEPTH - 1))

/* What ends a batch early. A refill decodes one window at most. */
#define REFILL_LIMIT 48
#define BATCH_TEXT_LIMIT 65536

void merge_clear(struct merge *merge)
{
	g_free(merge->lanes);
	g_free(merge->tree);
	g_free(merge->successors);
	if (merge->text)
		g_string_free(merge->text, TRUE);
}

static uint64_t key_of(int64_t time, int64_t epoch, size_t index)
{
	uint64_t elapsed = (uint64_t) time - (uint64_t) epoch;

	if (SELDOM(elapsed > FAR_TIME))
		elapsed = time > epoch ? FAR_TIME : 0;
	return elapsed << INDEX_BITS | index;
}

/* Returns the key of a lane's head, and notes the next. */
static uint64_t load_lane(struct merge *merge, size_t index)
{
	if (index >= merge->lane_count || merge->lanes[index]->finished)
		return NO_KEY;

	const struct event *head = merge->lanes[index]->head;

	merge->successors[index] = key_of(head[1].time, merge->epoch, index);
	return key_of(head->time, merge->epoch, index);
}

/* Plays every match below `node`, and returns the winner. */
static uint64_t play(struct merge *merge, size_t node)
{
	if (node >= merge->leaves)
		return load_lane(merge, node - merge->leaves);

	const uint64_t left = play(merge, 2 * node), right = play(merge, 2 * node + 1);

	merge->tree[node] = MAX(left, right);
	return MIN(left, right);
}

/* Plays the matches on the way up from the last winner's leaf, which now has `key`. */
static inline uint64_t replay(uint64_t *tree, size_t leaf, uint64_t key)
{
	size_t node = leaf / 2;

	/* Unrolled, this takes a sixth less time. */
#pragma GCC unroll 14
	for (int level = 0; level < INDEX_BITS; level++, node /= 2) {
		if (level >= LEAST_DEPTH && !node)
			break;

		const uint64_t rival = tree[node];
		const uint64_t both = key + rival;

		key = MIN(key, rival);
		tree[node] = both - key;
	}
	return key;
}

/* With few lanes: puts the last winner, which now has `key`, in its place among the others. */
static inline void sink(uint64_t *sorted, uint64_t key)
{
	for (; sorted[1] < key; sorted++)
		sorted[0] = sorted[1];
	sorted[0] = key;
}

static bool has_few_lanes(const struct merge *merge)
{
	return merge->leaves <= FEW_LANES;
}

static void rebuild(struct merge *merge)
{
	merge->epoch = TIME_LIMIT;
	for (size_t i = 0; i < merge->lane_count; i++)
		if (!merge->lanes[i]->finished)
			merge->epoch = MIN(merge->epoch, merge->lanes[i]->head->time);
	if (!has_few_lanes(merge)) {
		merge->tree[0] = play(merge, 1);
		return;
	}
	merge->tree[merge->leaves] = NO_KEY;
	for (size_t i = merge->leaves; i-- > 0;)
		sink(merge->tree + i, load_lane(merge, i));
}

void merge_set_lanes(struct merge *merge, struct lane *const *lanes, size_t count)
{
	g_assert(count <= LANE_LIMIT);
	for (merge->leaves = 1; merge->leaves < count;)
		merge->leaves *= 2;
	g_free(merge->lanes);
	merge->lanes = g_memdup2(lanes, count * sizeof(*lanes));
	merge->lane_count = count;
	merge->tree = g_renew(uint64_t, merge->tree, merge->leaves + 1);
	merge->successors = g_renew(uint64_t, merge->successors, count);
	if (!merge->text)
		merge->text = g_string_new(NULL);
	merge->leading = 0;
	for (size_t i = 0; i < count; i++)
		merge->leading += !lanes[i]->finished && !lanes[i]->aside;
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
		if (event_traits[kind].domain != DOMAIN_NONE &&
		    event_traits[kind].domain != DOMAIN_HOST && !event_traits[kind].text_offset)
			merge->plain |= EVENT_BIT(kind);
	rebuild(merge);
}

static inline bool is_among(const struct event *event, event_set kinds)
{
	return kinds >> event->kind & 1;
}

static void end_copying(struct merge *merge, const struct event *out, int64_t time)
{
	const size_t count = (size_t) (out - merge->events);

	merge->time = time;
	merge->trace_events += count - merge->count;
	merge->count = count;
}

/*
 * The two hot loops stop when the batch is full or the winner needs more than a copy. With few
 * lanes, the winner mostly has several events in a row.
 */
static G_NO_INLINE void merge_few_lanes(struct merge *merge)
{
	struct lane *const *lanes = merge->lanes;
	uint64_t *sorted = merge->tree;
	const int64_t epoch = merge->epoch;
	const event_set plain = merge->plain;
	struct event *out = merge->events + merge->count;
	const struct event *full = merge->events + BATCH_SIZE;
	int64_t time = merge->time;

	while (out < full && sorted[0] < FAR_TIME << INDEX_BITS) {
		const size_t index = sorted[0] & INDEX_MASK;
		const int64_t rival = epoch + (int64_t) (sorted[1] >> INDEX_BITS);
		struct lane *lane = lanes[index];
		const struct event *event = lane->head;

		if (!is_among(event, plain))
			break;
		do {
			time = MAX(time, event->time);
			*out = *event++;
			out++->time = time;
		} while (event->time < rival && is_among(event, plain) && out < full);
		lane->head = event;
		sink(sorted, key_of(event->time, epoch, index));
	}
	end_copying(merge, out, time);
}

static G_NO_INLINE void merge_many_lanes(struct merge *merge)
{
	struct lane *const *lanes = merge->lanes;
	uint64_t *tree = merge->tree, *successors = merge->successors;
	const size_t leaves = merge->leaves;
	const int64_t epoch = merge->epoch;
	const event_set plain = merge->plain;
	struct event *out = merge->events + merge->count;
	const struct event *full = merge->events + BATCH_SIZE;
	uint64_t key = tree[0];
	int64_t time = merge->time;

	while (out < full && key < FAR_TIME << INDEX_BITS) {
		const size_t index = key & INDEX_MASK;
		const struct event *event = lanes[index]->head;

		/* One that is late needs its time moved. */
		if (SELDOM(!is_among(event, plain)) || SELDOM(event->time < time))
			break;
		__builtin_prefetch(event + 3);
		/* Finding the next winner waits for no event to be loaded. */
		key = replay(tree, leaves + index, successors[index]);
		successors[index] = key_of(event[2].time, epoch, index);
		time = event->time;
		*out++ = *event;
		lanes[index]->head = event + 1;
	}
	tree[0] = key;
	end_copying(merge, out, time);
}

static void move_text(struct merge *merge, const struct lane *lane, struct event_text *span)
{
	if (!span->length)
		return;

	const char *text = lane->run.text->str + span->offset;

	span->offset = (uint32_t) merge->text->len;
	g_string_append_c(g_string_append_len(merge->text, text, span->length), '\0');
}

static void merge_other_event(struct merge *merge, struct lane *lane)
{
	const struct event_traits *traits = &event_traits[lane->head->kind];
	struct event *event = &merge->events[merge->count++];

	*event = *lane->head++;
	event->time = merge->time;
	merge->trace_events += event_is_counted(event);
	if (event->kind == EVENT_LOSS)
		event->loss.until = MAX(event->loss.until, event->time);
	else if (traits->text_offset)
		move_text(merge, lane,
			  (struct event_text *) ((char *) event + traits->text_offset));
}

/* False if the lane has nothing new, not even a later promise. */
static bool refill(struct merge *merge, struct lane *lane)
{
	const int64_t promise = lane->head->time;

	merge->trace_events += lane->run.unused;

	const enum lane_state state = lane->refill(lane);

	lane->finished = state == LANE_FINISHED;
	merge->leading -= lane->finished && !lane->aside;
	return state != LANE_STARVED || lane->head->time != promise;
}

enum merge_status merge_run(struct merge *merge)
{
	g_string_truncate(merge->text, 0);
	for (unsigned refills = 0; refills < REFILL_LIMIT && merge->text->len < BATCH_TEXT_LIMIT;) {
		if (has_few_lanes(merge))
			merge_few_lanes(merge);
		else
			merge_many_lanes(merge);
		if (!merge->leading)
			return MERGE_FINISHED;
		if (merge->count == BATCH_SIZE)
			break;
		if (merge->tree[0] >> INDEX_BITS == FAR_TIME) {
			rebuild(merge);
			break;
		}

		const size_t index = merge->tree[0] & INDEX_MASK;
		struct lane *lane = merge->lanes[index];
		const bool too_early = lane->aside && !merge->time;

		if (!too_early)
			merge->time = MAX(merge->time, lane->head->time);
		if (lane->head->kind != EVENT_TIME && too_early) {
			lane->head++;
		} else if (lane->head->kind != EVENT_TIME) {
			merge_other_event(merge, lane);
		} else if (refill(merge, lane)) {
			refills++;
		} else {
			merge->blocker = lane;
			return MERGE_STARVED;
		}

		const uint64_t key = load_lane(merge, index);

		if (has_few_lanes(merge))
			sink(merge->tree, key);
		else
			merge->tree[0] = replay(merge->tree, merge->leaves + index, key);
	}
	return MERGE_MORE;
}

bool merge_take(struct merge *merge, struct event_batch *batch)
{
	size_t count = merge->count;

	if (!count && !merge->trace_events && merge->time == merge->delivered_time)
		return false;
	if (!count || merge->events[count - 1].time < merge->time) {
		struct event *last = memset(&merge->events[count++], 0, sizeof(*last));

		last->time = merge->time;
		last->cpu = ID_UNKNOWN;
	}
	*batch =
		(struct event_batch){ merge->events, count, merge->text->str, merge->trace_events };
	merge->count = 0;
	merge->trace_events = 0;
	merge->delivered_time = merge->time;
	return true;
}
