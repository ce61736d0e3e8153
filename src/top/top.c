#include "src/top/top.h"

#include "src/top/parts.h"
#include "src/top/terminal.h"
#include "src/top/views.h"

#include <inttypes.h>

#define KEY_WAIT_MS 100
#define FIRST_ANSWER_NS NS_PER_S
#define FROZEN_AFTER_S 2
/* With less room than this under them, pinned rows scroll like the rest. */
#define LEAST_SCROLLING_ROWS 2
#define ESCAPE '\033'

typedef void view(struct page *page, const struct scene *scene);

struct top {
	struct poller *poller;
	struct terminal *terminal;
	struct board board;
	struct failure trouble; /* why the last question failed; empty if it did not */
	int64_t frozen_s;	/* how long the one under way has taken, once that is too long */
	view *view;		/* NULL until a key chooses one */
	int chosen;		/* an index into the board's sessions */
	int scroll;
};

static const json_t *chosen_session(const struct top *top)
{
	const GPtrArray *sessions = top->board.sessions;

	return sessions && sessions->len ? sessions->pdata[top->chosen] : NULL;
}

static view *current_view(const struct top *top)
{
	if (top->view)
		return top->view;
	return board_count(&top->board) > 1 ? view_hosts : view_guests;
}

/* Once a key has been pressed, the choice follows its session wherever that is sorted to. */
static void take_news(struct top *top, const struct poller_news *news)
{
	g_autofree char *url = g_strdup(json_get_text(chosen_session(top), "url", NULL));

	top->trouble = news->failure;
	if (!news->answer)
		return;
	top->trouble.message[0] = '\0';
	board_update(&top->board, news->answer);
	top->chosen = 0;
	for (guint i = 0; top->view && i < board_count(&top->board); i++)
		if (!g_strcmp0(url, json_get_text(top->board.sessions->pdata[i], "url", "")))
			top->chosen = (int) i;
}

static void add_title(struct page *page, const struct top *top)
{
	const json_t *session = chosen_session(top);
	const char *time = json_get_text(session, "time", "");
	const guint count = board_count(&top->board);
	g_autofree char *name = status_name(session);

	page_row(page);
	page_text(page, STYLE_BAR, "schedwatch top  ");
	if (current_view(top) == view_hosts || !session) {
		page_format(page, STYLE_BAR, "%u session%s", count, count == 1 ? "" : "s");
	} else {
		page_text(page, STYLE_BAR, name);
		if (count > 1)
			page_format(page, STYLE_BAR, " (%d of %u)", top->chosen + 1, count);
		page_pad(page, STYLE_BAR, page->width - 13);
		if (strlen(time) > 19 && page->column == page->width - 13)
			page_format(page, STYLE_BAR, " %.8s UTC", time + 11);
	}
	page_pad(page, STYLE_BAR, page->width);
}

static void add_watcher_trouble(struct page *page, const struct top *top)
{
	g_autofree char *frozen = g_strdup_printf(
		"the watcher has not answered for %" PRId64 " s; is it stopped?", top->frozen_s);

	page_row(page);
	page_text(page, STYLE_CRITICAL, "NOT LIVE  ");
	page_wrap(page, STYLE_BOLD, *top->trouble.message ? top->trouble.message : frozen);
}

/* Stops once the page has that many rows, and says how many sources that leaves. */
static void add_source_troubles(struct page *page, const json_t *sources, guint row_limit)
{
	size_t left = 0;

	for (size_t i = 0; i < json_array_size(sources); i++) {
		const json_t *source = json_array_get(sources, i);
		const json_t *alert = json_array_get(json_object_get(source, "alerts"), 0);

		if (page->rows->len >= row_limit)
			left += alert || json_get_text(source, "problem", NULL);
		else if (alert)
			part_alert(page, source, alert);
		else
			part_problem(page, source);
	}
	if (!left)
		return;
	page_row(page);
	page_format(page, STYLE_CRITICAL, "%zu more down; 'schedwatch query status' lists them",
		    left);
}

static void add_keys(struct page *page, const struct top *top, int above, int below)
{
	page_row(page);
	page_text(page, STYLE_BAR, "q quit  ");
	if (current_view(top) == view_hosts)
		page_text(page, STYLE_BAR, "up/down choose  enter open");
	else
		page_text(page, STYLE_BAR, "g guests  c CPUs  a alerts  h hosts");
	if (current_view(top) != view_hosts && board_count(&top->board) > 1)
		page_text(page, STYLE_BAR, "  n/p next/prev");
	if (above || below) {
		g_autofree char *rest = g_strdup_printf("  %d more %s", below ? below : above,
							below ? "below" : "above");

		page_pad(page, STYLE_BAR, page->width - (int) strlen(rest));
		page_text(page, STYLE_BAR, rest);
	}
	page_pad(page, STYLE_BAR, page->width);
}

static void compose(struct page *page, const struct top *top, int height)
{
	const json_t *session = chosen_session(top);

	add_title(page, top);
	if (*top->trouble.message || top->frozen_s)
		add_watcher_trouble(page, top);
	else
		add_source_troubles(page, json_object_get(top->board.answer, "sources"),
				    2 + (guint) height / 6);

	const struct scene scene = { &top->board, session, MAX(0, height - (int) page->rows->len) };

	if (session) {
		current_view(top)(page, &scene);
	} else if (top->board.answer) {
		page_row(page);
		page_wrap(page, STYLE_DIM, "Waiting for a session to show.");
	}
}

static void draw(struct top *top)
{
	const int height = MAX(1, terminal_height(top->terminal) - 1);
	struct page page;

	terminal_page(top->terminal, &page);
	compose(&page, top, height);

	const int rows = (int) page.rows->len;
	const int pinned =
		(int) page.pinned + LEAST_SCROLLING_ROWS <= height ? (int) page.pinned : 0;
	const int chosen_row = (int) page.pinned + top->chosen;
	const int hidden = MAX(0, rows - height);

	if (current_view(top) == view_hosts)
		top->scroll = CLAMP(top->scroll, chosen_row - height + 1, chosen_row - pinned);
	top->scroll = CLAMP(top->scroll, 0, hidden);
	add_keys(&page, top, top->scroll, hidden - top->scroll);
	terminal_erase(top->terminal);
	for (int line = 0; line < MIN(rows, height); line++)
		terminal_put(top->terminal, line, &page,
			     (guint) (line < pinned ? line : line + top->scroll));
	terminal_put(top->terminal, height, &page, (guint) rows);
	terminal_flush(top->terminal);
	page_release(&page);
}

static void move_by(struct top *top, int rows)
{
	const int last = MAX(0, (int) board_count(&top->board) - 1);

	if (top->view == view_hosts)
		top->chosen = CLAMP(top->chosen + rows, 0, last);
	else
		top->scroll += rows;
}

static void show(struct top *top, view *wanted, int sessions_on)
{
	const int count = MAX(1, (int) board_count(&top->board));

	top->view = wanted;
	top->chosen = (top->chosen + count + sessions_on) % count;
	top->scroll = 0;
}

static void obey(struct top *top, int key)
{
	const int page = MAX(1, terminal_height(top->terminal) / 3);

	if (key == INPUT_NONE || key == INPUT_REDRAW)
		return;
	top->view = current_view(top);
	if (key == INPUT_UP || key == 'k')
		move_by(top, -1);
	else if (key == INPUT_DOWN || key == 'j')
		move_by(top, 1);
	else if (key == INPUT_PAGE_UP || key == INPUT_HOME)
		move_by(top, key == INPUT_HOME ? -G_MAXINT / 2 : -page);
	else if (key == INPUT_PAGE_DOWN || key == ' ' || key == INPUT_END)
		move_by(top, key == INPUT_END ? G_MAXINT / 2 : page);
	else if (key == INPUT_LEFT || key == 'p')
		show(top, top->view, -1);
	else if (key == INPUT_RIGHT || key == 'n' || key == '\t')
		show(top, top->view, 1);
	else if (key == 'g' || key == '\n')
		show(top, view_guests, 0);
	else if (key == 'h' || key == ESCAPE)
		show(top, view_hosts, 0);
	else if (key == 'c' || key == 'a')
		show(top, key == 'c' ? view_cpus : view_alerts, 0);
}

/* Returns whether anything has changed. */
static bool follow_watcher(struct top *top)
{
	const int64_t waited_s = poller_waited_ns(top->poller) / NS_PER_S;
	const int64_t before = top->frozen_s;
	struct poller_news news;
	const bool has_news = poller_take(top->poller, 0, &news);

	if (has_news)
		take_news(top, &news);
	top->frozen_s = waited_s >= FROZEN_AFTER_S ? waited_s : 0;
	return has_news || top->frozen_s != before;
}

bool top_run(struct poller *poller, struct failure *failure)
{
	struct top top = { .poller = poller };
	struct poller_news news;

	if (poller_take(poller, FIRST_ANSWER_NS, &news)) {
		if (!news.answer)
			return failure_set(failure, "%s", news.failure.message);
		take_news(&top, &news);
	}
	top.terminal = terminal_open(failure);
	for (int key = INPUT_REDRAW; top.terminal && key != INPUT_QUIT && key != 'q' && key != 'Q';
	     key = terminal_read(top.terminal, KEY_WAIT_MS)) {
		obey(&top, key);
		if (follow_watcher(&top) || key != INPUT_NONE)
			draw(&top);
	}

	const bool ran = top.terminal;

	terminal_close(top.terminal);
	board_release(&top.board);
	return ran;
}
