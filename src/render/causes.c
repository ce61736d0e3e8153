#include "src/render/causes.h"

#include "src/render/words.h"
#include "src/util/text.h"
#include "src/util/units.h"

#include <inttypes.h>

/* A cause with less than this share of the time is no story beside a thread's own running. */
#define NOTABLE_PERCENT 5

static const struct named_thread *link_at(const struct named_cause *cause, guint index)
{
	return &g_array_index(cause->through, struct named_thread, index);
}

const struct named_cause *causes_root(const GArray *causes)
{
	const struct named_cause *all = (const struct named_cause *) causes->data;
	int64_t total = 0;

	for (guint i = 0; i < causes->len; i++)
		total += all[i].ns;
	for (guint i = 0; i < causes->len && all[i].ns >= total / 100 * NOTABLE_PERCENT; i++)
		if (all[i].through->len || all[i].host ||
		    (all[i].kind != CAUSE_RUNNING && all[i].kind != CAUSE_UNKNOWN))
			return &all[i];
	return causes->len ? all : NULL;
}

static void add_source(GString *out, const struct named_source *source)
{
	text_append_printable(g_string_append(out, "the "), source->name);
	g_string_append(out, source->kind == INTERRUPT_SOFTIRQ ? " softirq" : " interrupt");
}

void causes_add_place(GString *out, const GArray *frames)
{
	for (guint i = frames ? frames->len : 0; i-- > 0;) {
		const char *function = g_array_index(frames, struct named_frame, i).function;

		if (function && !strstr(function, "schedule") &&
		    !strstr(function, "wait_for_com")) {
			text_append_printable(g_string_append(out, " in "), function);
			return;
		}
	}
}

static void add_preemption(GString *out, const struct named_cause *cause)
{
	if (!cause->holder.tid) {
		g_string_append_printf(out, "waiting for CPU %" PRId32 " while that was idle",
				       cause->cpu);
		return;
	}
	g_string_append_printf(out, "kept off CPU %" PRId32 " by ", cause->cpu);
	words_add_holder(out, &cause->holder);
	if (cause->source.name)
		add_source(g_string_append(out, ", running "), &cause->source);
}

static void add_sleep(GString *out, const struct named_cause *cause)
{
	static const char *const states[CAUSE_KIND_COUNT] = {
		[CAUSE_UNKNOWN] = "asleep",
		[CAUSE_INTERRUPT] = "asleep",
		[CAUSE_TIMER] = "asleep on a timer",
		[CAUSE_DISK] = "waiting for a disk",
		[CAUSE_NETWORK] = "waiting for the network",
		[CAUSE_DEVICE] = "waiting for a device",
	};

	g_string_append(out, states[cause->kind]);
	if (cause->source.name && cause->kind != CAUSE_TIMER && cause->kind != CAUSE_INTERRUPT) {
		text_append_printable(g_string_append(out, " ("), cause->source.name);
		g_string_append_c(out, ')');
	}
	causes_add_place(out, cause->stack);
	if (cause->kind == CAUSE_INTERRUPT)
		add_source(g_string_append(out, " until "), &cause->source);
	else if (cause->kind == CAUSE_UNKNOWN)
		g_string_append(out, " with no known waker");
}

/* What the last thread of the chain was doing. */
static void add_state(GString *out, const struct named_cause *cause)
{
	if (cause->host)
		g_string_append(out, "stalled, with its vCPU ");
	if (cause->asleep)
		add_sleep(out, cause);
	else if (cause->kind == CAUSE_RUNNING)
		g_string_append(out, "running");
	else if (cause->kind == CAUSE_INTERRUPT)
		add_source(g_string_append(out, "held up by "), &cause->source);
	else if (cause->kind == CAUSE_PREEMPTED)
		add_preemption(out, cause);
	else if (cause->kind == CAUSE_THROTTLED)
		words_add_quota(g_string_append(out, "held back by "), &cause->quota);
	else if (cause->host)
		g_string_append(out, "kept waiting");
	else
		g_string_append(out,
				cause->is_rest ? "on many lesser causes" : "in an unknown state");
	if (cause->host)
		text_append_printable(g_string_append(out, ", on host "), cause->host);
}

void causes_add_story(GString *out, const struct named_cause *cause)
{
	const guint length = cause->through->len;

	if (length) {
		words_add_thread(g_string_append(out, "waiting on "), link_at(cause, 0));
		if (length > 2)
			g_string_append_printf(out, " and, by way of %u more,", length - 2);
		else if (length == 2)
			g_string_append(out, " and so");
		if (length > 1)
			words_add_thread(g_string_append(out, " on "), link_at(cause, length - 1));
		g_string_append(out, ", which was ");
	}
	add_state(out, cause);
}

char *causes_summary(const struct named_thread *subject, const GArray *causes, int64_t range)
{
	const struct named_cause *root = causes_root(causes);
	GString *out = g_string_new(NULL);

	words_add_thread(out, subject);
	if (!root)
		return g_string_free(g_string_append(out, " had no time in that range"), FALSE);
	g_string_append_printf(out, " spent %s (%.0f%%) ", units_duration(root->ns).text,
			       100.0 * (double) root->ns / (double) range);
	causes_add_story(out, root);
	return g_string_free(out, FALSE);
}

json_t *causes_json_frames(const GArray *frames)
{
	json_t *list = json_array();

	for (guint i = 0; i < frames->len; i++) {
		const struct named_frame *frame = &g_array_index(frames, struct named_frame, i);

		json_array_append_new(list,
				      json_pack("{so so}", "address", json_text(frame->address),
						"function", json_text(frame->function)));
	}
	return list;
}

static json_t *json_thread(const struct named_thread *thread)
{
	return json_pack("{si so so so so}", "tid", thread->tid, "pid", json_id(thread->pid),
			 "comm", json_comm(thread->comm), "vm", json_text(thread->guest), "vcpu",
			 json_id(thread->vcpu));
}

static json_t *json_cause(const struct named_cause *cause)
{
	g_autoptr(GString) state = g_string_new(NULL);
	json_t *through = json_array();
	json_t *object =
		json_pack("{ss sI so sb}", "kind", cause_kind_name(cause->kind), "ns",
			  (json_int_t) cause->ns, "through", through, "asleep", cause->asleep);

	for (guint i = 0; i < cause->through->len; i++)
		json_array_append_new(through, json_thread(link_at(cause, i)));
	if (cause->kind == CAUSE_PREEMPTED)
		json_object_update_new(object, json_thread(&cause->holder));
	if (cause->kind == CAUSE_THROTTLED)
		json_put(object, "throttled_by", json_text(cause->quota.cgroup.path));
	json_put(object, "host", json_text(cause->host));
	json_put(object, "cpu", json_id(cause->cpu));
	json_put(object, "source", json_text(cause->source.name));
	json_put(object, "stack", cause->stack ? causes_json_frames(cause->stack) : json_null());
	add_state(state, cause);
	json_put(object, "summary", json_text(state->str));
	return object;
}

json_t *causes_json(const GArray *causes)
{
	json_t *list = json_array();

	for (guint i = 0; i < causes->len; i++)
		json_array_append_new(list,
				      json_cause(&g_array_index(causes, struct named_cause, i)));
	return list;
}

void causes_add_remedy(GString *out, const struct named_source *source)
{
	static const char *const remedies[] = {
		[PURPOSE_KERNEL] = ("find the host work that causes it, or isolate the CPU "
				    "(isolcpus, rcu_nocbs)"),
		[PURPOSE_TIMER] = "look for fast timers on the CPU, or isolate it (nohz_full)",
		[PURPOSE_DISK] = "move the disk's interrupt affinity, or its I/O, to other CPUs",
		[PURPOSE_NETWORK] = "move the network's interrupt affinity or RPS to other CPUs",
		[PURPOSE_DEVICE] = "move the device's interrupt affinity to other CPUs",
	};

	add_source(out, source);
	g_string_append_printf(out, ", so %s", remedies[source->purpose]);
}

void causes_add_interrupts(GString *out, const struct named_interrupts *interrupts)
{
	if (!interrupts->count)
		return;
	g_string_append(out, interrupts->sources[0].ns > interrupts->total / 2 ? "; mostly "
									       : "; led by ");
	causes_add_remedy(out, &interrupts->sources[0].source);
}

json_t *causes_json_sources(const struct named_interrupts *interrupts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < interrupts->count; i++) {
		const struct named_source *source = &interrupts->sources[i].source;

		json_array_append_new(list,
				      json_pack("{so ss sI}", "name", json_text(source->name),
						"kind", interrupt_kind_name(source->kind),
						"held_ns", (json_int_t) interrupts->sources[i].ns));
	}
	return list;
}

static bool wake_each_other(const struct named_churn *churn)
{
	const struct named_wake_pair *first = churn->pairs;

	for (size_t i = 1; i < churn->count; i++)
		if (churn->pairs[i].waker.serial == first->woken.serial &&
		    churn->pairs[i].woken.serial == first->waker.serial &&
		    churn->pairs[i].count >= first->count / 4)
			return true;
	return false;
}

static void add_wakers(GString *out, const struct named_churn *churn, const uint64_t named[2])
{
	const struct named_wake_pair *first = churn->pairs;
	const bool mutual = wake_each_other(churn);

	if (mutual && MIN(first->waker.serial, first->woken.serial) == MIN(named[0], named[1]) &&
	    MAX(first->waker.serial, first->woken.serial) == MAX(named[0], named[1])) {
		g_string_append(out, "the two wake each other");
		return;
	}
	if (first->source.name)
		add_source(out, &first->source);
	else
		words_add_thread(out, &first->waker);
	words_add_thread(g_string_append(out, mutual ? " and " : " wakes "), &first->woken);
	if (mutual)
		g_string_append(out, " wake each other");
}

void causes_add_churn(GString *out, const struct named_churn *churn, const uint64_t named[2])
{
	const uint32_t switches = churn->voluntary + churn->forced;

	if (!switches)
		return;
	g_string_append_printf(out, "; %.0f%% were %s",
			       100.0 * MAX(churn->voluntary, churn->forced) / switches,
			       churn->voluntary >= churn->forced ? "voluntary" : "forced");
	if (churn->count && churn->pairs[0].count * 100 >= switches * NOTABLE_PERCENT)
		add_wakers(g_string_append(out, ", and "), churn, named);
}

static json_t *json_share(uint32_t part, uint32_t whole)
{
	return whole ? json_rounded(100.0 * part / whole) : json_null();
}

void causes_put_churn(json_t *object, const struct named_churn *churn)
{
	const uint32_t switches = churn->voluntary + churn->forced;
	json_t *list = json_array();

	for (const struct named_wake_pair *pair = churn->pairs; pair < churn->pairs + churn->count;
	     pair++)
		json_array_append_new(
			list, json_pack("{so so so so}", "waker",
					pair->source.name ? json_null() : json_thread(&pair->waker),
					"source", json_text(pair->source.name), "woken",
					json_thread(&pair->woken), "percent",
					json_share(pair->count, churn->wakeups)));
	json_put(object, "voluntary_percent", json_share(churn->voluntary, switches));
	json_put(object, "forced_percent", json_share(churn->forced, switches));
	json_put(object, "wakeups", list);
}
