#include "src/top/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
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

static const struct {
	int code;
	int key;
} keys[] = {
	{ KEY_UP, INPUT_UP },	    { KEY_DOWN, INPUT_DOWN },	  { KEY_LEFT, INPUT_LEFT },
	{ KEY_RIGHT, INPUT_RIGHT }, { KEY_PPAGE, INPUT_PAGE_UP }, { KEY_NPAGE, INPUT_PAGE_DOWN },
	{ KEY_HOME, INPUT_HOME },   { KEY_END, INPUT_END },	  { KEY_ENTER, '\n' },
};

struct terminal {
	SCREEN *screen;
	int signals; /* a signalfd */
	bool colour, unicode;
};

/* Signals that end the program are read like keys, so that it always leaves by the same door. */
static int take_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&signals, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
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

struct terminal *terminal_open(struct failure *failure)
{
	struct terminal *terminal = g_new0(struct terminal, 1);

	setlocale(LC_CTYPE, "");
	terminal->unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	terminal->signals = take_signals();
	terminal->screen = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	if (!terminal->screen) {
		terminal_close(terminal);
		failure_set(failure,
			    "cannot draw on a terminal of type '%s'; set TERM to yours, such as "
			    "xterm, or use 'schedwatch query status'",
			    g_getenv("TERM") ? g_getenv("TERM") : "");
		return NULL;
	}
	terminal->colour = start_colour();
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	close(terminal->signals);
	g_free(terminal);
}

static int next_key(void)
{
	const int code = getch();

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (keys[i].code == code)
			return keys[i].key;
	if (code == '\f')
		clearok(curscr, TRUE);
	return code == ERR ? INPUT_NONE : code > 0 && code < INPUT_UP ? code : INPUT_REDRAW;
}

int terminal_read(struct terminal *terminal, int wait_ms)
{
	struct pollfd sources[] = { { terminal->signals, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	const int key = next_key();

	poll(sources, G_N_ELEMENTS(sources), key == INPUT_NONE ? wait_ms : 0);
	if (sources[0].revents || sources[1].revents & ~POLLIN)
		return INPUT_QUIT;
	return key == INPUT_NONE ? next_key() : key;
}

int terminal_height(const struct terminal *terminal)
{
	(void) terminal;
	return LINES;
}

void terminal_page(const struct terminal *terminal, struct page *page)
{
	page_init(page, COLS, terminal->unicode);
}

void terminal_erase(struct terminal *terminal)
{
	(void) terminal;
	erase();
}

void terminal_put(struct terminal *terminal, int line, const struct page *page, guint row)
{
	const GArray *glyphs = page->rows->pdata[row];

	if (move(line, 0) == ERR)
		return;
	for (guint i = 0; i < glyphs->len; i++) {
		const struct glyph *glyph = &g_array_index(glyphs, struct glyph, i);
		const bool coloured = terminal->colour && looks[glyph->style].colour;

		attr_set(looks[glyph->style].attributes, (short) (coloured ? glyph->style : 0),
			 NULL);
		addnwstr(&glyph->character, 1);
	}
}

void terminal_flush(struct terminal *terminal)
{
	(void) terminal;
	refresh();
}
