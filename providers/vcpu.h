/* vCPUs: which threads they are, where their time goes, and how much of it is stolen. */
#pragma once

#include "providers/model/interrupt_source.h"
#include "providers/model/kvm.h"
#include "providers/provider.h"

#define VCPU_LIMIT 16384
#define DEPARTED_VCPU_LIMIT 1024
#define EXIT_REASON_LIMIT 48
#define WAIT_BUCKET_COUNT 9
#define TAKER_LIMIT 64

/* The upper bounds of all but the last bucket of `vcpu.waits`, in ns. */
extern const int64_t vcpu_wait_bounds[WAIT_BUCKET_COUNT - 1];

enum vcpu_mode {
	VCPU_UNKNOWN,
	VCPU_RUNNING, /* in the guest or the hypervisor: the trace has no KVM events to tell */
	VCPU_GUEST,
	VCPU_HYPERVISOR,
	VCPU_PREEMPTED,
	VCPU_WAITING, /* woken, and not yet on a CPU */
	VCPU_HALTED,  /* asleep because the guest is idle */
	VCPU_BLOCKED,
	VCPU_MODE_COUNT,
};

/* Exits by kvm_exit_code(). Reasons beyond the limit are not counted. Valid when zeroed. */
struct exit_counts {
	size_t count;
	uint16_t codes[EXIT_REASON_LIMIT];
	uint64_t exits[EXIT_REASON_LIMIT];
};

struct vcpu_totals {
	int64_t run_ns, steal_ns;
	uint64_t slices;
};

/* ns in the host's interrupts while the vCPU had its CPU. interrupts.c writes it. */
struct vcpu_interrupts {
	int64_t by_kind[INTERRUPT_KIND_COUNT];
	int64_t this_tick;
	uint32_t recent[TICKS_PER_S];
	int64_t last_second; /* as of the last tick */
};

struct vcpu {
	struct thread *thread; /* NULL once it has departed */
	thread_ref ref;	       /* that thread's, for its history */
	struct guest *guest;   /* NULL while its process is not known */
	int32_t tid, index;
	bool proven; /* by a KVM event, not only by its name */
	bool halted; /* its last exit was a HLT */
	enum vcpu_mode mode;
	int64_t since;
	int64_t spent[VCPU_MODE_COUNT]; /* ns up to `since` */
	struct series modes;
	uint64_t waits[WAIT_BUCKET_COUNT]; /* ended waits, by length */
	int64_t waits_ns;
	/* Steal time as of the last tick, from explain/steal.c. None of it is ever taken back. */
	int64_t settled_until;
	int64_t steal_by_kind[CULPRIT_KIND_COUNT];
	int64_t caused; /* the steal of other guests' vCPUs, while this one had their CPU */
	struct {
		int64_t from, to;
	} unblamed; /* steal that is not in those yet, since a quota may have caused it; or 0 */
	uint32_t recent_steal[TICKS_PER_S];
	int64_t last_second_steal;
	struct vcpu_interrupts interrupted;
	int64_t blind_at; /* when its state was last unknown or in doubt */
	int64_t found_at, departed_at;
	struct vcpu_totals final; /* once departed */
	struct exit_counts exits;
	GList link, active_link; /* in vcpus.present or .departed; in .active if `data` is set */
};

/* The host's tasks that took from vCPUs in this tick, by name. The last may be the rest, unnamed.
 */
struct takers {
	size_t count;
	struct taker {
		struct comm comm;
		int64_t ns;
	} each[TAKER_LIMIT];
};

struct vcpus {
	const struct sched *sched;
	GQueue present, departed; /* oldest first */
	GQueue active;		  /* those that are waiting, or did in the last second */
	uint64_t departures;	  /* ever */
	uint64_t refused;	  /* times a vCPU was not tracked because of VCPU_LIMIT */
	struct takers takers;	  /* from explain/steal.c */
};

extern const struct provider vcpu_provider;

void vcpus_init(struct vcpus *vcpus, const struct sched *sched);
/* The commonest kinds, which host.c passes on by name. */
void vcpus_on_kvm_entry(struct vcpus *vcpus, const struct resolved_event *in);
void vcpus_on_kvm_exit(struct vcpus *vcpus, const struct resolved_event *in);
void vcpus_deactivate(struct vcpus *vcpus, struct vcpu *vcpu);

static inline bool vcpu_mode_is_steal(enum vcpu_mode mode)
{
	return mode == VCPU_PREEMPTED || mode == VCPU_WAITING;
}

/* Whether `last_second_steal` is the whole truth, and not only a lower bound. */
bool vcpu_is_certain(const struct vcpus *vcpus, const struct vcpu *vcpu);

struct vcpu_totals vcpu_totals(const struct vcpus *vcpus, const struct vcpu *vcpu);

/* ns in that mode up to now. An open wait counts only as far as it is settled. */
int64_t vcpu_mode_total(const struct vcpus *vcpus, const struct vcpu *vcpu, enum vcpu_mode mode);

/* Sets `ns` to the time in each mode over (from, to], and adds the exits in it. */
void vcpu_split(const struct vcpus *vcpus, const struct vcpu *vcpu, int64_t from, int64_t to,
		int64_t ns[VCPU_MODE_COUNT], struct exit_counts *exits);

/* As in records, metrics and timelines. */
const char *vcpu_mode_name(enum vcpu_mode mode);

/* The mean `last_second_steal` of a present guest's vCPUs. */
int64_t vcpus_mean_steal(const struct guest *guest);
/* The present vCPUs, and the departed if asked, by guest and index. Unref the array. */
GPtrArray *vcpus_sorted(const struct vcpus *vcpus, bool with_departed);
