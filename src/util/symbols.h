/* Function names from ELF files on this machine, through elfutils. Never uses the network. */
#pragma once

#include "providers/object.h"

struct symbols;

/* Looks for files under `sysroot`, or under / if it is NULL. */
struct symbols *symbols_new(const char *sysroot);
void symbols_free(struct symbols *symbols);

/*
 * Names the function at `address` in the traced process, or returns NULL. The name lasts until
 * the next call. Only the first lookup in a file reads it; one that is missing or whose build id
 * differs is logged once.
 */
const char *symbols_lookup(struct symbols *symbols, const struct object *object, uint64_t address);
