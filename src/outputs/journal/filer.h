/*
 * --state-dir. Every record passes through here on its way to hooks and Alertmanager, so that
 * nobody hears of an alert that a crash would then have the next watcher forget.
 */
#pragma once

#include "src/alerts/alert.h"
#include "src/outputs/journal/recall.h"

struct journal_settings {
	char *folder;
	double keep, size; /* ns, which may be OPTION_UNSET; and bytes */
};

extern const struct option_group journal_options;

struct filer_sink {
	/* Adds the name of each that is told of records, for g_free(). */
	void (*list_recipients)(void *context, GPtrArray *names);
	/* A record, in its order, once it is safe. */
	void (*pass)(void *context, const struct record *record);
	void *context;
};

struct filer;

struct filer *filer_new(struct runtime *runtime, struct alerts *alerts,
			const struct filer_sink *sink);
void filer_free(struct filer *filer);

/* The first call opens the journal, if there is one, and has the alerts in it carried on. */
bool filer_configure(struct filer *filer, const struct journal_settings *settings,
		     struct failure *failure);
/* After that: calls `resume` for each debt of a present recipient, once, and cancels the rest. */
void filer_collect(struct filer *filer,
		   void (*resume)(void *context, const char *recipient, const struct debt *debt));

/* Whether the next watcher will find what this one leaves. */
bool filer_can_hand_over(const struct filer *filer);

void filer_deliver(struct filer *filer, const struct record *record);
void filer_overhear(struct filer *filer, const struct view *view, const struct record *record);
/* The recipient has been told of the record, or never will be. */
void filer_sign(struct filer *filer, const char *recipient, const struct record *record);

/* After each tick of a session, and as it ends. */
void filer_advance(struct filer *filer, const struct view *view, bool ending);
size_t filer_backlog(const struct filer *filer);
