/* The terminal, through curses: pages out, keys in. */
#pragma once

#include "live/system/failure.h"
#include "src/top/page.h"

#include <ev.h>

/* A key is one of these, or else an ASCII character. */
enum keypress {
	KEYPRESS_UP = 128,
	KEYPRESS_DOWN,
	KEYPRESS_LEFT,
	KEYPRESS_RIGHT,
	KEYPRESS_PAGE_UP,
	KEYPRESS_PAGE_DOWN,
	KEYPRESS_HOME,
	KEYPRESS_END,
	KEYPRESS_REDRAW, /* after a resize, or any other key */
};

struct terminal;

typedef void terminal_handler(void *context, int key);

/* Keys go to `handler`. Breaks the loop on q, on a signal to end, and when the terminal has gone.
 */
struct terminal *terminal_open(struct ev_loop *loop, terminal_handler *handler, void *context,
			       struct failure *failure);

/* Leaves the terminal as it was found. */
void terminal_close(struct terminal *terminal);

int terminal_height(void);

/* Begins a page that suits the terminal. */
void terminal_page(const struct terminal *terminal, struct page *page);

/* Leaves out `skipped` rows after the `pinned` ones. The page's last row goes at the foot. */
void terminal_show(const struct terminal *terminal, const struct page *page, int pinned,
		   int skipped);
