/* The full screen and the keyboard. Only this module knows ncurses, which a build may lack. */
#pragma once

#include "base/error.h"
#include "output/terminal_colour.h"

/* Other keys are their bytes. */
enum {
	PRESS_NONE = -1,
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACKSPACE,
	PRESS_REDRAW,  /* a resize, or a key without a meaning */
	PRESS_HANG_UP, /* a signal to end waits until terminal_close(), or the terminal is gone */
};

/* A look is an enum colour with any of these. */
enum {
	LOOK_REVERSE = 1 << 8,
	LOOK_BOLD = 1 << 9,
};

struct terminal_size {
	int width, height;
};

/* Draws on standard output. Keys come from the terminal itself, so standard input may be data. */
struct terminal *terminal_open(bool with_colour, struct error *err);
void terminal_close(struct terminal *terminal);

int terminal_key(struct terminal *terminal, bool wait);

/* A frame is drawn between these two. */
struct terminal_size terminal_begin(struct terminal *terminal);
void terminal_end(void);

struct terminal_field {
	int y, x, width;
	unsigned look;
	int skip; /* columns of the text to leave out */
};

/* Fills the field with as much of `text` as fits. What cannot be shown is spelled as \xNN. */
void terminal_put(struct terminal *terminal, struct terminal_field field, const char *text);

/* The columns that terminal_put() needs for it. */
int terminal_columns(const char *text);
