/* The `status` question: every session's last second, as `top` shows it. */
#include "providers/explain/crew.h"
#include "providers/explain/indexing.h"
#include "providers/sched/loss.h"
#include "src/query/query.h"
#include "src/render/inside.h"
#include "src/render/prose.h"
#include "src/util/table.h"
#include "src/util/text.h"

/* These are shared among the sessions, so that a fleet's answer costs little more than a host's. */
#define VCPU_ROW_LIMIT 2048
#define GUEST_ROW_LIMIT 1024
#define CONTAINER_ROW_LIMIT 1024
#define ALERT_ROW_LIMIT 512
#define BLAMED_ROW_LIMIT 64 /* each takes a walk through a second of history */
#define LEAST_SHARE 2

/* Less steal than this in a second would be shown as none. */
#define NOTABLE_STEAL_NS (NS_PER_MS / 2)
/* A session is shown as a guest if it was joined at some time in so long. */
#define JOINED_NS (5 * NS_PER_S)
#define USUAL_INTERRUPT_NS (50 * NS_PER_MS)

struct guest_steal {
	const struct guest *guest;
	int64_t mean; /* over its vCPUs, in the last second */
};

struct container_delay {
	const struct crew *crew;
	int64_t delay, run; /* in the last second */
};

struct container_rows {
	const struct sched *sched;
	GArray *each; /* struct container_delay */
};

static json_t *json_percent(int64_t ns_in_a_second)
{
	return json_rounded(100.0 * (double) ns_in_a_second / (double) NS_PER_S);
}

static size_t share_of(size_t limit, size_t sharers)
{
	return MAX(LEAST_SHARE, limit / sharers);
}

static void put_health(json_t *entry, const struct health *health)
{
	json_put(entry, "url", json_text(health ? health->url : NULL));
	json_put(entry, "problem", json_text(health ? health->problem : NULL));
	json_put(entry, "lag_ns", health ? json_integer(health->lag_ns) : json_null());
	json_put(entry, "silent_ns", health ? json_integer(health->silent_ns) : json_null());
}

static void put_alerts(json_t *entry, const struct scope *scope, size_t limit)
{
	json_t *alerts = json_array();

	json_put_count(entry, "firing", render_firing(alerts, scope, true, limit));
	json_put(entry, "alerts", alerts);
}

static void put_history(json_t *entry, const struct view *view)
{
	const struct model *model = &view->host->model;

	json_put(entry, "history_ns", json_integer(MAX(0, model->now - model->history.start)));
	json_put_count(entry, "history_bytes", model->history.bytes);
	json_put(entry, "history_cut_by", json_text(view_history_cut_by(view)));
}

static void put_rates(json_t *entry, const struct host *host)
{
	json_t *rates = json_array();
	uint64_t total = 0;
	bool any = false;

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const struct cpu *cpu = host->model.cpus[id];
		const bool known = cpu && cpu->switches && !switches_are_blind(&host->switches, id);
		const uint64_t rate = switches_of(&host->switches, id)->last_second;

		json_array_append_new(rates, known ? json_integer((json_int_t) rate) : json_null());
		total += known ? rate : 0;
		any |= known;
	}
	json_put(entry, "switch_rate", any ? json_integer((json_int_t) total) : json_null());
	json_put(entry, "switch_rates", rates);
}

/* Takes the reference to what render_blame() gave, or NULL. A quota is named if it leads. */
static void put_top_culprit(json_t *entry, json_t *blame)
{
	json_t *culprit = json_array_get(json_object_get(blame, "culprits"), 0);
	const bool is_quota = culprit &&
			      json_get_integer(blame, "throttled_ns", 0) >
				      json_get_integer(culprit, "held_ns", 0) / 2 &&
			      !json_get_integer(culprit, "tid", 0);

	json_put(entry, "culprit", culprit ? json_incref(culprit) : json_null());
	json_put(entry, "throttled_by",
		 json_text(is_quota ? json_get_text(blame, "throttled_by", NULL) : NULL));
	json_decref(blame);
}

static int64_t last_tick(const struct view *view)
{
	return view->host->model.now / TICK_NS * TICK_NS;
}

static json_t *describe_vcpu(const struct view *view, const struct vcpu *vcpu, bool blamed)
{
	json_t *entry = render_vcpu(view, vcpu);

	json_put(entry, "cpu", json_id(vcpu->thread->cpu));
	json_put(entry, "steal_percent", json_percent(vcpu->last_second_steal));
	json_put(entry, "interrupt_percent",
		 interrupts_are_traced(&view->host->interrupts)
			 ? json_percent(vcpu->interrupted.last_second)
			 : json_null());
	json_put(entry, "certain", json_boolean(vcpu_is_certain(&view->host->vcpus, vcpu)));
	put_top_culprit(entry,
			blamed && vcpu->last_second_steal >= NOTABLE_STEAL_NS
				? render_waits(view, vcpu->thread, last_tick(view) - NS_PER_S,
					       vcpu->settled_until)
				: NULL);
	return entry;
}

/* Interrupts rank a vCPU too, once they are more than any host has. */
static int64_t loss_of(const struct vcpu *vcpu)
{
	return vcpu->last_second_steal + MAX(0, vcpu->interrupted.last_second - USUAL_INTERRUPT_NS);
}

static gint compare_steal(gconstpointer a, gconstpointer b)
{
	const int64_t left = loss_of(*(struct vcpu *const *) a) / NOTABLE_STEAL_NS;
	const int64_t right = loss_of(*(struct vcpu *const *) b) / NOTABLE_STEAL_NS;

	return (left < right) - (left > right);
}

static gint compare_guests(gconstpointer a, gconstpointer b)
{
	const struct guest_steal *left = a, *right = b;

	if (left->mean != right->mean)
		return left->mean > right->mean ? -1 : 1;
	return left->guest->pid - right->guest->pid;
}

static json_t *list_guests(const struct view *view, size_t limit)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct guest_steal));
	json_t *list = json_array();

	for (const GList *link = view->host->model.guests.present.head; link; link = link->next) {
		const struct guest_steal row = { link->data, vcpus_mean_steal(link->data) };

		g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_guests);
	for (guint i = 0; i < MIN(rows->len, limit); i++) {
		const struct guest_steal *row = &g_array_index(rows, struct guest_steal, i);
		const char *name = view_guest_name(view, row->guest);

		json_array_append_new(list, json_pack("{so so si si so}", "vm", json_text(name),
						      "vm_uuid", json_text(guest_uuid(row->guest)),
						      "vm_pid", row->guest->pid, "vcpu_count",
						      (int) row->guest->vcpus->len, "steal_percent",
						      json_percent(row->mean)));
	}
	return list;
}

static void put_vcpus(json_t *entry, const struct view *view, size_t sharers)
{
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&view->host->vcpus, false);
	json_t *list = json_array();

	json_put(entry, "guests", list_guests(view, share_of(GUEST_ROW_LIMIT, sharers)));
	/* The sort is stable, so equals stay in the order of their guests. */
	g_ptr_array_sort(vcpus, compare_steal);
	for (guint i = 0; i < MIN(vcpus->len, share_of(VCPU_ROW_LIMIT, sharers)); i++)
		json_array_append_new(list, describe_vcpu(view, vcpus->pdata[i],
							  i < share_of(BLAMED_ROW_LIMIT, sharers)));
	json_put_count(entry, "vcpu_count", vcpus->len);
	json_put(entry, "vcpus", list);
}

static const void *container_of(const struct thread *thread, void *unused)
{
	(void) unused;
	return cgroup_workload(thread_cgroup(thread));
}

static gint compare_containers(gconstpointer a, gconstpointer b)
{
	const struct container_delay *left = a, *right = b;

	if (left->delay / NOTABLE_STEAL_NS != right->delay / NOTABLE_STEAL_NS)
		return left->delay > right->delay ? -1 : 1;
	return (left->run < right->run) - (left->run > right->run);
}

static json_t *describe_container(const struct view *view, const struct container_delay *row,
				  bool blamed)
{
	const struct sched *sched = &view->host->sched;
	const int64_t to = last_tick(view), from = to - NS_PER_S;
	json_t *entry = render_cgroup(json_object(), row->crew->key);
	struct blame blame = { .by_cgroup = true };

	json_put(entry, "run_percent", json_percent(row->run));
	json_put(entry, "delay_percent", json_percent(row->delay));
	json_put(entry, "certain",
		 json_boolean(!loss_log_overlaps(&sched->losses.kernel, from, to)));
	if (blamed && row->delay >= NOTABLE_STEAL_NS)
		blame_crew(sched, row->crew->threads, from, to, NULL, &blame);
	put_top_culprit(entry, render_blame(view, &blame, true));
	return entry;
}

static void add_delays(void *context, int64_t from, int64_t to)
{
	const struct container_rows *rows = context;

	for (guint i = 0; i < rows->each->len; i++) {
		struct container_delay *row = &g_array_index(rows->each, struct container_delay, i);

		row->delay += crew_delay(rows->sched, row->crew->threads, from, to, NULL);
	}
}

/* This reads the last second of every thread, so it is only for a host that has no guests. */
static void put_containers(json_t *entry, const struct view *view, size_t sharers)
{
	const struct host *host = view->host;
	const int64_t to = last_tick(view), from = to - NS_PER_S;
	g_autoptr(GArray) crews = crews_gather(&host->model, from, container_of, NULL);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct container_delay));
	json_t *list = json_array();

	for (guint i = 0; i < crews->len; i++) {
		const struct crew *crew = &g_array_index(crews, struct crew, i);
		struct time_split split = { 0 };

		crew_split(&host->sched, crew->threads, from, to, &split);
		g_array_append_vals(rows, &(struct container_delay){ crew, .run = split.run }, 1);
	}
	indexing_visit(host->sched.model, from, to, add_delays,
		       &(struct container_rows){ &host->sched, rows });
	g_array_sort(rows, compare_containers);
	for (guint i = 0; i < MIN(rows->len, share_of(CONTAINER_ROW_LIMIT, sharers)); i++)
		json_array_append_new(
			list,
			describe_container(view, &g_array_index(rows, struct container_delay, i),
					   i < share_of(BLAMED_ROW_LIMIT, sharers)));
	json_put_count(entry, "container_count", rows->len);
	json_put(entry, "containers", list);
}

static json_t *list_blind_spots(const GArray *spots)
{
	json_t *list = json_array();

	for (guint i = 0; i < spots->len; i++) {
		const struct blind_spot *spot = &g_array_index(spots, struct blind_spot, i);
		json_t *rules = json_array();

		for (guint j = 0; j < spot->rules->len; j++)
			json_array_append_new(rules, json_text(spot->rules->pdata[j]));
		json_array_append_new(list, json_pack("{ss so so}", "reason", spot->reason, "rules",
						      rules, "message", json_text(spot->message)));
	}
	return list;
}

static json_t *describe_session(const struct scope *scope, size_t sharers)
{
	const struct view *view = &scope->view;
	const struct host *host = view->host;
	json_t *entry = render_session(view);

	json_put(entry, "time", view->host->model.began ? json_time(host->model.now) : json_null());
	json_put(entry, "reader", json_text(view->reader));
	put_health(entry, view->health);
	json_put_count(entry, "events", host->model.trace_events);
	json_put_count(entry, "lost_events", host->sched.losses.totals.events);
	json_put_count(entry, "lost_packets", host->sched.losses.totals.packets);
	put_history(entry, view);
	json_put(entry, "hypervisor",
		 inside_json_hypervisor(view, host->model.now - JOINED_NS, host->model.now));
	put_rates(entry, host);
	put_vcpus(entry, view, sharers);
	if (!host->vcpus.present.length && host->model.cgroups.listed.length)
		put_containers(entry, view, sharers);
	put_alerts(entry, scope, share_of(ALERT_ROW_LIMIT, sharers));
	if (view->blind_spots->len)
		json_put(entry, "blind_spots", list_blind_spots(view->blind_spots));
	return entry;
}

static json_t *describe_source(const struct scope *scope)
{
	json_t *entry = json_object();

	put_health(entry, scope->view.health);
	put_alerts(entry, scope, ALERT_ROW_LIMIT);
	return entry;
}

/* A relay that is down may be hiding the very host that is asked for, so URLs are always listed. */
static bool answer_status(const struct query *query, json_t *answer, struct failure *failure)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	json_t *sessions = json_array(), *sources = json_array();

	(void) failure;
	for (guint i = 0; i < query->scopes->len; i++) {
		const struct scope *scope = query->scopes->pdata[i];

		if (!scope->view.host)
			json_array_append_new(sources, describe_source(scope));
		else if (query_selects_view(query, &scope->view))
			g_ptr_array_add(chosen, (gpointer) scope);
	}
	for (guint i = 0; i < chosen->len; i++)
		json_array_append_new(sessions, describe_session(chosen->pdata[i], chosen->len));
	json_put(answer, "sessions", sessions);
	json_put(answer, "sources", sources);
	return true;
}

static void add_vcpu_rows(json_t *rows, const json_t *session)
{
	const json_t *vcpus = json_object_get(session, "vcpus");

	for (size_t i = 0; i < json_array_size(vcpus); i++) {
		json_t *row = json_copy(json_array_get(vcpus, i));
		const json_t *culprit = json_object_get(row, "culprit");

		json_object_set(row, "host", json_object_get(session, "host"));
		json_object_set(row, "taken_by", json_object_get(culprit, "comm"));
		json_object_set(row, "kind", json_object_get(culprit, "kind"));
		json_object_set(row, "guest", json_object_get(culprit, "vm"));
		json_array_append_new(rows, row);
	}
}

static void add_container_rows(json_t *rows, const json_t *session)
{
	const json_t *containers = json_object_get(session, "containers");

	for (size_t i = 0; i < json_array_size(containers); i++) {
		json_t *row = json_copy(json_array_get(containers, i));
		const json_t *culprit = json_object_get(row, "culprit");
		g_autofree char *name = render_cgroup_label(row);
		g_autofree char *holder = json_get_integer(culprit, "tid", 0)
						  ? render_culprit_label(culprit, true)
						  : NULL;

		json_object_set(row, "host", json_object_get(session, "host"));
		json_put(row, "container", json_text(name));
		json_put(row, "taken_by", json_text(holder));
		json_array_append_new(rows, row);
	}
}

static void print_troubles(GString *out, const json_t *scopes)
{
	for (size_t i = 0; i < json_array_size(scopes); i++) {
		const json_t *alerts = json_object_get(json_array_get(scopes, i), "alerts");
		const char *problem = json_get_text(json_array_get(scopes, i), "problem", NULL);

		for (size_t j = 0; j < json_array_size(alerts); j++)
			prose_answered_alert(out, json_array_get(alerts, j));
		if (problem && !json_array_size(alerts)) {
			text_append_printable(out, problem);
			g_string_append_c(out, '\n');
		}
	}
}

static void print_blind_spots(GString *out, const json_t *session)
{
	const json_t *spots = json_object_get(session, "blind_spots");

	for (size_t i = 0; i < json_array_size(spots); i++) {
		g_autofree char *line =
			g_strdup_printf("BLIND %s/%s: %s", json_get_text(session, "host", ""),
					json_get_text(session, "session", ""),
					json_get_text(json_array_get(spots, i), "message", ""));

		text_append_printable(out, line);
		g_string_append_c(out, '\n');
	}
}

static void print_cut_window(GString *out, const json_t *session)
{
	const char *limit = json_get_text(session, "history_cut_by", NULL);

	if (!limit)
		return;

	g_autofree char *line = g_strdup_printf(
		"SHORT %s/%s: history reaches back only %s; raise --%s to keep more",
		json_get_text(session, "host", ""), json_get_text(session, "session", ""),
		units_duration(json_get_integer(session, "history_ns", 0)).text, limit);

	text_append_printable(out, line);
	g_string_append_c(out, '\n');
}

static void print_hypervisor(GString *out, const json_t *session)
{
	const json_t *hypervisor = json_object_get(session, "hypervisor");
	const json_t *clock = json_object_get(hypervisor, "guest_clock");

	if (!clock)
		return;

	g_autofree char *line = g_strdup_printf(
		"GUEST %s/%s: it is %s on %s, with its clock known to %s",
		json_get_text(session, "host", ""), json_get_text(session, "session", ""),
		json_get_text(hypervisor, "vm", ""), json_get_text(hypervisor, "host", ""),
		units_duration(json_get_integer(clock, "error_ns", 0)).text);

	text_append_printable(out, line);
	g_string_append_c(out, '\n');
}

static void print_status(GString *out, const json_t *answer)
{
	const json_t *sessions = json_object_get(answer, "sessions");
	g_autoptr(json_t) rows = json_array();
	g_autoptr(json_t) vcpus = json_array();
	g_autoptr(json_t) containers = json_array();
	g_autoptr(GString) troubles = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(sessions); i++) {
		json_t *row = json_copy(json_array_get(sessions, i));
		g_autofree char *host = render_host_label(row);

		json_put(row, "host", json_text(host));
		json_array_append_new(rows, row);
	}
	if (json_array_size(rows))
		table_append(out, "", rows,
			     "host session lag_ns events lost_events switch_rate firing");
	else
		g_string_append(out, "No such session is being watched.\n");
	for (size_t i = 0; i < json_array_size(sessions); i++) {
		add_vcpu_rows(vcpus, json_array_get(rows, i));
		add_container_rows(containers, json_array_get(rows, i));
	}
	if (json_array_size(vcpus))
		table_append(
			g_string_append_c(out, '\n'), "", vcpus,
			"host vm vcpu cpu steal_percent interrupt_percent taken_by kind guest");
	if (json_array_size(containers))
		table_append(g_string_append_c(out, '\n'), "", containers,
			     "host container run_percent delay_percent taken_by throttled_by");
	print_troubles(troubles, json_object_get(answer, "sources"));
	print_troubles(troubles, sessions);
	for (size_t i = 0; i < json_array_size(sessions); i++) {
		print_blind_spots(troubles, json_array_get(sessions, i));
		print_cut_window(troubles, json_array_get(sessions, i));
		print_hypervisor(troubles, json_array_get(sessions, i));
	}
	if (troubles->len)
		g_string_append_printf(out, "\n%s", troubles->str);
}

const struct question status_question = {
	.name = "status",
	.answer = answer_status,
	.print = print_status,
	.of_watcher = true,
};
