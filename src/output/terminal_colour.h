/* Colour in text output. Nothing is added unless the sink asks for it. */
#pragma once

#include "base/sink.h"

/* The numbers are those of ECMA-48. */
enum colour {
	COLOUR_NONE = 0,
	COLOUR_BOLD = 1,
	COLOUR_FAINT = 2,
	COLOUR_RED = 31,
	COLOUR_GREEN = 32,
	COLOUR_YELLOW = 33,
	COLOUR_MAGENTA = 35,
	COLOUR_CYAN = 36,
};

/* perf's thresholds. */
static inline enum colour colour_of_percent(double percent)
{
	return percent >= 5 ? COLOUR_RED : percent >= 0.5 ? COLOUR_GREEN : COLOUR_NONE;
}

static inline void colour_begin(struct sink *sink, enum colour colour)
{
	if (sink->has_colour && colour != COLOUR_NONE)
		buf_printf(&sink->buf, "\033[%dm", colour);
}

static inline void colour_end(struct sink *sink, enum colour colour)
{
	if (sink->has_colour && colour != COLOUR_NONE)
		buf_puts(&sink->buf, "\033[m");
}
