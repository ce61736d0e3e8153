/* Turns the probes' records into events. It keeps no state, and does no I/O. */
#pragma once

#include "live/recorder/record.h"
#include "providers/event.h"

#include <glib.h>
#include <string.h>

/* What the probes give: the scheduler's events with stacks, and those of the other `topics`. */
event_set record_event_kinds(unsigned topics);

/* In bytes; 0 if there is no such kind. */
size_t record_size(const struct record_head *record);

/*
 * `record` is whole, and was written on `cpu`. `clock_offset` takes its time to the epoch. Text is
 * appended to `text`, with no terminator.
 */
void record_decode(const struct record_head *record, int32_t cpu, int64_t clock_offset,
		   struct event *event, GString *text);

/* Each of these two fills all of its member of the event's union. */

static inline void record_decode_switch(const struct switch_record *restrict record,
					struct event *restrict event)
{
	memcpy(&event->sched_switch.prev_comm, &record->prev_comm, sizeof(struct comm));
	memcpy(&event->sched_switch.next_comm, &record->next_comm, sizeof(struct comm));
	event->sched_switch.prev_tid = record->prev.number;
	event->sched_switch.next_tid = record->next_tid;
	event->sched_switch.prev_pid = record->prev_pid;
	event->sched_switch.reason = (enum switch_reason) record->prev.detail;
	event->sched_switch.prev_priority = record->prev.priority;
	event->sched_switch.next_priority = record->prev.next_priority;
}

static inline void record_decode_task(const struct task_record *restrict record,
				      struct event *restrict event)
{
	memcpy(&event->task.comm, &record->comm, sizeof(struct comm));
	event->task.tid = record->record.number;
	event->task.pid = record->pid;
	event->task.target_cpu = record->cpu;
	event->task.vcpu_index = ID_UNKNOWN;
	event->task.cgroup = 0;
	event->task.priority = record->record.priority;
	event->task.is_vcpu = false;
	event->task.state = 0;
	event->task.waking_lead = 0;
}

#define COMMON_RECORD_SIZE_LIMIT sizeof(struct switch_record)

static inline bool record_is_common(const struct record_head *record)
{
	return record->kind == RECORD_SWITCH || record->kind == RECORD_WAKING ||
	       record->kind == RECORD_WAKEUP;
}

/* The short way with a common record, which returns its size. Any other gives 0, and no event. */
static inline size_t record_decode_common(const struct record_head *restrict record, int32_t cpu,
					  int64_t clock_offset, struct event *restrict event)
{
	const void *whole = record;

	event->time = (int64_t) record->time + clock_offset;
	event->cpu = cpu;
	event->channel = 0;
	if (record->kind == RECORD_SWITCH) {
		event->kind = EVENT_SWITCH;
		record_decode_switch(whole, event);
		return sizeof(struct switch_record);
	}
	if (!record_is_common(record))
		return 0;
	event->kind = record->kind == RECORD_WAKING ? EVENT_WAKING : EVENT_WAKEUP;
	record_decode_task(whole, event);
	return sizeof(struct task_record);
}
