/*
 * trace.dat, versions 6 and 7, as a source of events. Each entry is one sample. A stack entry is a
 * sample too, and besides is the call chain of the event that it follows.
 */
#pragma once

#include "base/input.h"
#include "event/source.h"

/* Needs the first ten bytes. */
bool tracedat_recognize(struct bytes head);

/* Takes over `input`, also when it fails. */
struct source *tracedat_open(struct input *input, struct error *err);

/* The tracefs instance that recorded these events; NULL for the top one and for other files. */
const char *tracedat_instance_of(const struct event_desc *desc);
