/*
 * Lets a finished span go once it is known whether events were lost while it was open. For a file
 * that is at once. In a pipe the report of a loss may be yet to come, so spans wait, in their
 * order, until each CPU has been heard from.
 */
#pragma once

#include "analysis/spans/span.h"

/* All are borrowed. The options say where the spans go. */
struct release *release_new(const struct pairing_options *options, const struct stream *stream);

/* Lets all go: the recording has ended. */
void release_finish(struct release *release);
void release_free(struct release *release);

/* Takes every event, before the spans that it finishes. */
void release_observe(struct release *release, const struct event *event);

/* Spans must come in the order of their ends. */
void release_add(struct release *release, struct span *span);

/* As pairing_defer_text() and pairing_is_holding(). */
void release_defer_text(struct release *release, struct sink *sink, size_t start);
bool release_is_holding(const struct release *release);

/* `visit` may change the spans that wait. */
void release_visit(struct release *release, void (*visit)(void *context, struct span *span),
		   void *context);

/* The reader has waited so long for input. */
void release_note_wait(struct release *release, uint64_t ns);
