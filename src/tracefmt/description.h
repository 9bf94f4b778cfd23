/* The text of a tracefs `format` file, up to its `print fmt`. */
#pragma once

#include "base/arena.h"
#include "tracefmt/tracefmt.h"

/* Fills the id, name and fields. `print_fmt` becomes what follows "print fmt:", if anything. */
bool description_parse(struct bytes text, const struct trace_target *target, struct arena *arena,
		       struct trace_format *format, struct bytes *print_fmt, struct error *err);
