/* The terminal, through curses: pages out, keys in. */
#ifndef SRC_TOP_TERMINAL_H
#define SRC_TOP_TERMINAL_H

#include "live/system/failure.h"
#include "src/top/page.h"

/* A key is one of these, or else an ASCII character. */
enum input {
	INPUT_NONE = 0,
	INPUT_UP = 128,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_REDRAW, /* after a resize, or any other key */
	INPUT_QUIT,   /* a signal asks for it, or the terminal has gone */
};

struct terminal;

struct terminal *terminal_open(struct failure *failure);

/* Leaves the terminal as it was found. */
void terminal_close(struct terminal *terminal);

/* Waits up to that long for a key. */
int terminal_read(struct terminal *terminal, int wait_ms);

int terminal_height(const struct terminal *terminal);

/* Begins a page that suits the terminal. */
void terminal_page(const struct terminal *terminal, struct page *page);

/* A frame is drawn in this order: erased, each line put from a row of some page, and shown. */
void terminal_erase(struct terminal *terminal);
void terminal_put(struct terminal *terminal, int line, const struct page *page, guint row);
void terminal_flush(struct terminal *terminal);

#endif
