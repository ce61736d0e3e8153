/* A copy of the ledger's figures at one moment, which another thread can write out. */
#pragma once

#include "src/outputs/metrics/ledger.h"

/* Of an account's pointers, only a session's `cpus` may be followed. */
struct statement {
	GArray *accounts[ACCOUNT_LEVEL_COUNT];
	GPtrArray *labels[ACCOUNT_LEVEL_COUNT];
	GStringChunk *texts;
};

struct statement *statement_new(const struct ledger *ledger);
void statement_free(struct statement *statement);
