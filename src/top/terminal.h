/* The terminal, through curses: pages out, keys in. */
#pragma once

#include "live/system/failure.h"
#include "src/top/page.h"

#include <curses.h>
#include <ev.h>

struct terminal;

/* `key` is as getch() returns it. A change of size comes as KEY_RESIZE. */
typedef void terminal_handler(void *context, int key);

/* Keys go to `handler`. Breaks the loop on q, on a signal to end, and when the terminal has gone.
 */
struct terminal *terminal_open(struct ev_loop *loop, terminal_handler *handler, void *context,
			       struct failure *failure);

/* Leaves the terminal as it was found. */
void terminal_close(struct terminal *terminal);

/* Begins a page that suits the terminal. Unref its rows when it has been shown. */
void terminal_page(const struct terminal *terminal, struct page *page);

/* Leaves out `skipped` rows after the `pinned` ones. The page's last row goes at the foot. */
void terminal_show(const struct terminal *terminal, const struct page *page, int pinned,
		   int skipped);
