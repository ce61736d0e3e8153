#include "src/analysis/analysis.h"

#include "live/system/clock.h"

void analysis_open(struct analysis *analysis, struct runtime *runtime, struct outputs *outputs)
{
	*analysis = (struct analysis){
		.runtime = runtime,
		.outputs = outputs,
		.alerts = { outputs_sink(outputs), &runtime->counters, clock_wall_ns,
			    .scopes = g_ptr_array_new() },
		.sessions = g_ptr_array_new(),
	};
}

void analysis_close(struct analysis *analysis)
{
	g_ptr_array_unref(analysis->sessions);
	g_ptr_array_unref(analysis->alerts.scopes);
	symbols_free(analysis->names.symbols);
}

void analysis_configure(struct analysis *analysis, const struct analysis_settings *settings,
			const GPtrArray *rules)
{
	symbols_free(analysis->names.symbols);
	analysis->names = (struct names){ settings->guest_names, symbols_new(settings->sysroot) };
	analysis->settings = settings;
	alerts_set_rules(&analysis->alerts, rules);
}
