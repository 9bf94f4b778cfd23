/*
 * Prints a long recording with several threads. Each has a session and a printer of its own over
 * the same files, so they share no tables. Each reads every event, which is cheap, and resolves and
 * prints only the blocks of events that it claims. Blocks are written in order.
 */
#pragma once

#include "output/script/script.h"

/* What it prints for an event must not depend on the events that it was given before. */
typedef struct script_printer *printer_new_fn(const void *context, struct session *session,
					      struct sink *sink);

/* Whether the session's files can be read again, and are long enough for that to pay. */
bool shared_print_pays(const struct session *session);

/* The session must be unread. `progress` is called now and then, on one thread at a time. */
bool shared_print(struct session *session, printer_new_fn *new_printer, const void *context,
		  struct sink *out,
		  void (*progress)(const void *context, const struct source *source),
		  struct error *err);
