/* Lines of styled text, as wide as the terminal and as many as it takes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <wchar.h>

/* Below this width, tables leave out their lesser columns. */
#define NARROW_WIDTH 60

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_BOLD,
	STYLE_BAR, /* reversed */
	STYLE_CALM,
	STYLE_WARNING,
	STYLE_CRITICAL,
	STYLE_COUNT,
};

struct glyph {
	wchar_t character;
	enum style style;
};

struct page {
	int width;
	bool unicode;	 /* otherwise it holds only ASCII */
	GPtrArray *rows; /* each a GArray of struct glyph */
	int column;	 /* where the last row ends */
	guint pinned;	 /* how many rows at the top do not scroll */
};

/* Begins a row. The functions below add to it, and cut off what does not fit. */
void page_row(struct page *page);

/* Whatever the terminal could take for anything but text is spelt out. */
void page_text(struct page *page, enum style style, const char *text);
void page_format(struct page *page, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Such text at the start of a new row. */
void page_line(struct page *page, enum style style, const char *text);

/* Text in exactly that many columns, and a space. A negative width puts it to the right. */
void page_cell(struct page *page, enum style style, int width, const char *text);

/* Text that goes on in further rows, which are indented. */
void page_wrap(struct page *page, enum style style, const char *text);

/* Keeps that many rows, at least one, and ends the last with `ending`, in printable ASCII. */
void page_cut(struct page *page, guint row_count, enum style style, const char *ending);

/* A bar whose height is `fraction` of a row. */
void page_bar(struct page *page, enum style style, double fraction);

/* Spaces up to that column. */
void page_pad(struct page *page, enum style style, int column);
