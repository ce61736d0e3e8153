#include "src/top/page.h"

#include "src/util/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define WRAP_INDENT 2

void page_row(struct page *page)
{
	g_ptr_array_add(page->rows, g_array_new(FALSE, FALSE, sizeof(struct glyph)));
	page->column = 0;
}

/* Where a wide character does not fit, the row ends. */
static void put(struct page *page, enum style style, wchar_t character)
{
	const struct glyph glyph = { character, style };

	page->column += wcwidth(character);
	if (page->column <= page->width)
		g_array_append_val(page->rows->pdata[page->rows->len - 1], glyph);
}

/* The text in characters that each take one or two columns. For g_free(). */
static wchar_t *showable(const struct page *page, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *composed = g_utf8_normalize(printable, -1, G_NORMALIZE_NFC);
	wchar_t *characters = g_new0(wchar_t, (size_t) g_utf8_strlen(composed, -1) + 1);
	size_t count = 0;

	for (const char *next = composed; *next; next = g_utf8_next_char(next)) {
		const wchar_t character = (wchar_t) g_utf8_get_char(next);

		characters[count++] = character < 0x7f || (page->unicode && wcwidth(character) > 0)
					      ? character
					      : L'?';
	}
	return characters;
}

void page_text(struct page *page, enum style style, const char *text)
{
	g_autofree wchar_t *characters = showable(page, text);

	for (const wchar_t *next = characters; *next; next++)
		put(page, style, *next);
}

void page_line(struct page *page, enum style style, const char *text)
{
	page_row(page);
	page_text(page, style, text);
}

void page_format(struct page *page, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	page_text(page, style, text);
}

void page_pad(struct page *page, enum style style, int column)
{
	while (page->column < column)
		put(page, style, L' ');
}

void page_cell(struct page *page, enum style style, int width, const char *text)
{
	g_autofree wchar_t *characters = showable(page, text);
	const int length = wcswidth(characters, wcslen(characters));
	const int end = page->column + ABS(width);
	const bool cut = length > ABS(width);

	if (width < 0)
		page_pad(page, style, end - length);
	for (const wchar_t *next = characters; *next && page->column + wcwidth(*next) <= end - cut;
	     next++)
		put(page, style, *next);
	if (cut && width)
		put(page, style, page->unicode ? L'…' : L'~');
	page_pad(page, style, end + 1);
}

void page_wrap(struct page *page, enum style style, const char *text)
{
	wchar_t *characters = showable(page, text);

	for (const wchar_t *next = characters; *next; next++) {
		const bool begins_word = next == characters || next[-1] == L' ';
		const int needed = wcswidth(next, begins_word ? wcscspn(next, L" ") : 1);

		if (*next != L' ' && page->column > WRAP_INDENT &&
		    page->column + needed > page->width) {
			page_row(page);
			page_pad(page, STYLE_PLAIN, WRAP_INDENT);
		}
		put(page, style, *next);
	}
	g_free(characters);
}

void page_cut(struct page *page, guint row_count, enum style style, const char *ending)
{
	g_ptr_array_set_size(page->rows, (gint) row_count);

	GArray *row = page->rows->pdata[row_count - 1];
	const int room = page->width - (int) strlen(ending);
	guint kept = 0;

	for (page->column = 0; kept < row->len; kept++) {
		const int width = wcwidth(g_array_index(row, struct glyph, kept).character);

		if (page->column + width > room)
			break;
		page->column += width;
	}
	g_array_set_size(row, kept);
	for (; *ending; ending++)
		put(page, style, (unsigned char) *ending);
}

void page_bar(struct page *page, enum style style, double fraction)
{
	const wchar_t *bars = page->unicode ? L"▁▂▃▄▅▆▇█" : L"_.:-=+*#";

	put(page, style, bars[lround(CLAMP(fraction, 0, 1) * 7)]);
}
