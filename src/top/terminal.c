#include "src/top/terminal.h"

#include <ev.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50

static const struct {
	attr_t attributes;
	short colour; /* 0 for the terminal's own */
} looks[STYLE_COUNT] = {
	[STYLE_DIM] = { A_DIM, 0 },
	[STYLE_BOLD] = { A_BOLD, 0 },
	[STYLE_BAR] = { A_REVERSE, 0 },
	[STYLE_CALM] = { A_NORMAL, COLOR_GREEN },
	[STYLE_WARNING] = { A_BOLD, COLOR_YELLOW },
	[STYLE_CRITICAL] = { A_BOLD, COLOR_RED },
};

/* After the first two the size may have changed. The others end the loop, as the key does. */
static const int signals[] = {
	SIGWINCH, SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2
};

/* Curses has one screen, too. */
static struct {
	terminal_handler *handler;
	void *context;
	ev_io input;
	ev_signal signals[G_N_ELEMENTS(signals)];
	SCREEN *screen;
	bool colour, unicode;
} terminal;

static void on_input(struct ev_loop *loop, ev_io *input, int events)
{
	int code;

	(void) input, (void) events;
	while ((code = getch()) != ERR && code != 'q' && code != 'Q') {
		if (code == '\f')
			clearok(curscr, TRUE);
		terminal.handler(terminal.context, code);
	}
	/* A terminal that has hung up stays readable, and is no longer a terminal. */
	if (code != ERR || !isatty(STDIN_FILENO))
		ev_break(loop, EVBREAK_ALL);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct winsize size;

	(void) events;
	if (watcher->signum != SIGWINCH && watcher->signum != SIGCONT) {
		ev_break(loop, EVBREAK_ALL);
	} else if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size)) {
		/* Curses announces the change as a key. */
		resizeterm(size.ws_row, size.ws_col);
		ev_feed_event(loop, &terminal.input, EV_READ);
	}
}

/* Comes before curses starts, which takes any of these signals that has no handler. */
static void start_watchers(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
		ev_signal_init(&terminal.signals[i], on_signal, signals[i]);
		ev_signal_start(EV_DEFAULT, &terminal.signals[i]);
	}
	ev_io_init(&terminal.input, on_input, STDIN_FILENO, EV_READ);
	ev_io_start(EV_DEFAULT, &terminal.input);
}

static bool start_colour(void)
{
	const char *refusal = g_getenv("NO_COLOR");

	if ((refusal && *refusal) || !has_colors() || start_color() == ERR)
		return false;

	const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

	for (int style = 0; style < STYLE_COUNT; style++)
		if (looks[style].colour)
			init_pair((short) style, looks[style].colour, background);
	return true;
}

static bool can_move_cursor(void)
{
	int error;

	if (setupterm(NULL, STDOUT_FILENO, &error) != OK)
		return false;

	const bool can = tigetstr("cup");

	del_curterm(cur_term);
	return can;
}

bool terminal_open(terminal_handler *handler, void *context, struct failure *failure)
{
	terminal.handler = handler;
	terminal.context = context;
	setlocale(LC_CTYPE, "");
	terminal.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	start_watchers();
	terminal.screen = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	if (!terminal.screen) {
		terminal_close();
		return failure_set(
			failure,
			"cannot draw on a terminal of type '%s'; set TERM to yours, such as "
			"xterm, or use 'schedwatch query status'",
			g_getenv("TERM") ? g_getenv("TERM") : "");
	}
	terminal.colour = start_colour();
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return true;
}

void terminal_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		ev_signal_stop(EV_DEFAULT, &terminal.signals[i]);
	ev_io_stop(EV_DEFAULT, &terminal.input);
}

void terminal_page(struct page *page)
{
	*page = (struct page){ .width = COLS, .unicode = terminal.unicode };
	page->rows = g_ptr_array_new_with_free_func((GDestroyNotify) g_array_unref);
}

static void put_row(int line, const GArray *glyphs)
{
	if (move(line, 0) == ERR)
		return;
	for (guint i = 0; i < glyphs->len; i++) {
		const struct glyph *glyph = &g_array_index(glyphs, struct glyph, i);
		const bool coloured = terminal.colour && looks[glyph->style].colour;

		attr_set(looks[glyph->style].attributes, (short) (coloured ? glyph->style : 0),
			 NULL);
		addnwstr(&glyph->character, 1);
	}
}

void terminal_show(const struct page *page, int pinned, int skipped)
{
	const int last_row = (int) page->rows->len - 1, last_line = MAX(1, LINES - 1);

	erase();
	for (int line = 0; line < MIN(last_row, last_line); line++)
		put_row(line, page->rows->pdata[line < pinned ? line : line + skipped]);
	put_row(last_line, page->rows->pdata[last_row]);
	refresh();
}
