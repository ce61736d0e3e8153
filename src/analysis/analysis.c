#include "src/analysis/analysis.h"

#include "live/system/clock.h"

#define LIVE_PAST_LIMIT 128

void analysis_open(struct analysis *analysis, struct runtime *runtime, struct outputs *outputs)
{
	*analysis = (struct analysis){
		.runtime = runtime,
		.outputs = outputs,
		.alerts = { outputs_sink(outputs), &runtime->counters, clock_wall_ns,
			    .scopes = g_ptr_array_new(), .ended = g_ptr_array_new(),
			    .past_limit = runtime->live ? LIVE_PAST_LIMIT : 0 },
		.sessions = g_ptr_array_new(),
		.history_share = SIZE_MAX,
	};
	joining_open(&analysis->joining, runtime, &analysis->names);
}

static void release_names(struct names *names)
{
	symbols_free(names->symbols);
	kernel_symbols_free(names->own_kernel);
	kernel_symbols_free(names->given_kernel);
}

void analysis_close(struct analysis *analysis)
{
	joining_close(&analysis->joining);
	g_ptr_array_unref(analysis->sessions);
	g_ptr_array_unref(analysis->alerts.scopes);
	g_ptr_array_unref(analysis->alerts.ended);
	carried_release(&analysis->alerts.carried);
	release_names(&analysis->names);
}

void analysis_configure(struct analysis *analysis, const struct analysis_settings *settings,
			const GPtrArray *rules)
{
	struct ev_loop *loop = analysis->runtime->live ? analysis->runtime->loop : NULL;
	const char *root = settings->sysroot;
	const bool has_root = root && root[strspn(root, "/")];

	release_names(&analysis->names);
	analysis->names = (struct names){ settings->guest_names, settings->guest_sessions,
					  symbols_new(root), kernel_symbols_new("/", loop),
					  has_root ? kernel_symbols_new(root, loop) : NULL };
	analysis->settings = settings;
	joining_configure(&analysis->joining, !settings->no_join);
	alerts_set_rules(&analysis->alerts, rules);
}
