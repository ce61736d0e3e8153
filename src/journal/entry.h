/* What is written to the journal, as plain data that another thread can take. */
#pragma once

#include "src/journal/journal.h"

struct alert_entry {
	const char *id, *rule, *name, *key, *subject;
	const char *host, *vm, *vm_uuid; /* each may be NULL */
	int64_t since, fired_at, resolved_at;
	const char *firing, *resolved; /* as JSON. The second is NULL while it fires */
	bool is_live;	     /* the next watcher is to carry it on, unless it is resolved */
	const char *debtors; /* those that have to be told of the later record, a line each */
};

/* A recipient has been told of a record, or never will be. */
struct receipt_entry {
	const char *id, *recipient;
	bool resolved;
};

struct total_row {
	enum total_kind kind;
	const char *name, *uuid; /* empty where it has none */
	struct total total;
};

/* One session's totals for (first, last], which lies within a minute. */
struct period_entry {
	const char *host, *session;
	int64_t first, last;
	GArray *rows; /* struct total_row */
};

struct entry {
	enum entry_kind {
		ENTRY_ALERT,
		ENTRY_RECEIPT,
		ENTRY_PERIOD,
	} kind;
	GStringChunk *texts;
	size_t size; /* roughly, in bytes */
	union {
		struct alert_entry alert;
		struct receipt_entry receipt;
		struct period_entry period;
	};
};

struct entry *entry_new(enum entry_kind kind);
void entry_free(gpointer data);
/* A copy that lasts as long as the entry. NULL for NULL. */
const char *entry_text(struct entry *entry, const char *text);

/* Within a transaction. An alert or a period that the journal has already is not counted again. */
void entry_write(struct journal *journal, const struct entry *entry);
