/* The names of one boot's kernel functions, from a file in the form of /proc/kallsyms. */
#pragma once

#include <ev.h>
#include <stdint.h>

struct kernel_symbols;

/*
 * Takes them from `root`/proc/kallsyms, when they are first wanted. With a loop that is done on a
 * worker, and again now and then, since modules come and go. Without one it blocks.
 */
struct kernel_symbols *kernel_symbols_new(const char *root, struct ev_loop *loop);
/* Accepts NULL. */
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Starts reading, if there is a loop, so that the names are there in time. Accepts NULL. */
void kernel_symbols_prepare(struct kernel_symbols *symbols);
/* The function that holds the address, or NULL. It lasts until the next call. Accepts NULL. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);
