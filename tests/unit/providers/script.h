/* Feeds hand-written events to a host. Times are in ms from an arbitrary start. */
#pragma once

#include "providers/host.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SCRIPT_START (1000 * NS_PER_S)
#define MS(ms) ((int64_t) (ms) *NS_PER_MS)
#define AT(ms) (SCRIPT_START + MS(ms))

/* A cmocka fixture: `*state` is a host that keeps a minute of history. */
int script_setup(void **state);
int script_teardown(void **state);
#define script_test(function) \
	cmocka_unit_test_setup_teardown(function, script_setup, script_teardown)

void script_event(struct host *host, struct event event, const char *text);
void script_time(struct host *host, int64_t ms);

/* Threads keep the names they have; one that has none is called tN. */
void script_switch(struct host *host, int64_t ms, int32_t cpu, int32_t prev,
		   enum switch_reason reason, int32_t next);

/* A wake-up or a migration towards CPU `number`, or a fork or a statedump in process `number`. */
void script_task(struct host *host, int64_t ms, enum event_kind kind, int32_t tid, int32_t number,
		 const char *name);
/* A waking by whatever `cpu` is doing, and then the wake-up. */
void script_wake(struct host *host, int64_t ms, int32_t cpu, int32_t tid, int32_t target_cpu);
/* An entry or an exit. `number` is a softirq's, an IRQ's or an enum interrupt_vector. */
void script_interrupt(struct host *host, int64_t ms, int32_t cpu, enum event_kind kind,
		      int32_t number, const char *name);
void script_loss(struct host *host, int64_t ms, int32_t cpu, int64_t until_ms, uint64_t count);
void script_user_loss(struct host *host, int64_t ms, int64_t until_ms);
void script_call(struct host *host, int64_t ms, enum event_kind kind, int32_t tid, uint64_t address,
		 bool fast);

struct thread *script_thread(const struct host *host, int32_t tid);
