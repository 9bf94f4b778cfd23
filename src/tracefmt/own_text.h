/* Events that the kernel prints by code of its own, for which `print fmt` is only a sketch. */
#pragma once

#include "tracefmt/evaluate.h"

/* False if the record lacks what it needs. */
typedef bool own_text_fn(struct run *run, const struct trace_format *format, struct buf *out);

/* The printer for one of ftrace's own events, or NULL. */
own_text_fn *own_text_printer(const struct trace_format *format);

/* Replaces the `print fmt` of a kprobe or uprobe by one that says what the kernel prints. */
struct bytes own_text_of_probe(struct arena *arena, const struct trace_format *format,
			       struct bytes print_fmt);
