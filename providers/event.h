/* The one event type that every source produces and every provider consumes, and its kinds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Sources keep times in [0, TIME_LIMIT), so sums and differences of two cannot overflow. */
#define TIME_LIMIT (INT64_C(1) << 62)
/* The value of a CPU, thread, process or vCPU number that the trace does not give. */
#define ID_UNKNOWN (-1)

/*
 * A thread's name, padded with zeroes. A name of all 16 bytes has no terminator. In an event alone,
 * the padding is whatever the kernel had there: see comm_trim().
 */
struct comm {
	char text[16];
};

/* A span of the batch's text, which is followed there by a zero byte. Empty when zeroed. */
struct event_text {
	uint32_t offset;
	uint32_t length;
};

/* The order means nothing: `event_traits` says what each kind is. */
enum __attribute__((packed)) event_kind {
	EVENT_TIME,    /* nothing else happened up to this time */
	EVENT_SKIPPED, /* one of no use. A stream's first, so that its trace's start is known */
	EVENT_LOSS,
	/* Where a CPU's kernel events begin and end: a ring or a crash leaves some CPUs short. */
	EVENT_STREAM_BEGIN,
	EVENT_STREAM_END,
	EVENT_SWITCH,
	EVENT_WAKING, /* in the waker's context. It starts a wait only where there are no wake-ups
		       */
	EVENT_WAKEUP,
	EVENT_WAKEUP_NEW,
	EVENT_MIGRATE,
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_EXIT,
	EVENT_FREE,
	EVENT_THREAD_DUMP,
	EVENT_THREAD_FACTS, /* what its scheduler events leave out */
	EVENT_THREAD_STATE, /* what it is doing, which unlike a statedump's word can be trusted */
	EVENT_KERNEL_STACK, /* of a thread that has just gone to sleep */
	EVENT_IRQ_ENTRY,
	EVENT_IRQ_EXIT,
	EVENT_VECTOR_ENTRY,
	EVENT_VECTOR_EXIT,
	EVENT_SOFTIRQ_ENTRY,
	EVENT_SOFTIRQ_EXIT,
	EVENT_KVM_ENTRY,
	EVENT_KVM_EXIT,
	EVENT_KVM_OTHER, /* any other event that only a vCPU thread emits */
	EVENT_CALL_ENTRY,
	EVENT_CALL_EXIT,
	EVENT_OBJECT_LOAD,
	EVENT_OBJECT_BUILD_ID,
	EVENT_OBJECT_DEBUG_LINK,
	EVENT_OBJECT_UNLOAD,
	/* The inventory's, with EVENT_THREAD_FACTS. */
	EVENT_PROCESS,
	EVENT_GUEST,
	EVENT_CGROUP,
	EVENT_THROTTLING,
	EVENT_KIND_COUNT,
};

/* EVENT_BIT() of each of some kinds. */
typedef uint64_t event_set;
#define EVENT_BIT(kind) (UINT64_C(1) << (kind))

enum event_domain {
	DOMAIN_NONE, /* a source's own word about a trace, which no tracer emits */
	DOMAIN_KERNEL,
	DOMAIN_USER,
	DOMAIN_HOST, /* schedwatch's own account of a host, which happens on no CPU */
};

/* Where an event names the thread that it is about. */
enum event_subject {
	ABOUT_NOBODY,
	ABOUT_SWITCH,	 /* both threads of `sched_switch` */
	ABOUT_TASK,	 /* `task.tid` */
	ABOUT_PAST_TASK, /* the same, if it is still known */
	ABOUT_EXEC,	 /* `exec.tid` */
	ABOUT_RUNNING,	 /* whichever thread has the CPU */
	ABOUT_ORIGIN,	 /* a `struct event_origin`, which need not be the kernel's numbers */
};

/* What kinds are traced for. One with no topic is read where a trace has it, but not asked for. */
enum event_topic {
	TOPIC_SWITCHES = 1 << 0,
	TOPIC_WAITS = 1 << 1,	  /* the rest of what threads do */
	TOPIC_PROCESSES = 1 << 2, /* which one a thread belongs to */
	TOPIC_VCPUS = 1 << 3,	  /* which threads are vCPUs, whatever their names */
	TOPIC_KVM = 1 << 4,
	TOPIC_CALLS = 1 << 5,
	TOPIC_INTERRUPTS = 1 << 6, /* and who wakes whom */
	TOPICS_OF_SCHEDULER = TOPIC_SWITCHES | TOPIC_WAITS | TOPIC_PROCESSES,
	TOPICS_OF_GUESTS = TOPICS_OF_SCHEDULER | TOPIC_VCPUS,
};

#define EVENT_TRACEPOINT_LIMIT 2

struct event_traits {
	enum event_domain domain;
	enum event_subject subject;
	enum event_topic topic;
	uint8_t text_offset; /* of its struct event_text in struct event; 0 if it has none */
	bool lasting;	     /* it tells of a state, and so is still of use if it comes late */
	const char *tracepoints[EVENT_TRACEPOINT_LIMIT]; /* to enable, as LTTng names them */
	const char *const *aliases; /* other names that are read as this kind; ended by NULL */
};

extern const struct event_traits event_traits[EVENT_KIND_COUNT];

event_set event_kinds_in(enum event_domain domain);
/* `topics` holds enum event_topic. */
event_set event_kinds_on(unsigned topics);

/*
 * The threads that stop a tracer, by name. Where a stopped tracer goes on telling the time, only
 * this gives it away: its trace falls silent while one of them runs. Empty when zeroed.
 */
struct stoppers {
	struct comm names[2];
};

/* Why a thread left its CPU, whichever way the kernel and the tracer encoded that. */
enum __attribute__((packed)) switch_reason {
	SWITCH_RUNNABLE,
	SWITCH_RUNNABLE_OR_FROZEN, /* some kernels report the two alike */
	SWITCH_BLOCKED,
	SWITCH_UNINTERRUPTIBLE, /* blocked, in state D */
	SWITCH_EXITED,
};

static inline bool reason_is_sleep(enum switch_reason reason)
{
	return reason == SWITCH_BLOCKED || reason == SWITCH_UNINTERRUPTIBLE;
}

/*
 * A thread's priority plus PRIORITY_BIAS, or 0 if it is unknown. Without the bias it is as LTTng
 * and top show it: 20 plus the nice value, -100 to -1 for real time, and -101 for a deadline.
 */
typedef uint8_t biased_priority;
#define PRIORITY_BIAS 102
/* What is added to the kernel's own number. */
#define KERNEL_PRIORITY_BIAS 2

/* Set in the id of a cgroup of version 1's cpu controller, whose inode numbers are its own. */
#define CGROUP_V1 (UINT64_C(1) << 63)

/* What EVENT_THREAD_STATE can find a thread doing. */
enum __attribute__((packed)) found_state {
	FOUND_RUNNING,
	FOUND_WAITING, /* for a CPU */
	FOUND_BLOCKED,
	FOUND_UNINTERRUPTIBLE,
};

/* The x86 interrupts that bypass the kernel's handlers, and so have tracepoints of their own. */
enum __attribute__((packed)) interrupt_vector {
	VECTOR_LOCAL_TIMER,
	VECTOR_RESCHEDULE,
	VECTOR_CALL_FUNCTION,
	VECTOR_CALL_FUNCTION_SINGLE,
	VECTOR_IRQ_WORK,
	VECTOR_PLATFORM_IPI,
	VECTOR_THERMAL,
	VECTOR_THRESHOLD,
	VECTOR_DEFERRED_ERROR,
	VECTOR_ERROR,
	VECTOR_SPURIOUS,
	VECTOR_COUNT,
};

/* LTTng's events are VECTOR_PREFIX, one of these names, and "_entry" or "_exit". */
#define VECTOR_PREFIX "x86_irq_vectors_"
extern const char *const vector_names[VECTOR_COUNT];

/* What an exit's reason is a number of. The first three are the kernel's own values. */
enum kvm_isa {
	KVM_ISA_UNKNOWN,
	KVM_ISA_INTEL,
	KVM_ISA_AMD,
	KVM_ISA_ARM64, /* the exception class */
};

#define KVM_REASON_UNKNOWN UINT32_MAX

enum loss_cause {
	LOSS_EVENTS,  /* the tracer's buffers were full */
	LOSS_PACKETS, /* the tracer or the relay overwrote whole packets */
	LOSS_DAMAGE,  /* a packet could not be decoded */
	LOSS_CLOSED,  /* a live stream was closed, and its last packets withheld */
	LOSS_CUT,     /* reading broke off, and could not go on from there */
	LOSS_STALL,   /* one stream fell silent, and the others went on without it */
};

/* Who emitted a user-space event: its vpid, vtid and pid_ns contexts. */
struct event_origin {
	int32_t pid;
	int32_t tid;
	uint32_t pid_namespace; /* 0 if not traced */
};

/* Numbers are as the trace gave them: providers check their range. */
struct event {
	int64_t time; /* ns since the epoch */
	int32_t cpu;
	enum event_kind kind;
	uint8_t channel; /* which of its trace's recorded it; only its source has a use for this */
	union {
		/* Events may be missing anywhere from `time` to `until`, on `cpu` or, if unknown,
		 * all. */
		struct {
			int64_t until;
			uint64_t
				count; /* events for LOSS_EVENTS, otherwise packets; 0 if unknown */
			enum loss_cause cause;
			bool user_space;
		} loss;
		/* It comes after the stream's last event, and says how far the stream vouches. */
		struct {
			int64_t until;
		} stream_end;
		struct {
			struct comm prev_comm;
			struct comm next_comm;
			int32_t prev_tid;
			int32_t next_tid;
			int32_t prev_pid; /* from the pid context, if traced */
			enum switch_reason reason;
			biased_priority prev_priority, next_priority;
		} sched_switch;
		/* Wake-ups, migration, fork (the child), exit, free, and accounts of a thread. */
		struct {
			struct comm comm;
			int32_t tid;
			int32_t pid;	    /* fork, the statedump and facts */
			int32_t target_cpu; /* wake-ups, migration and the state */
			/* The rest are facts, which leave what they do not know as it was. */
			int32_t vcpu_index; /* if `is_vcpu`; may be ID_UNKNOWN */
			uint64_t cgroup; /* the inode number of its folder in cgroup2; 0 if unknown
					  */
			biased_priority priority;
			bool is_vcpu;
			enum found_state state; /* EVENT_THREAD_STATE alone */
			/*
			 * Unless it is 0, this wake-up also stands for its waking, which was its
			 * CPU's previous event, that many ns earlier.
			 */
			uint32_t waking_lead;
		} task;
		struct {
			struct event_text
				frames; /* 64-bit little-endian addresses, innermost first */
			int32_t tid;
			bool implied; /* by a switch's context: the trace has no such event */
		} kernel_stack;
		struct {
			struct event_text name; /* of the handler, in EVENT_IRQ_ENTRY */
			int32_t number;		/* of the IRQ, the softirq or the vector */
			enum interrupt_vector vector;
		} interrupt;
		struct {
			struct event_text filename;
			int32_t tid;
			int32_t old_tid;
		} exec;
		/* An exit, or an entry, which has at most `vcpu_id`. */
		struct {
			uint32_t reason;
			uint32_t isa; /* enum kvm_isa, if the trace is sound */
			int32_t vcpu_id;
		} kvm;
		/* A function is an address or a name. A fast exit has neither. */
		struct {
			struct event_origin origin;
			bool fast; /* exits of this kind of entry do not say what they leave */
			uint64_t address;
			struct event_text name;
			uint64_t site; /* the address that it returns to; 0 if not traced */
		} call;
		/* A program or shared library in a process, identified by its base address. */
		struct {
			struct event_origin origin;
			bool position_independent;
			bool dumped; /* listed by a statedump, and so maybe loaded long before */
			uint64_t base;
			uint64_t size;		/* EVENT_OBJECT_LOAD */
			struct event_text data; /* the path, the raw build id, or the link's name */
		} object;
		struct {
			struct event_text executable; /* empty if unknown */
			uint64_t cgroup; /* of those of its threads that have no facts to say so */
			int32_t pid;
		} process;
		struct {
			struct event_text name;	      /* empty if it has none */
			uint64_t uuid_high, uuid_low; /* likewise 0 */
			int32_t pid;
		} guest;
		/* It comes after its parent's. */
		struct {
			struct event_text path; /* from the hierarchy's root, which is "/" */
			uint64_t id;
			uint64_t quota_us,
				period_us; /* its own limit; the quota is 0 if it has none */
		} cgroup;
		/* What a cgroup's own quota has done to it in all its life, as of now. */
		struct {
			uint64_t cgroup;
			uint64_t ns;	  /* summed over CPUs, and counted as each throttle ends */
			uint64_t periods; /* in which it was throttled */
		} throttling;
	};
};

_Static_assert(sizeof(struct event) == 64, "an event is one cache line");

/* Whether it is among a batch's `trace_events`. */
static inline bool event_is_counted(const struct event *event)
{
	return event_traits[event->kind].domain != DOMAIN_NONE &&
	       !(event->kind == EVENT_KERNEL_STACK && event->kernel_stack.implied);
}

/* Events in time order. Everything here is the source's, and lasts for one call. */
struct event_batch {
	const struct event *events;
	size_t count;
	const char *text;
	uint64_t trace_events; /* the trace's own events that this batch covers, used or not */
};

static inline const char *event_text_of(const struct event_batch *batch, struct event_text text)
{
	return text.length ? batch->text + text.offset : "";
}
