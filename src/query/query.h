/* What a question offers, and what it is given: a request checked against its session's window. */
#pragma once

#include "src/render/render.h"

enum parameter {
	PARAMETER_CPU = 1 << 0,
	PARAMETER_TID = 1 << 1,
	PARAMETER_AT = 1 << 2,
	PARAMETER_RANGE = 1 << 3, /* from and to */
};

struct query {
	const GPtrArray *scopes;
	const struct view *view; /* NULL for a question about the whole watcher */
	const char *host_glob, *session_glob;
	int32_t cpu, tid; /* ID_UNKNOWN if not given */
	int64_t from, to; /* both are the time of a question about one moment */
};

struct question {
	const char *name;
	unsigned takes, needs; /* enum parameter; one that takes none is about the whole watcher */
	bool (*answer)(const struct query *query, json_t *answer, struct failure *failure);
	void (*print)(GString *out, const json_t *answer);
	unsigned topics; /* enum event_topic: without their events, its answer has gaps */
};

/* Whether the names pass the query's globs. */
bool query_selects(const struct query *query, const char *host, const char *session);
bool query_selects_view(const struct query *query, const struct view *view);

/* For answers: the CPU that the query names, or NULL if the host cannot have it. */
const struct cpu *query_cpu(const struct query *query, struct failure *failure);

/* Sets `lossy`: whether the log has a loss in the query's time. */
void query_put_lossy(const struct query *query, const struct loss_log *log, json_t *answer);

/* For print(): the answer's own keys as a table of one row. */
void query_print_row(GString *out, const json_t *answer, const char *columns);
