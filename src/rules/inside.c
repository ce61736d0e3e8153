#include "src/rules/inside.h"

#include "src/rules/victim.h"

/* Spans of history for one finding: at a tick, and for a record. */
#define TICK_WORK 8192
#define RECORD_WORK 65536

/* NULL unless the finding is about a vCPU, and some guest of its host is linked. */
static const struct thread *vcpu_of(const struct rule_run *run, const struct finding *finding)
{
	const struct member *member = run->view->member;

	if (!member || !member->guests->len ||
	    !evidence_is_about_scheduling(run->rule->kind->evidence))
		return NULL;

	const struct thread *thread = victim_of(run, finding);

	return thread && thread->guest ? thread : NULL;
}

/* A value over a second comes into breach a little after the disturbance has begun. */
static int64_t start_of(const struct finding *finding)
{
	return finding->disturbed.first ? MIN(finding->since, finding->disturbed.first - TICK_NS)
					: finding->since;
}

static int64_t end_of(const struct rule_run *run, const struct finding *finding)
{
	return finding->until ? finding->until : run->now;
}

/* The last link that holds in the range, with the clock there; or NULL. */
static const struct link *read_last(const struct member *host, const struct thread *vcpu,
				    int64_t from, int64_t to, struct clock_reading *clock)
{
	const struct link *link, *last = NULL;
	struct clock_reading reading;

	for (guint cursor = 0; (link = links_next_of_vm(host, vcpu->guest, from, to, &cursor));) {
		if (alignment_read(&link->alignment, from, to, &reading) &&
		    (!last || reading.to > clock->to)) {
			last = link;
			*clock = reading;
		}
	}
	return last;
}

void inside_follow(const struct rule_run *run, struct finding *finding)
{
	const struct thread *vcpu = vcpu_of(run, finding);
	int64_t work = TICK_WORK;

	if (!vcpu || !links_next_of_vm(run->view->member, vcpu->guest, 0, run->now, &(guint){ 0 }))
		return;
	if (!finding->robbed) {
		finding->robbed = g_new0(struct robbed, 1);
		finding->robbed_until = start_of(finding);
	}
	finding->robbed_until =
		robbed_add(finding->robbed, run->view->member, vcpu, finding->robbed_until,
			   end_of(run, finding), true, &work);
}

static struct named_inside *name_inside(GStringChunk *texts, const struct member *host,
					const struct thread *vcpu, int64_t from, int64_t to)
{
	struct clock_reading clock;
	const struct link *link = read_last(host, vcpu, from, to, &clock);

	if (!link)
		return NULL;
	return g_memdup2(&(struct named_inside){ name_text(texts, link->guest->host_name),
						 name_text(texts, link->guest->session_name),
						 link->grounds, .clock = clock },
			 sizeof(struct named_inside));
}

struct named_inside *inside_of_finding(GStringChunk *texts, const struct rule_run *run,
				       const struct finding *finding)
{
	const struct thread *vcpu = vcpu_of(run, finding);
	const int64_t from = start_of(finding), to = end_of(run, finding);
	struct named_inside *inside =
		vcpu ? name_inside(texts, run->view->member, vcpu, from, to) : NULL;

	if (!inside)
		return NULL;
	if (finding->robbed)
		inside->robbed = *finding->robbed;
	robbed_add(&inside->robbed, run->view->member, vcpu, MAX(from, finding->robbed_until), to,
		   false, &(int64_t){ RECORD_WORK });
	robbed_rank(&inside->robbed);
	inside->robbed.count = MIN(inside->robbed.count, NAMED_CULPRIT_LIMIT);
	return inside;
}

struct named_inside *inside_of_range(GStringChunk *texts, const struct view *view,
				     const struct thread *vcpu, int64_t from, int64_t to,
				     int64_t *work)
{
	struct named_inside *inside = name_inside(texts, view->member, vcpu, from, to);

	if (!inside)
		return NULL;
	robbed_add(&inside->robbed, view->member, vcpu, from, to, false, work);
	robbed_rank(&inside->robbed);
	if (*work <= 0)
		g_clear_pointer(&inside, g_free);
	return inside;
}
