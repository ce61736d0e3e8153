#include "src/analysis/joining.h"

#include "live/system/clock.h"
#include "src/util/log.h"
#include "src/util/units.h"

#define IDLE_PERIOD_S 0.5
#define BUSY_PERIOD_S 0.02

/* In look-ups of history, of which a core makes some ten million in a second. */
static const struct allowance {
	int64_t per_second; /* of the wall clock if live, and otherwise of the trace */
	int64_t most, per_pass, per_search;
} live_allowance = { 250000, 1500000, 25000, 750000 },
  recorded_allowance = { 250000, 8000000, 8000000, 4000000 };

static const struct allowance *allowance_of(const struct joining *joining)
{
	return joining->runtime->live ? &live_allowance : &recorded_allowance;
}

static const char *named_session(void *context, const struct member *host, const struct guest *vm)
{
	(void) context;
	return view_guest_session(view_of(host), vm);
}

static void tell_link(const struct joining *joining, const struct link *link, bool is_first)
{
	const char *vm = view_guest_name(view_of(link->host), link->alignment.vm.guest);
	const char *host = link->guest->host_name, *session = link->guest->session_name;
	struct clock_reading clock;

	if (link_is_contested(link) && is_first)
		log_warning("%s/%s: it fits guest %s of %s, but another session or host does as "
			    "well, so it is not joined; say which with --guest-session",
			    host, session, vm, link->host->host_name);
	else if (alignment_read(&link->alignment, 0, member_model(link->host)->now, &clock))
		log_at(joining->runtime->live && is_first ? LEVEL_INFO : LEVEL_VERBOSE,
		       "%s/%s: it is guest %s of %s, and its clock is %s %s", host, session, vm,
		       link->host->host_name, units_duration(ABS(clock.offset)).text,
		       clock.offset < 0 ? "ahead" : "behind");
}

static void tell(void *context, enum pairing_news news, const struct member *guest,
		 const struct member *host, const struct link *link)
{
	const struct joining *joining = context;

	if (link)
		tell_link(joining, link, news == PAIRING_LINKED);
	else if (news == PAIRING_AMBIGUOUS)
		log_warning("%s/%s: it fits several guests of %s, or one at several offsets, so it "
			    "is not joined yet; --guest-session can say which guest it is",
			    guest->host_name, guest->session_name, host->host_name);
	else /* a recording of the guest may begin long after the host's */
		log_at(joining->runtime->live ? LEVEL_WARNING : LEVEL_VERBOSE,
		       "%s/%s: by its name or UUID it is a guest of %s, but its events have "
		       "not shown that yet; unless its vCPUs never leave their CPUs, check "
		       "--guest-session and the guest's UUID",
		       guest->host_name, guest->session_name, host->host_name);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	joining_pass(timer->data);
}

void joining_open(struct joining *joining, const struct runtime *runtime, const struct names *names)
{
	*joining = (struct joining){ runtime, .names = names, .passed_at = clock_monotonic_ns() };
	joining->credit = allowance_of(joining)->most;
	joining->pairing = pairing_new(&(struct pairing_owner){
		named_session, tell, joining, allowance_of(joining)->per_search });
	ev_init(&joining->timer, on_timer);
	joining->timer.data = joining;
}

void joining_close(struct joining *joining)
{
	ev_timer_stop(joining->runtime->loop, &joining->timer);
	pairing_free(joining->pairing);
}

void joining_configure(struct joining *joining, bool is_on)
{
	if (!is_on || joining->had_names || joining->names->guest_sessions)
		pairing_reset(joining->pairing);
	joining->is_on = is_on;
	joining->had_names = joining->names->guest_sessions;
}

void joining_prepare(struct member *member, struct view *view)
{
	*member = (struct member){ &view->host->sleeps, view->host_name, view->session_name,
				   .view = view };
	view->member = member;
}

void joining_describe(struct member *member, const struct trace_info *trace)
{
	memcpy(member->boot, trace->boot.bytes, sizeof(member->boot));
	for (size_t i = 0; i + 1 < sizeof(member->product_uuid); i++)
		member->product_uuid[i] = g_ascii_tolower(trace->product_uuid[i]);
}

/* Live, only the wall clock earns credit: a session could make up any amount of its own time. */
void joining_pass(struct joining *joining)
{
	const struct allowance *allowance = allowance_of(joining);
	const bool live = joining->runtime->live;
	const int64_t now = live ? clock_monotonic_ns() : joining->passed_at + TICK_NS;
	const int64_t elapsed = MIN(now - joining->passed_at, 60 * NS_PER_S);

	if (!joining->is_on)
		return;
	joining->passed_at = now;
	joining->credit =
		MIN(allowance->most, joining->credit + elapsed * allowance->per_second / NS_PER_S);

	const int64_t given = MIN(joining->credit, allowance->per_pass);
	int64_t work = given;
	const bool busy = pairing_search(joining->pairing, elapsed, &work) || given <= 0;

	joining->credit -= given - work;
	joining->timer.repeat = busy ? BUSY_PERIOD_S : IDLE_PERIOD_S;
	if (live)
		ev_timer_again(joining->runtime->loop, &joining->timer);
}

void joining_settle(struct joining *joining)
{
	if (joining->is_on)
		pairing_settle(joining->pairing, recorded_allowance.most);
}
