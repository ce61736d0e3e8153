#include "src/outputs/incident/copier.h"

#include "providers/scatter.h"
#include "src/render/sentence.h"

#define SAMPLE_LIMIT 2048
/* A sample takes a search, which costs about as much as this many spans in a row. */
#define SAMPLE_COST 4
#define NO_LABEL (-1)

/* What a label stands for. */
struct meaning {
	const void *scope;
	uint64_t value;
	enum role role;
};

struct copier {
	struct timeline *timeline;
	const struct view *view;
	const struct involved *involved;
	GHashTable *labels; /* each index plus one, by struct meaning */
	size_t work;	    /* spans read */
	size_t guest_labels;
};

static guint hash_meaning(gconstpointer key)
{
	const struct meaning *meaning = key;

	return (guint) meaning->value * 31 + meaning->role;
}

static gboolean same_meaning(gconstpointer a, gconstpointer b)
{
	const struct meaning *left = a, *right = b;

	return left->scope == right->scope && left->value == right->value &&
	       left->role == right->role;
}

static int find_label(const struct copier *copier, struct meaning meaning)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(copier->labels, &meaning)) - 1;
}

static int add_label(struct copier *copier, struct meaning meaning, const char *text, int32_t tid)
{
	const int label = timeline_add_label(copier->timeline, text, meaning.role, tid);

	g_hash_table_insert(copier->labels, g_memdup2(&meaning, sizeof(meaning)),
			    GINT_TO_POINTER(label + 1));
	return label;
}

/* `text` is a constant, so its address tells it from the others. */
static int label_word(struct copier *copier, const char *text, enum role role)
{
	const struct meaning meaning = { text, 0, role };
	const int label = find_label(copier, meaning);

	return label == NO_LABEL ? add_label(copier, meaning, text, ID_UNKNOWN) : label;
}

static bool has_room(const struct copier *copier)
{
	return copier->timeline->labels->len < TIMELINE_LABEL_LIMIT;
}

static bool is_fellow(const struct copier *copier, const struct thread *thread)
{
	for (size_t i = 0; i < copier->involved->fellow_count; i++)
		if (thread == copier->involved->fellows[i])
			return true;
	return false;
}

static enum role role_of(const struct copier *copier, const struct thread *thread)
{
	if (thread == copier->involved->victim)
		return ROLE_RUNNING;
	if (is_fellow(copier, thread))
		return copier->involved->is_chain ? ROLE_WAITED_ON : ROLE_RUNNING;
	for (size_t i = 0; i < copier->involved->culprit_count; i++)
		if (thread == copier->involved->culprits[i])
			return i ? ROLE_LESSER_CULPRIT : ROLE_CULPRIT;
	return ROLE_OTHER;
}

static int label_tenure(struct copier *copier, struct tenure tenure)
{
	const struct thread *thread = tenure.thread;

	if (!tenure.known)
		return label_word(copier, "unknown", ROLE_UNKNOWN);
	if (!thread)
		return label_word(copier, "idle", ROLE_REST);

	const struct meaning meaning = { NULL, thread->serial, role_of(copier, thread) };
	const int label = find_label(copier, meaning);

	if (label != NO_LABEL)
		return label;
	if (meaning.role == ROLE_OTHER && !has_room(copier))
		return label_word(copier, "another thread", ROLE_OTHER);

	g_autofree char *name = sentence_thread(copier->view, thread, copier->timeline->whole.from);

	return add_label(copier, meaning, name, thread->tid);
}

static int label_guest_tenure(struct copier *copier, const struct member *guest,
			      const struct span *span)
{
	const struct tenure tenure = tenure_of(member_model(guest), span);

	if (!tenure.known || !tenure.thread)
		return label_tenure(copier, tenure);

	const struct meaning meaning = { guest, tenure.thread->serial, ROLE_OTHER };
	const int label = find_label(copier, meaning);

	if (label != NO_LABEL)
		return label;
	/* A guest must not use up the names that the host's own threads need. */
	if (!has_room(copier) || copier->guest_labels++ >= TIMELINE_LABEL_LIMIT / 4)
		return label_word(copier, "another thread", ROLE_OTHER);

	g_autofree char *name = sentence_thread(view_of(guest), tenure.thread, span->from);

	return add_label(copier, meaning, name, ID_UNKNOWN);
}

static int label_source(struct copier *copier, source_id id, const char *before, enum role role)
{
	const struct interrupt_sources *sources = &copier->view->host->interrupts.sources;
	const struct meaning meaning = { sources, id, role };
	const int label = find_label(copier, meaning);

	if (label != NO_LABEL)
		return label;
	if (!has_room(copier))
		return label_word(copier, "another interrupt", role);

	g_autofree char *text = g_strconcat(before, source_at(sources, id)->name, NULL);

	return add_label(copier, meaning, text, ID_UNKNOWN);
}

static int label_interrupt(struct copier *copier, source_id id)
{
	const struct interrupt_source *source =
		source_at(&copier->view->host->interrupts.sources, id);

	return id ? label_source(copier, id, "",
				 source->kind == INTERRUPT_SOFTIRQ ? ROLE_SOFTIRQ
								   : ROLE_HARD_INTERRUPT)
		  : NO_LABEL;
}

/* By who ended the sleep that the span is in. */
static int label_sleep(struct copier *copier, const struct thread *thread, const struct span *span)
{
	const struct sleeps *sleeps = &copier->view->host->sleeps;
	struct waker waker = { 0 };
	struct span whole;

	copier->work += 2 * SAMPLE_COST;
	if (series_entry_at(&thread->states, span->from, &whole) && whole.to != INT64_MAX &&
	    !loss_log_overlaps(&sleeps->sched->losses.kernel, whole.from, whole.to))
		waker = sleeps_waker(sleeps, thread, whole.from, whole.to);
	if (waker.source)
		return label_source(copier, waker.source, "blocked until ", ROLE_ASLEEP_ON);

	const struct meaning meaning = { NULL, waker.thread ? waker.thread->serial : 0,
					 ROLE_ASLEEP_ON };
	const int label = find_label(copier, meaning);

	if (label != NO_LABEL)
		return label;
	if (!waker.thread || !has_room(copier))
		return label_word(copier, "blocked", ROLE_REST);

	g_autofree char *name = sentence_thread(copier->view, waker.thread, waker.time);
	g_autofree char *text = g_strconcat("blocked on ", name, NULL);

	return add_label(copier, meaning, text, ID_UNKNOWN);
}

static int label_status(struct copier *copier, const struct thread *thread, const struct span *span)
{
	const enum thread_state state = status_of(&copier->view->host->sched, thread, span).state;
	const bool is_victim = thread == copier->involved->victim || is_fellow(copier, thread);

	if (state == THREAD_UNKNOWN)
		return label_word(copier, "unknown", ROLE_UNKNOWN);
	if (state_is_waiting(state))
		return label_word(copier, "waiting for a CPU",
				  is_victim ? ROLE_WAITING : ROLE_OTHER_WAITING);
	if (state == THREAD_RUNNING)
		return label_word(copier, "running", role_of(copier, thread));
	if (state == THREAD_BLOCKED && is_victim && copier->involved->shows_wakers)
		return label_sleep(copier, thread, span);
	return state == THREAD_BLOCKED ? label_word(copier, "blocked", ROLE_REST) : NO_LABEL;
}

static int label_call(struct copier *copier, const struct track_source *source,
		      const struct span *span)
{
	const bool slow = span->from >= source->slow_call.from && span->from < source->slow_call.to;
	struct frame frame;

	if (!frame_of(span, &frame))
		return NO_LABEL;

	const struct meaning meaning = { source->stack, frame.function,
					 slow ? ROLE_SLOW_CALL : ROLE_CALL };
	const int label = find_label(copier, meaning);

	if (label != NO_LABEL)
		return label;
	if (!slow && !has_room(copier))
		return label_word(copier, "another function", ROLE_CALL);

	g_autofree char *name = view_function_label(copier->view, source->stack, &frame);

	return add_label(copier, meaning, name, ID_UNKNOWN);
}

/* An entry in a loss log stays in force after its loss has ended, so this shortens the span. */
static int label_loss(struct copier *copier, struct span *span)
{
	const int64_t until = (int64_t) span->payload[0];

	span->to = MIN(span->to, until);
	return span->from < until ? label_word(copier, "events lost", ROLE_UNKNOWN) : NO_LABEL;
}

static int label_span(struct copier *copier, const struct track_source *source, struct span *span)
{
	if (source->link)
		return label_guest_tenure(copier, source->link->guest, span);
	switch (timeline_track(copier->timeline, source->track)->kind) {
	case TRACK_CPU:
		return label_tenure(copier, tenure_of(&copier->view->host->model, span));
	case TRACK_THREAD:
		return label_status(copier, source->thread, span);
	case TRACK_INTERRUPTS:
		return label_interrupt(copier, (source_id) span->value);
	case TRACK_CALLS:
		return label_call(copier, source, span);
	default:
		return label_loss(copier, span);
	}
}

/* That time on the clock of the source's series. False if it is not known. */
static bool time_in(const struct track_source *source, int64_t *time)
{
	int64_t readings[2] = { *time, *time };
	const bool known =
		!source->link || alignment_to_guest(&source->link->alignment, *time, readings);

	*time = readings[1];
	return known;
}

/* Likewise, as much of the period as is known. */
static struct period period_in(const struct track_source *source, struct period period)
{
	struct period reach = period;

	if (source->link)
		alignment_reach(&source->link->alignment, true, &reach.from, &reach.to);
	period = (struct period){ MAX(period.from, reach.from), MIN(period.to, reach.to) };
	if (!time_in(source, &period.from) || !time_in(source, &period.to))
		return (struct period){ 0 };
	if (source->link)
		period.to = MIN(period.to, member_model(source->link->guest)->now);
	return period;
}

static void copy_exactly(struct copier *copier, const struct track_source *source,
			 struct period period)
{
	const struct period own = period_in(source, period);
	struct track *track = timeline_track(copier->timeline, source->track);
	struct series_cursor cursor = series_seek(source->series, own.from, own.to);
	struct span span;

	for (; series_next(&cursor, &span); copier->work++) {
		const int label = label_span(copier, source, &span);

		if (source->link) {
			const struct alignment *alignment = &source->link->alignment;

			span.from = MAX(period.from, alignment_to_host(alignment, span.from));
			span.to = MIN(period.to, alignment_to_host(alignment, span.to));
			period.from = MAX(period.from, span.to);
		}
		if (label != NO_LABEL)
			track_append(track, (struct slice){ span.from, span.to,
							    .label = (uint16_t) label });
	}
}

static int64_t sample_time(struct period part, size_t index)
{
	return part.from + scatter(period_length(part), (uint32_t) (index + 1));
}

/* Each part goes to whatever was at one moment of it, which leaves everyone's share about right. */
static void copy_samples(struct copier *copier, const struct track_source *source,
			 struct period period, size_t count)
{
	struct track *track = timeline_track(copier->timeline, source->track);
	struct span span;

	for (size_t i = 0; i < count; i++, copier->work += SAMPLE_COST) {
		const struct period part = period_part(period, i, count);
		int64_t time = sample_time(part, i);
		const int label = time_in(source, &time) && series_at(source->series, time, &span)
					  ? label_span(copier, source, &span)
					  : NO_LABEL;

		if (label != NO_LABEL)
			track_append(track, (struct slice){ part.from, part.to, 0, (uint16_t) label,
							    true });
	}
}

size_t copier_count(const struct series *series, struct period period, size_t limit)
{
	struct series_cursor cursor = series_seek(series, period.from, period.to);
	struct span span;
	size_t count = 0;

	while (count <= limit && series_next(&cursor, &span))
		count++;
	return count;
}

static void copy_period(struct copier *copier, const struct track_source *source,
			struct period period, size_t limit)
{
	if (copier_count(source->series, period_in(source, period), limit) <= limit)
		copy_exactly(copier, source, period);
	else
		copy_samples(copier, source, period, MIN(limit / SAMPLE_COST, SAMPLE_LIMIT));
}

/* The enlarged period stays exact when all around it has to be sampled. */
static void copy_track(struct copier *copier, const struct track_source *source, size_t limit)
{
	const struct period whole = copier->timeline->whole, detail = copier->timeline->detail;

	if (!period_length(detail) ||
	    copier_count(source->series, period_in(source, whole), limit) <= limit) {
		copy_period(copier, source, whole, limit);
		return;
	}
	copy_period(copier, source, (struct period){ whole.from, detail.from }, limit / 2);
	copy_period(copier, source, detail, limit / 8);
	copy_period(copier, source, (struct period){ detail.to, whole.to }, limit * 3 / 8);
}

size_t copier_fill(struct timeline *timeline, const struct view *view,
		   const struct involved *involved, const GArray *sources)
{
	g_autoptr(GHashTable) labels =
		g_hash_table_new_full(hash_meaning, same_meaning, g_free, NULL);
	struct copier copier = { timeline, view, involved, .labels = labels };

	for (guint i = 0; i < sources->len; i++)
		copy_track(&copier, &g_array_index(sources, struct track_source, i),
			   TIMELINE_SLICE_LIMIT / sources->len);
	return copier.work;
}
