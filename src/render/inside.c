#include "src/render/inside.h"

#include "src/render/words.h"
#include "src/util/units.h"

static json_t *json_clock(const struct clock_reading *clock)
{
	return json_pack("{sI sI so so}", "offset_ns", (json_int_t) clock->offset, "error_ns",
			 (json_int_t) clock->error, "from", json_time(clock->from), "to",
			 json_time(clock->to));
}

static json_t *json_session(const char *host, const char *session, enum grounds grounds)
{
	return json_pack("{so so ss}", "host", json_text(host), "session", json_text(session),
			 "matched_by", grounds_name(grounds));
}

static json_t *json_threads(const struct robbed *robbed)
{
	json_t *list = json_array();

	for (const struct robbed_thread *thread = robbed->threads;
	     thread < robbed->threads + robbed->count; thread++)
		json_array_append_new(list, json_pack("{si so so sI}", "tid", thread->tid, "pid",
						      json_id(thread->pid), "comm",
						      json_comm(thread->comm), "stolen_ns",
						      (json_int_t) thread->ns));
	return list;
}

void inside_put(json_t *object, const struct named_inside *inside)
{
	json_put(object, "guest_threads", inside ? json_threads(&inside->robbed) : json_null());
	json_put(object, "guest_clock", inside ? json_clock(&inside->clock) : json_null());
	json_put(object, "guest_session",
		 inside ? json_session(inside->host, inside->session, inside->grounds)
			: json_null());
}

void inside_add_words(GString *out, const struct named_inside *inside)
{
	const size_t count = inside ? MIN(inside->robbed.count, 2) : 0;

	/* The runner-up is named if it is close. */
	for (size_t i = 0; i < count; i++) {
		const struct robbed_thread *thread = &inside->robbed.threads[i];

		if (thread->ns < inside->robbed.threads[0].ns / 2)
			break;
		words_add_task(g_string_append(out, i ? " and " : "; in the guest, "),
			       &(struct named_thread){ .tid = thread->tid, .comm = thread->comm });
		g_string_append_printf(out, "%s %s", i ? "" : " lost",
				       units_duration(thread->ns).text);
	}
}

json_t *inside_json_hypervisor(const struct view *view, int64_t from, int64_t to)
{
	const struct link *link, *last = NULL;
	struct clock_reading reading, clock = { 0 };

	for (guint cursor = 0; (link = links_next_of_guest(view->member, from, to, &cursor));) {
		const struct alignment *alignment = &link->alignment;

		if (alignment_read(alignment, alignment_to_host(alignment, from),
				   alignment_to_host(alignment, to), &reading) &&
		    (!last || reading.to - reading.offset > clock.to - clock.offset)) {
			last = link;
			clock = reading;
		}
	}
	if (!last)
		return json_null();

	const struct guest *vm = last->alignment.vm.guest;
	const char *name = view_guest_name(view_of(last->host), vm);
	json_t *object =
		json_session(last->host->host_name, last->host->session_name, last->grounds);

	json_put(object, "vm", json_text(name));
	json_put(object, "vm_pid", json_id(vm->pid));
	json_put(object, "guest_clock", json_clock(&clock));
	return object;
}
