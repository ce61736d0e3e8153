#include "live/ctf/merge.h"

/* What ends a batch early. A refill decodes one window at most. */
#define REFILL_LIMIT 48
#define BATCH_TEXT_LIMIT 65536

void merge_clear(struct merge *merge)
{
	g_free(merge->lanes);
	ranking_clear(&merge->ranking);
	g_aligned_free(merge->events);
	g_free(merge->successors);
	if (merge->text)
		g_string_free(merge->text, TRUE);
}

/* Returns the key of a lane's head, and notes the next. */
static uint64_t load_lane(void *context, size_t index)
{
	struct merge *merge = context;
	const struct key_form form = merge->ranking.form;

	if (index >= merge->lane_count || merge->lanes[index]->finished)
		return NO_KEY;

	const struct event *head = merge->lanes[index]->head;

	merge->successors[index] = key_of(form, head[1].time, merge->epoch, index);
	return key_of(form, head->time, merge->epoch, index);
}

static void rebuild(struct merge *merge)
{
	merge->epoch = TIME_LIMIT;
	for (size_t i = 0; i < merge->lane_count; i++)
		if (!merge->lanes[i]->finished)
			merge->epoch = MIN(merge->epoch, merge->lanes[i]->head->time);
	ranking_fill(&merge->ranking, load_lane, merge);
}

void merge_set_lanes(struct merge *merge, struct lane *const *lanes, size_t count)
{
	ranking_resize(&merge->ranking, ranking_kind_for(count), count);
	g_free(merge->lanes);
	merge->lanes = g_memdup2(lanes, count * sizeof(*lanes));
	merge->lane_count = count;
	merge->successors = g_renew(uint64_t, merge->successors, count);
	if (!merge->events) {
		merge->events =
			g_aligned_alloc(BATCH_SIZE + 1, sizeof(struct event), sizeof(struct event));
		merge->text = g_string_new(NULL);
	}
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

/* What a hot loop goes by: local copies, which stores to events cannot change. */
struct copying {
	struct lane *const *lanes;
	uint64_t *successors;
	int64_t epoch, time;
	event_set plain;
	struct event *out;
	const struct event *full;
};

static inline struct copying begin_copying(const struct merge *merge)
{
	return (struct copying){ merge->lanes,
				 merge->successors,
				 merge->epoch,
				 merge->time,
				 merge->plain,
				 merge->events + merge->count,
				 merge->events + BATCH_SIZE };
}

static inline void end_copying(struct merge *merge, const struct copying *copying)
{
	const size_t count = (size_t) (copying->out - merge->events);

	merge->time = copying->time;
	merge->trace_events += count - merge->count;
	merge->count = count;
}

/*
 * Copies the winner's head, and sets `key` to that of the next. False if the batch is full, or the
 * head needs more than a copy, as one that is late does.
 */
static inline bool copy_head(struct copying *copying, struct key_form form, uint64_t *key)
{
	if (copying->out >= copying->full || key_is_far(form, *key))
		return false;

	const size_t index = key_index(form, *key);
	struct lane *lane = copying->lanes[index];
	const struct event *event = lane->head;

	if (SELDOM(!is_among(event, copying->plain)) || SELDOM(event->time < copying->time))
		return false;
	__builtin_prefetch(event + 3);
	/* Finding the next winner waits for no event to be loaded. */
	*key = copying->successors[index];
	copying->successors[index] = key_of(form, event[2].time, copying->epoch, index);
	copying->time = event->time;
	*copying->out++ = *event;
	lane->head = event + 1;
	return true;
}

/* With few lanes, the winner mostly has several events in a row. */
static G_NO_INLINE void copy_by_list(struct merge *merge)
{
	struct copying copying = begin_copying(merge);
	uint64_t *sorted = merge->ranking.keys;

	while (copying.out < copying.full && !key_is_far(WIDE_KEYS, sorted[0])) {
		const size_t index = key_index(WIDE_KEYS, sorted[0]);
		const int64_t rival = copying.epoch + (int64_t) (sorted[1] >> WIDE_INDEX_BITS);
		struct lane *lane = copying.lanes[index];
		const struct event *event = lane->head;

		if (!is_among(event, copying.plain))
			break;
		do {
			copying.time = MAX(copying.time, event->time);
			*copying.out = *event++;
			copying.out++->time = copying.time;
		} while (event->time < rival && is_among(event, copying.plain) &&
			 copying.out < copying.full);
		lane->head = event;
		list_replace(sorted, key_of(WIDE_KEYS, event->time, copying.epoch, index));
	}
	end_copying(merge, &copying);
}

static G_NO_INLINE void copy_by_tree(struct merge *merge)
{
	struct copying copying = begin_copying(merge);
	uint64_t *tree = merge->ranking.keys;
	const size_t leaves = merge->ranking.places;
	uint64_t winner = tree[0];

	for (uint64_t key = winner; copy_head(&copying, WIDE_KEYS, &key); key = winner)
		winner = tree_replace(tree, leaves + key_index(WIDE_KEYS, winner), key);
	tree[0] = winner;
	end_copying(merge, &copying);
}

#ifdef HAS_LADDER
static inline LADDER_CODE __attribute__((always_inline)) void copy_by_rungs(struct merge *merge,
									    size_t count)
{
	struct copying copying = begin_copying(merge);
	uint64_t key = merge->ranking.keys[0];
	__m256i_u rungs[LADDER_RUNG_LIMIT];

	ladder_copy(rungs, ladder_rungs(&merge->ranking.ladder), count);
	while (copy_head(&copying, NARROW_KEYS, &key))
		key = ladder_replace(rungs, count, (uint32_t) key);
	ladder_copy(ladder_rungs(&merge->ranking.ladder), rungs, count);
	merge->ranking.keys[0] = key;
	end_copying(merge, &copying);
}

_Static_assert(LADDER_RUNG_STEP == 4 && LADDER_RUNG_LIMIT == 16, "each count has its loop");

static G_NO_INLINE LADDER_CODE __attribute__((flatten)) void copy_by_ladder(struct merge *merge)
{
	const size_t count = merge->ranking.places / LADDER_WIDTH;

	if (count == 4)
		copy_by_rungs(merge, 4);
	else if (count == 8)
		copy_by_rungs(merge, 8);
	else if (count == 12)
		copy_by_rungs(merge, 12);
	else
		copy_by_rungs(merge, 16);
}
#endif

/* Goes on until the batch is full or the winner needs more than a copy. */
static void copy_plain_events(struct merge *merge)
{
	if (merge->ranking.kind == RANKING_LIST)
		copy_by_list(merge);
	else if (merge->ranking.kind == RANKING_TREE)
		copy_by_tree(merge);
#ifdef HAS_LADDER
	else
		copy_by_ladder(merge);
#endif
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
		copy_plain_events(merge);
		if (!merge->leading)
			return MERGE_FINISHED;
		if (merge->count == BATCH_SIZE)
			break;
		/* The batch ends too, so that a trace whose time races cannot hold the loop. */
		if (key_is_far(merge->ranking.form, merge->ranking.keys[0])) {
			rebuild(merge);
			break;
		}

		const size_t index = key_index(merge->ranking.form, merge->ranking.keys[0]);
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
		ranking_replace(&merge->ranking, load_lane(merge, index));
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
