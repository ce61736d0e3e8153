/* An output: something that takes alerts or figures out of the program. */
#pragma once

#include "src/alerts/alert.h"

/* What an output may use. It lasts for the whole run. */
struct output_context {
	struct runtime *runtime;
	const struct alerts *alerts;
	bool runs_hooks; /* some output hands records to programs, which may look for their files */
};

/*
 * Every output exists for the whole run, and does nothing unless its settings ask for it. None may
 * block. `self` is a struct of `size` bytes, zeroed at first. Members after close() are optional.
 */
struct output_kind {
	struct option_group options;
	size_t size;
	void (*open)(void *self, const struct output_context *context);
	/* At the start and at each reload, with its options' struct, which lasts until the next. */
	bool (*configure)(void *self, const void *settings, struct failure *failure);
	/* Gives up what is left, and logs what was dropped. */
	void (*close)(void *self);

	/* As in struct alert_sink. The first output to name one has it. */
	char *(*name_incident)(void *self, const struct view *view, const struct record *record);
	/* It may keep a reference, and must not drop the record unless the run is live. */
	void (*deliver)(void *self, const struct view *view, const struct record *record);
	/* After each tick of a session. */
	void (*advance)(void *self, const struct view *view);
	/* Before and after a session's last alerts resolve. The view goes with the second. */
	void (*session_ending)(void *self, const struct view *view);
	void (*session_ended)(void *self, const struct view *view);
	/* How many records it has yet to get rid of. The program waits for 0 before it exits. */
	size_t (*backlog)(const void *self);
};
