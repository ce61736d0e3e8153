#include "src/top/top.h"

#include "src/top/poller.h"
#include "src/top/terminal.h"
#include "src/top/views.h"

/* With less room than this under them, pinned rows scroll like the rest. */
#define LEAST_SCROLLING_ROWS 2
#define ESCAPE '\033'
#define LAST_ASCII 0x7f

typedef void view(struct page *page, const struct view_input *input);

struct top {
	bool on_screen;
	struct overview overview;
	char *problem; /* why the overview is not live; NULL if it is */
	view *view;    /* NULL until a key chooses one */
	int chosen;    /* an index into the overview's sessions */
	int scroll;
};

static const json_t *chosen_session(const struct top *top)
{
	return overview_count(&top->overview) ? top->overview.sessions->pdata[top->chosen] : NULL;
}

static view *current_view(const struct top *top)
{
	if (top->view)
		return top->view;
	return overview_count(&top->overview) > 1 ? view_hosts : view_guests;
}

/* Once a key has been pressed, the choice follows its session wherever that is sorted to. */
static void take_answer(struct top *top, json_t *answer)
{
	g_autofree char *chosen = status_key(chosen_session(top));

	overview_update(&top->overview, answer);
	top->chosen = 0;
	for (guint i = 0; top->view && i < overview_count(&top->overview); i++) {
		g_autofree char *key = status_key(top->overview.sessions->pdata[i]);

		if (!strcmp(key, chosen))
			top->chosen = (int) i;
	}
}

static void add_title(struct page *page, const struct top *top)
{
	const json_t *session = chosen_session(top);
	const char *time = json_get_text(session, "time", "");
	const guint count = overview_count(&top->overview);
	g_autofree char *name = status_name(session);

	page_line(page, STYLE_BAR, "schedwatch top  ");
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

static void add_keys(struct page *page, const struct top *top, int above, int below)
{
	page_line(page, STYLE_BAR, "q quit  ");
	if (current_view(top) == view_hosts)
		page_text(page, STYLE_BAR, "up/down choose  enter open");
	else
		page_text(page, STYLE_BAR, "g guests  c CPUs  a alerts  h hosts");
	if (current_view(top) != view_hosts && overview_count(&top->overview) > 1)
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
	if (top->problem) {
		page_line(page, STYLE_CRITICAL, "NOT LIVE  ");
		page_wrap(page, STYLE_BOLD, top->problem);
	} else {
		view_source_troubles(page, json_object_get(top->overview.answer, "sources"),
				     2 + (guint) height / 6);
	}

	const struct view_input input = { &top->overview, session,
					  MAX(0, height - (int) page->rows->len) };

	if (session) {
		current_view(top)(page, &input);
	} else if (top->overview.answer) {
		page_row(page);
		page_wrap(page, STYLE_DIM, "Waiting for a session to show.");
	}
}

static void draw(struct top *top)
{
	const int height = MAX(1, LINES - 1);
	struct page page;

	terminal_page(&page);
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
	terminal_show(&page, pinned, top->scroll);
	g_ptr_array_unref(page.rows);
}

static void move_by(struct top *top, int rows)
{
	const int last = MAX(0, (int) overview_count(&top->overview) - 1);

	if (top->view == view_hosts)
		top->chosen = CLAMP(top->chosen + rows, 0, last);
	else
		top->scroll += rows;
}

static void show(struct top *top, view *wanted, int session_step)
{
	const int count = MAX(1, (int) overview_count(&top->overview));

	top->view = wanted;
	top->chosen = (top->chosen + count + session_step) % count;
	top->scroll = 0;
}

static void handle_key(struct top *top, int key)
{
	const int page = MAX(1, LINES / 3);

	top->view = current_view(top);
	if (key == KEY_UP || key == 'k')
		move_by(top, -1);
	else if (key == KEY_DOWN || key == 'j')
		move_by(top, 1);
	else if (key == KEY_PPAGE || key == KEY_HOME)
		move_by(top, key == KEY_HOME ? -G_MAXINT / 2 : -page);
	else if (key == KEY_NPAGE || key == ' ' || key == KEY_END)
		move_by(top, key == KEY_END ? G_MAXINT / 2 : page);
	else if (key == KEY_LEFT || key == 'p')
		show(top, top->view, -1);
	else if (key == KEY_RIGHT || key == 'n' || key == '\t')
		show(top, top->view, 1);
	else if (key == 'g' || key == '\n' || key == KEY_ENTER)
		show(top, view_guests, 0);
	else if (key == 'h' || key == ESCAPE)
		show(top, view_hosts, 0);
	else if (key == 'c' || key == 'a')
		show(top, key == 'c' ? view_cpus : view_alerts, 0);
}

/* Other codes, such as a change of size or a stray function key, must not pin the view. */
static bool is_command(int key)
{
	static const int named[] = { KEY_UP,	KEY_DOWN, KEY_LEFT, KEY_RIGHT, KEY_PPAGE,
				     KEY_NPAGE, KEY_HOME, KEY_END,  KEY_ENTER };

	for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
		if (key == named[i])
			return true;
	return key > 0 && key <= LAST_ASCII;
}

static void on_key(void *context, int key)
{
	struct top *top = context;

	if (is_command(key))
		handle_key(top, key);
	draw(top);
}

static void on_report(void *context, json_t *answer, const char *problem)
{
	struct top *top = context;

	g_free(top->problem);
	top->problem = g_strdup(problem);
	if (answer)
		take_answer(top, answer);
	if (top->on_screen)
		draw(top);
}

bool top_run(const char *path, json_t *request, double interval_s, struct failure *failure)
{
	struct top top = { 0 };
	struct poller poller = { path, request, interval_s, on_report, .context = &top };

	if (!poller_start(&poller, failure))
		return false;
	/* A first question that fails is an error, and leaves the terminal alone. */
	if (top.problem)
		failure_set(failure, "%s", top.problem);
	else
		top.on_screen = terminal_open(on_key, &top, failure);
	if (top.on_screen) {
		draw(&top);
		ev_run(EV_DEFAULT, 0);
		terminal_close();
	}
	poller_stop(&poller);
	overview_release(&top.overview);
	g_free(top.problem);
	return top.on_screen;
}
