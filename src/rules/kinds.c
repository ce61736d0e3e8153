#include "src/rules/kinds.h"

extern const struct rule_kind vcpu_preemption_rule, vcpu_stall_rule, context_switch_spike_rule,
	run_queue_latency_rule, slow_function_rule, trace_loss_rule, source_down_rule,
	source_lagging_rule, vcpu_interrupts_rule, long_block_rule, cgroup_preemption_rule;

const struct rule_kind *const rule_kinds[] = {
	&vcpu_preemption_rule,	 &vcpu_stall_rule,	  &context_switch_spike_rule,
	&run_queue_latency_rule, &slow_function_rule,	  &trace_loss_rule,
	&source_down_rule,	 &source_lagging_rule,	  &vcpu_interrupts_rule,
	&long_block_rule,	 &cgroup_preemption_rule, NULL,
};
