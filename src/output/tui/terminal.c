#include "output/tui/terminal.h"

#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#include "base/alloc.h"
#include "config.h"

struct glyph {
	wchar_t characters[5];
	int columns;
};

/* Takes the first character of `*text`. */
static struct glyph next_glyph(const char **text)
{
	struct glyph glyph = {{(uint8_t) * *text}, 1};
	mbstate_t state = {0};
	size_t length = 1;

	if (**text < ' ' || **text > '~') {
		length = mbrtowc(glyph.characters, *text, strnlen(*text, MB_CUR_MAX), &state);
		glyph.columns = length <= MB_CUR_MAX ? wcwidth(glyph.characters[0]) : -1;
	}
	if (glyph.columns < 0) {
		glyph.columns = swprintf(glyph.characters, COUNT_OF(glyph.characters), L"\\x%02x",
					 (uint8_t) * *text);
		length = 1;
	}
	*text += length;
	return glyph;
}

int terminal_columns(const char *text)
{
	int columns = 0;

	while (*text && columns < INT16_MAX)
		columns += next_glyph(&text).columns;
	return columns;
}

#if HAVE_NCURSES

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/ending.h"
#include "base/fatal.h"
#include "base/file.h"
#include "base/mapping_guard.h"

enum {
	ESCAPE_DELAY_MS = 50,
	FIRST_COLOUR = 30, /* in ECMA-48; curses counts the same colours from 0 */
	COLOUR_COUNT = 8,
};

struct terminal {
	SCREEN *screen;
	FILE *keyboard;
	struct termios old_modes;
	bool has_colour;
	sigset_t old_signals;
	int ending_fd; /* readable while a signal to end is pending; it is never read */
};

static void hold_signals(struct terminal *terminal)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
	struct sigaction action;
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, endings[i]);
	terminal->ending_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	sigaddset(&signals, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &signals, &terminal->old_signals);
}

/* curses would put handlers of its own in place, which end the process with status 1. */
static SCREEN *open_screen(FILE *keyboard)
{
	struct sigaction interrupt, terminate;

	sigaction(SIGINT, NULL, &interrupt);
	sigaction(SIGTERM, NULL, &terminate);
	SCREEN *screen = newterm(NULL, stdout, keyboard);

	sigaction(SIGINT, &interrupt, NULL);
	sigaction(SIGTERM, &terminate, NULL);
	return screen;
}

static void leave_screen(void *context)
{
	struct terminal *terminal = context;
	SCOPED_PATIENCE patience;

	patience_begin(&patience, STDOUT_FILENO);
	endwin();
	/* curses cannot, once its output has been given up. */
	tcsetattr(fileno(terminal->keyboard), TCSANOW, &terminal->old_modes);
}

struct terminal *terminal_open(bool with_colour, struct error *err)
{
	struct terminal *terminal = NEW(struct terminal);
	const char *own = ttyname(STDOUT_FILENO);
	SCOPED_PATIENCE patience;

	(void)setlocale(LC_CTYPE, "");
	hold_signals(terminal);
	patience_begin(&patience, STDOUT_FILENO);
	if (own && !(terminal->keyboard = fopen(own, "re")))
		terminal->keyboard = fopen("/dev/tty", "re");
	if (terminal->keyboard && tcgetattr(fileno(terminal->keyboard), &terminal->old_modes) == 0)
		terminal->screen = open_screen(terminal->keyboard);
	if (!terminal->screen) {
		error_set(err, "the browser needs %s; use --stdio",
			  terminal->keyboard ? "a TERM that this machine knows" : "a terminal");
		terminal_close(terminal);
		return NULL;
	}
	fatal_set_cleanup(leave_screen, terminal);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	terminal->has_colour =
		with_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (short colour = 1; terminal->has_colour && colour < COLOUR_COUNT; colour++)
		init_pair(colour, colour, -1);
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		fatal_set_cleanup(NULL, NULL);
		leave_screen(terminal);
		delscreen(terminal->screen);
	}
	if (terminal->keyboard)
		fclose(terminal->keyboard);
	close_fd(&terminal->ending_fd);
	pthread_sigmask(SIG_SETMASK, &terminal->old_signals, NULL);
	free(terminal);
}

static int translate(int key)
{
	static const int names[][2] = {
		{KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
		{KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
		{KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
		{KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
		{KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
		{'\b', PRESS_BACKSPACE},    {0x7f, PRESS_BACKSPACE},
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (key == names[i][0])
			return names[i][1];
	if (key == '\f')
		clearok(curscr, true);
	return key > UINT8_MAX ? PRESS_REDRAW : key;
}

int terminal_key(struct terminal *terminal, bool wait)
{
	struct pollfd fds[] = {{.fd = terminal->ending_fd, .events = POLLIN},
			       {.fd = fileno(terminal->keyboard), .events = POLLIN}};
	int key = getch();
	sigset_t signals;

	if (key != ERR)
		return translate(key);
	pthread_sigmask(SIG_BLOCK, NULL, &signals);
	sigdelset(&signals, SIGWINCH);
	if (ppoll(fds, COUNT_OF(fds), wait ? NULL : &(struct timespec){0}, &signals) < 0)
		return PRESS_REDRAW;
	if (fds[0].revents || fds[1].revents & (POLLHUP | POLLERR | POLLNVAL))
		return PRESS_HANG_UP;
	key = getch();
	return key == ERR ? PRESS_NONE : translate(key);
}

struct terminal_size terminal_begin(struct terminal *terminal)
{
	struct winsize size;

	/* curses itself would believe LINES and COLUMNS for ever. */
	if (ioctl(fileno(terminal->keyboard), TIOCGWINSZ, &size) == 0 && size.ws_row &&
	    size.ws_col && is_term_resized(size.ws_row, size.ws_col)) {
		resize_term(size.ws_row, size.ws_col);
		clearok(curscr, true);
	}
	erase();
	return (struct terminal_size){COLS, LINES};
}

void terminal_end(void)
{
	SCOPED_PATIENCE patience;

	patience_begin(&patience, STDOUT_FILENO);
	mapping_guard_check();
	refresh();
}

static void set_look(const struct terminal *terminal, unsigned look)
{
	int colour = look & UINT8_MAX;
	attr_t attributes = (look & LOOK_REVERSE ? A_REVERSE : 0) |
			    (look & LOOK_BOLD || colour == COLOUR_BOLD ? A_BOLD : 0) |
			    (colour == COLOUR_FAINT ? A_DIM : 0);

	attr_set(attributes,
		 (short)(terminal->has_colour && colour > FIRST_COLOUR ? colour - FIRST_COLOUR : 0),
		 NULL);
}

void terminal_put(struct terminal *terminal, struct terminal_field field, const char *text)
{
	int width = MIN(field.width, COLS - field.x);

	if (width <= 0 || move(field.y, field.x) == ERR)
		return;
	set_look(terminal, field.look);
	for (int i = 0; i < width; i++)
		addch(' ');
	for (int at = -field.skip; *text;) {
		struct glyph glyph = next_glyph(&text);

		if (at + glyph.columns > width)
			break;
		if (at >= 0 && glyph.columns)
			mvaddwstr(field.y, field.x + at, glyph.characters);
		else if (at > 0 && at < width)
			addwstr(glyph.characters);
		at += glyph.columns;
	}
}

#else

struct terminal *terminal_open(bool with_colour, struct error *err)
{
	(void)with_colour;
	error_set(err, "this sonde was built without ncurses, so it has no browser; use --stdio");
	return NULL;
}

/* Without a terminal, none of these can be reached. */

void terminal_close(struct terminal *terminal)
{
	(void)terminal;
}

int terminal_key(struct terminal *terminal, bool wait)
{
	(void)terminal, (void)wait;
	return PRESS_HANG_UP;
}

struct terminal_size terminal_begin(struct terminal *terminal)
{
	(void)terminal;
	return (struct terminal_size){0};
}

void terminal_end(void)
{
}

void terminal_put(struct terminal *terminal, struct terminal_field field, const char *text)
{
	(void)terminal, (void)field, (void)text;
}

#endif
