/* The terminal, through curses: pages out, keys in. */
#pragma once

#include "live/system/failure.h"
#include "src/top/page.h"

#include <curses.h>

/* `key` is as getch() returns it. A change of size comes as KEY_RESIZE. */
typedef void terminal_handler(void *context, int key);

/* Breaks the default loop on q, on a signal to end, and when the terminal has gone. */
bool terminal_open(terminal_handler *handler, void *context, struct failure *failure);

/* Leaves the terminal as it was found. */
void terminal_close(void);

/* Begins a page that suits the terminal. Unref its rows when it has been shown. */
void terminal_page(struct page *page);

/* Leaves out `skipped` rows after the `pinned` ones. The page's last row goes at the foot. */
void terminal_show(const struct page *page, int pinned, int skipped);
