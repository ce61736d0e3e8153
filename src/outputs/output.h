/* An output: something that takes alerts or figures out of the program. */
#pragma once

#include "src/alerts/alert.h"
#include "src/outputs/pacer.h"

/* What an output may use. It lasts for the whole run. */
struct output_context {
	struct runtime *runtime;
	struct alerts *alerts;
	bool runs_hooks; /* some output hands records to programs, which may look for their files */
	struct pacer *records; /* an errand that is added comes after every record so far */

	/* For an output with recipients: one has been told of a record, or never will be. */
	void (*sign)(void *context, const char *recipient, const struct record *record);
	void *context;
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

	bool acts; /* on the world outside, and so has only its presets in a dry run */
	/* As in struct alert_sink. The first output to name one has it. */
	char *(*name_incident)(void *self, const struct view *view, const struct record *record);
	/* It may keep a reference, and must not drop the record unless the run is live. */
	void (*deliver)(void *self, const struct record *record);
	void (*update)(void *self, const struct record *current);
	/* Whether, as it is configured, it looks further back than the rules do. */
	bool (*reads_history)(const void *self);
	/* After each tick of a session. */
	void (*advance)(void *self, const struct view *view);
	/*
	 * Before and after a session's last alerts resolve. The view goes with the second, when
	 * their records may still be on their way.
	 */
	void (*session_ending)(void *self, const struct view *view);
	void (*session_ended)(void *self, const struct view *view);
	/* How many records it has yet to get rid of. The program waits for 0 before it exits. */
	size_t (*backlog)(const void *self);

	/*
	 * Time is up, and from now on it does only what somebody counts on, unless the journal
	 * keeps that for the next watcher. `owed` is the backlog of such things.
	 */
	void (*hurry)(void *self, bool hands_over);
	size_t (*owed)(const void *self);

	/* An output with these gets a record only once the journal has it. Names are for g_free().
	 */
	void (*list_recipients)(const void *self, GPtrArray *names);
	/* If that recipient is its own: an earlier watcher owed it the record, and perhaps its
	 * firing. */
	void (*resume)(void *self, const char *recipient, const struct record *record,
		       bool has_heard);
};
