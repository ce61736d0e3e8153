/* What a question offers, and what it is given: a request checked against its session's window. */
#pragma once

#include "src/render/render.h"

enum parameter {
	PARAMETER_CPU = 1 << 0,
	PARAMETER_TID = 1 << 1,
	PARAMETER_AT = 1 << 2,
	PARAMETER_RANGE = 1 << 3, /* from and to */
	PARAMETER_VM = 1 << 4,
	PARAMETER_OUTPUT = 1 << 5,
	PARAMETER_PID = 1 << 6,
	PARAMETER_GROUPS = 1 << 7, /* by, comm and cgroup */
};

enum query_grouping {
	BY_THREAD,
	BY_PROCESS,
	BY_CGROUP,
	QUERY_GROUPING_COUNT,
};

/* A request's selectors. Each may be NULL. */
struct query_choice {
	struct selector *host, *session, *vm, *comm, *cgroup;
};

struct query {
	const json_t *request;
	const GPtrArray *scopes, *ended;
	const struct view *view; /* NULL for a question about the whole watcher */
	struct query_choice choice;
	int32_t cpu, tid; /* ID_UNKNOWN if not given */
	int64_t from, to; /* both are the time of a question about one moment */
};

struct question {
	const char *name;
	unsigned takes, needs; /* enum parameter */
	bool (*answer)(const struct query *query, json_t *answer, struct failure *failure);
	void (*print)(GString *out, const json_t *answer);
	unsigned topics; /* enum event_topic: without their events, its answer has gaps */
	bool of_watcher; /* as a whole, and not of one session */
	bool is_own;	 /* it needs nothing from a guest's or a host's session */
};

/* Clear the choice afterwards, whether or not this fails. */
bool query_choose(const json_t *request, struct query_choice *choice, struct failure *failure);
void query_choice_clear(struct query_choice *choice);

/* Whether the names pass the choice. */
bool query_selects(const struct query_choice *choice, const char *host, const char *session);
bool query_selects_view(const struct query *query, const struct view *view);

/* Whether the guest, which may be NULL, passes the choice. */
bool query_selects_guest(const struct query *query, const struct guest *guest);

/* What the request's `by` says. QUERY_GROUPING_COUNT, with a failure, if that is none of them. */
enum query_grouping query_grouping(const json_t *request, struct failure *failure);

/* The most spans of history that an answer may read. */
size_t query_work(const struct query *query);

/* For answers: the life that the query's tid had in its time, or NULL if it has had none. */
const struct thread *query_thread(const struct query *query, struct failure *failure);
/* For answers: the CPU that the query names, or NULL if the host cannot have it. */
const struct cpu *query_cpu(const struct query *query, struct failure *failure);

/* Sets `lossy`: whether the log has a loss in the query's time. */
void query_put_lossy(const struct query *query, const struct loss_log *log, json_t *answer);

/* For print(): a line with the answer's range. */
void query_print_range(GString *out, const json_t *answer);
/* For print(): the answer's own keys as a table of one row. */
void query_print_row(GString *out, const json_t *answer, const char *columns);
