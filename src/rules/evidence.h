/*
 * What a rule has to show for a finding. It is plain data with every name looked up, so that it
 * outlasts the threads and the session that it speaks of. Durations are in ns.
 */
#pragma once

#include "src/rules/view.h"

#define NAMED_CULPRIT_LIMIT 5

/* All NULL for one that is not known. */
struct named_cgroup {
	const char *path;
	const char *container; /* NULL if it is in none */
	enum container_kind container_kind;
};

/* All zero if there is none. */
struct named_quota {
	struct named_cgroup cgroup;
	int64_t limit, period;
};

/* A thread as it is named to people. */
struct named_thread {
	int32_t tid, pid;
	uint64_t serial; /* 0 for the idle task, and for one that only user space has seen */
	struct comm comm;
	bool is_vcpu;
	int32_t vcpu;			     /* its index, or ID_UNKNOWN */
	const char *guest;		     /* NULL if it is in none that is known */
	const char *guest_uuid, *executable; /* NULL if they are not known */
	struct named_cgroup cgroup;
	biased_priority priority;
};

struct named_source {
	const char *name; /* NULL if there is none */
	enum interrupt_kind kind;
	enum interrupt_purpose purpose;
};

struct named_culprit {
	struct named_thread thread;
	enum culprit_kind kind;
	int64_t amount;		    /* ns held, or switch-ins */
	struct named_source source; /* the softirq that a ksoftirqd ran */
};

struct named_blame {
	struct cpu_set cpus;
	enum culprit_kind cause;
	struct named_culprit culprits[NAMED_CULPRIT_LIMIT]; /* largest first */
	size_t count;
	struct named_culprit holder; /* the largest of the cause's kind; its amount is 0 if none */
	int64_t cause_amount;	     /* of all of that kind */
	int64_t total;
	int64_t throttled;	  /* the part of `total` that quotas caused */
	struct named_quota quota; /* the one that caused most of it */
};

struct named_frame {
	const char *address;  /* NULL if the trace gives a name instead */
	const char *function; /* NULL if it is not known */
};

/* As struct cause. */
struct named_cause {
	enum cause_kind kind;
	int64_t ns;
	bool asleep;
	bool is_rest; /* it stands for those that a list had no room for */
	int32_t cpu;
	GArray *through;	    /* struct named_thread, nearest first */
	struct named_thread holder; /* under CAUSE_PREEMPTED */
	struct named_source source; /* also the softirq that a holder ran, if it is a ksoftirqd */
	struct named_quota quota;   /* under CAUSE_THROTTLED */
	GArray *stack;		    /* the kernel's struct named_frame, outermost first; or NULL */
	const char *host;	    /* if it lies in the guest's host; otherwise NULL */
};

/* What a vCPU's steal did in its guest. */
struct named_inside {
	const char *host, *session; /* the guest's own */
	enum grounds grounds;
	struct clock_reading clock;
	struct robbed robbed; /* largest first */
};

struct named_interrupts {
	struct {
		struct named_source source;
		int64_t ns;
	} sources[NAMED_CULPRIT_LIMIT]; /* largest first */
	size_t count;
	int64_t total;
};

/* As struct churn. */
struct named_churn {
	uint32_t voluntary, forced, wakeups;
	struct named_wake_pair {
		struct named_thread waker, woken;
		struct named_source source; /* in place of `waker` */
		uint32_t count;
	} pairs[NAMED_CULPRIT_LIMIT];
	size_t count;
};

enum evidence_kind {
	EVIDENCE_STEAL,	     /* `thread` loses a share of its time */
	EVIDENCE_DELAY,	     /* `thread.cgroup` does, and `thread` is the worst hit there */
	EVIDENCE_WAIT,	     /* `thread` and `wait` */
	EVIDENCE_INTERRUPTS, /* `thread` and `interrupts` */
	EVIDENCE_BLOCK,	     /* `thread`, `wait` and `causes` */
	EVIDENCE_SPIKE,	     /* `spike`; the blame counts switches */
	EVIDENCE_CALL,	     /* `thread` and `call` */
	EVIDENCE_LOSS,	     /* `loss` */
	EVIDENCE_OUTAGE,     /* `source` */
	EVIDENCE_LAG,	     /* likewise */
};

struct evidence {
	enum evidence_kind kind;
	GStringChunk *texts; /* holds those below */
	struct named_thread thread;
	GArray *stack; /* the thread's struct named_frame, outermost first; or NULL */
	struct named_blame blame;
	GArray *causes; /* struct named_cause, of the thread's sleep; or NULL. Each record has its
			   own */
	struct named_inside *inside; /* if `thread` is a vCPU and that is known; likewise */
	union {
		struct named_interrupts interrupts;
		struct {
			int64_t length;
			bool open;
		} wait;
		struct {
			double baseline; /* switches a second; negative until it has been learnt */
			bool estimated;
			struct named_churn churn;
		} spike;
		struct {
			const char *function; /* its name, or else its address */
			uint32_t level;
			int64_t length;
			bool open;
			bool within_calls; /* the kernel's thread is still in some call */
			bool has_split;	   /* the kernel's trace knows the thread */
			struct time_split split;
		} call;
		struct {
			struct loss_totals totals;
			bool by_recorder; /* rather than by LTTng */
		} loss;
		struct {
			const char *url;
			const char *problem; /* NULL if it is only silent */
			int64_t round_trip;  /* if it is long enough to explain a lag; or 0 */
		} source;
	};
};

/* Whether its subject is one thread as the scheduler sees it, which may be a vCPU. */
static inline bool evidence_is_about_scheduling(enum evidence_kind kind)
{
	return kind == EVIDENCE_STEAL || kind == EVIDENCE_WAIT || kind == EVIDENCE_INTERRUPTS ||
	       kind == EVIDENCE_BLOCK;
}

/* Each of these keeps its texts in `texts`. */

/* NULL stays NULL. */
const char *name_text(GStringChunk *texts, const char *text);
/* `cgroup` may be NULL for both. */
struct named_cgroup name_cgroup(GStringChunk *texts, const struct cgroup *cgroup);
struct named_quota name_quota(GStringChunk *texts, const struct cgroup *cgroup);
/* A thread counts as a vCPU if it was one at `time`. */
struct named_thread name_thread(GStringChunk *texts, const struct view *view,
				const struct thread *thread, int64_t time);
/* `source` may be 0. */
struct named_source name_source(GStringChunk *texts, const struct view *view, source_id source);
void name_blame(GStringChunk *texts, const struct view *view, const struct blame *blame,
		struct named_blame *named);
/* The stack at `time`. Unref the array. */
GArray *name_stack(GStringChunk *texts, const struct view *view, const struct callstack *stack,
		   int64_t time);

/* The function, or else the address, or else a question mark. */
const char *named_frame_label(const struct named_frame *frame);
