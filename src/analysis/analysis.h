/* What the sessions under analysis share. */
#pragma once

#include "live/reader.h"
#include "src/analysis/joining.h"
#include "src/outputs/outputs.h"

struct analysis_settings {
	double history;				     /* ns */
	double history_memory, total_history_memory; /* bytes, for each session and for all */
	bool history_is_given;
	char *sysroot;
	GHashTable *guest_names, *guest_sessions; /* as in struct names */
	bool no_join;
	struct reader_options reader;
};

extern const struct option_group analysis_options;

struct analysis {
	struct runtime *runtime;
	struct outputs *outputs;
	struct alerts alerts;
	struct names names;
	struct joining joining;
	GPtrArray *sessions; /* struct session, oldest first; each adds and removes itself */

	size_t history_share; /* the most bytes of the total that one session may hold for now */
	guint ticks_unshared; /* of all sessions, since that was worked out */

	const struct analysis_settings *settings;
	bool wants_totals; /* for each vCPU at each tick, alert or not */
	bool advises;	   /* in the log, on what keeps a session from being seen whole */
};

/* `analysis` must not move. It takes sessions once it has been configured. */
void analysis_open(struct analysis *analysis, struct runtime *runtime, struct outputs *outputs);
/* End the sessions first. */
void analysis_close(struct analysis *analysis);
/* Both have to last until the next call. Have each session follow afterwards. */
void analysis_configure(struct analysis *analysis, const struct analysis_settings *settings,
			const GPtrArray *rules);
