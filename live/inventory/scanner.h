/* The part of the inventory that reads /proc and /sys, a round at a time. It may block. */
#pragma once

#include "live/inventory/report.h"

#define SCANNER_ROUND_S 0.2

struct scanner;

/* Reads nothing yet. It is counted by reference, and used by one thread at a time. */
struct scanner *scanner_new(const char *proc, const char *sys);
struct scanner *scanner_ref(struct scanner *scanner);
void scanner_unref(struct scanner *scanner);

/* Reports what has changed, and whatever is due to be told again; with `whole`, that is all. */
void scanner_round(struct scanner *scanner, bool whole, struct report *report);
