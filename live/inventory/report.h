/* What one round of scanning has to tell. */
#pragma once

#include "live/inventory/lookups.h"
#include "providers/event.h"

#include <glib.h>

struct report {
	GArray *events; /* struct event */
	GString *text;
	GArray *guests;	     /* struct lookup: every guest that there is, oldest first */
	GPtrArray *warnings; /* constants */
};

void report_init(struct report *report);
void report_release(struct report *report);

/* Appends an event with no fields. The pointer lasts until the next. */
struct event *report_add(struct report *report, enum event_kind kind);
/* NULL counts as empty. */
struct event_text report_text(struct report *report, const char *text);
