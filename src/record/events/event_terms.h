/* The parts of one event's syntax that follow its name: terms between slashes, and modifiers. */
#pragma once

#include "record/events/event_list.h"

/* Applies "event=0x3c,edge,period=1000". The terms of a PMU need `spec->pmu` to be loaded. */
bool event_terms_apply(struct event_list *list, struct event_spec *spec, const char *terms,
		       struct error *err);

bool event_modifiers_valid(const char *letters);

/* Applies valid letters such as "upp". Those of a group add to those of its members. */
void event_modifiers_apply(struct event_spec *spec, const char *letters);

/* Applies "ADDRESS[/LENGTH][:ACCESS]", and returns what follows it in `*modifiers`. */
bool event_breakpoint_apply(struct event_spec *spec, const char *text, const char **modifiers,
			    struct error *err);
