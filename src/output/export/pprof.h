/* pprof's profile.proto, gzipped: stacks with lines, inlined calls, build ids and labels. */
#pragma once

#include "base/sink.h"
#include "output/export/weighing.h"
#include "run/session.h"

struct pprof *pprof_new(struct session *session);
void pprof_free(struct pprof *self);

/* Takes any event, and counts the samples. Fails at more events than the format can bear. */
bool pprof_add(struct pprof *self, const struct resolved_event *resolved, struct error *err);

/* Each event has two values: samples and period. pprof shows the period, unless told to count. */
void pprof_write(struct pprof *self, enum weighing weighing, struct sink *sink);
