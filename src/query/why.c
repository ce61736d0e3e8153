/* The `why` question: where a thread's time went, through the threads that it waited on. */
#include "src/query/query.h"
#include "src/render/causes.h"
#include "src/render/inside.h"
#include "src/rules/causes.h"
#include "src/util/text.h"

#include <inttypes.h>

#define LISTED_CAUSE_LIMIT 1000
/* A branch of the tree has at most so many lines, and none for less than this share of the time. */
#define BRANCH_LIMIT 6
#define PRINTED_PERCENT 1

/* A range that was not asked for leaves out the time before a fork and after an exit. */
static void fit_to_life(const struct query *query, struct why_request *request)
{
	const struct thread *thread = request->thread;

	if (!json_object_get(query->request, "to") && thread->state == THREAD_EXITED)
		request->to = CLAMP(thread->since, request->from, request->to);
	if (!json_object_get(query->request, "from") &&
	    sleeps_parent(&query->view->host->sleeps, thread))
		request->from = CLAMP(thread->born, request->from, request->to);
}

static bool answer_why(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct view *view = query->view;
	struct why_request request = { query_thread(query, failure), query->from, query->to,
				       .work = query_work(query) };

	if (!request.thread)
		return false;
	fit_to_life(query, &request);

	bool cut_short;
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
	g_autoptr(GArray) causes =
		name_causes(texts, view, &request, LISTED_CAUSE_LIMIT, &cut_short);
	struct named_thread subject = name_thread(texts, view, request.thread, request.from);

	subject.comm = thread_comm_at(request.thread, request.to);

	g_autofree char *summary = causes_summary(&subject, causes, request.to - request.from);

	json_put(answer, "from", json_time(request.from));
	json_put(answer, "to", json_time(request.to));
	json_put(answer, "tid", json_integer(subject.tid));
	json_put(answer, "pid", json_id(subject.pid));
	json_put(answer, "comm", json_comm(subject.comm));
	json_put(answer, "summary", json_text(summary));
	json_put(answer, "causes", causes_json(causes));
	json_put(answer, "truncated", json_boolean(cut_short));
	json_put(answer, "interrupts_traced",
		 json_boolean(interrupts_are_complete(&view->host->interrupts)));
	json_put(answer, "hypervisor", inside_json_hypervisor(view, request.from, request.to));
	query_put_lossy(query, &view->host->sched.losses.kernel, answer);
	return true;
}

/* A line of the tree: a cause, or a thread with the causes that go through it. */
struct branch {
	const json_t *cause, *link;
	json_t *below; /* with `link` */
	int64_t ns;
};

static void clear_branch(gpointer branch)
{
	json_decref(((struct branch *) branch)->below);
}

static gint compare_branches(gconstpointer a, gconstpointer b)
{
	const struct branch *left = a, *right = b;

	return (left->ns < right->ns) - (left->ns > right->ns);
}

static GArray *list_branches(const json_t *causes, size_t depth)
{
	GArray *branches = g_array_new(FALSE, FALSE, sizeof(struct branch));
	json_t *cause;
	size_t i;

	g_array_set_clear_func(branches, clear_branch);
	json_array_foreach (causes, i, cause) {
		const json_t *link = json_array_get(json_object_get(cause, "through"), depth);
		guint at = link ? 0 : branches->len;

		while (at < branches->len &&
		       !json_equal(g_array_index(branches, struct branch, at).link, link))
			at++;
		if (at == branches->len)
			g_array_append_vals(
				branches,
				&(struct branch){ cause, link, link ? json_array() : NULL, 0 }, 1);
		g_array_index(branches, struct branch, at).ns += json_get_integer(cause, "ns", 0);
		if (link)
			json_array_append(g_array_index(branches, struct branch, at).below, cause);
	}
	g_array_sort(branches, compare_branches);
	return branches;
}

static void print_line(GString *out, int64_t ns, int64_t range, size_t depth, const char *text)
{
	g_string_append_printf(out, "%9s %4.0f%%  %*s", units_duration(ns).text,
			       100.0 * (double) ns / (double) MAX(range, 1), (int) (2 * depth), "");
	text_append_printable(out, text);
	g_string_append_c(out, '\n');
}

static void print_branches(GString *out, const json_t *causes, int64_t range, size_t depth)
{
	g_autoptr(GArray) branches = list_branches(causes, depth);
	int64_t rest = 0;

	for (guint i = 0; i < branches->len; i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);

		if (i >= BRANCH_LIMIT || branch->ns < range / 100 * PRINTED_PERCENT) {
			rest += branch->ns;
		} else if (branch->link) {
			g_autofree char *text =
				g_strdup_printf("waiting on %s (%" PRId64 ")",
						json_get_text(branch->link, "comm", "a thread"),
						json_get_integer(branch->link, "tid", 0));

			print_line(out, branch->ns, range, depth, text);
			print_branches(out, branch->below, range, depth + 1);
		} else {
			print_line(out, branch->ns, range, depth,
				   json_get_text(branch->cause, "summary", ""));
		}
	}
	if (rest && rest >= range / 100 * PRINTED_PERCENT)
		print_line(out, rest, range, depth, "lesser causes");
}

static bool lacks_names(const json_t *causes)
{
	for (size_t i = 0; i < json_array_size(causes); i++) {
		const json_t *stack = json_object_get(json_array_get(causes, i), "stack");
		const json_t *innermost = json_array_get(stack, json_array_size(stack) - 1);

		if (innermost)
			return !json_get_text(innermost, "function", NULL);
	}
	return false;
}

static void print_why(GString *out, const json_t *answer)
{
	text_append_printable(out, json_get_text(answer, "summary", ""));
	query_print_range(g_string_append(out, ".\n\n"), answer);
	print_branches(out, json_object_get(answer, "causes"),
		       json_get_time(answer, "to", 0) - json_get_time(answer, "from", 0), 0);
	if (json_is_true(json_object_get(answer, "truncated")))
		g_string_append(out,
				"Not all of it could be followed; ask about a shorter range.\n");
	if (lacks_names(json_object_get(answer, "causes")))
		g_string_append(out, "Kernel stacks have no names; copy that boot's /proc/kallsyms "
				     "under --sysroot.\n");
	if (json_is_false(json_object_get(answer, "interrupts_traced")))
		g_string_append(out, "Interrupts are not traced, so some wakers are unknown or "
				     "uncertain; see --interrupts.\n");
}

const struct question why_question = {
	.name = "why",
	.takes = PARAMETER_TID | PARAMETER_RANGE,
	.needs = PARAMETER_TID,
	.answer = answer_why,
	.print = print_why,
	.topics = TOPIC_SWITCHES | TOPIC_WAITS | TOPIC_INTERRUPTS,
};
