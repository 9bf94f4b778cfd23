/*
 * The terminal browser of `report` and `top`. It remembers what is open, chosen and zoomed by name,
 * so the profile may be exchanged under it.
 */
#pragma once

#include "analysis/annotate.h"

struct tui_options {
	const char *title;
	bool children; /* sort by them at first */
	bool relative; /* percentages are of the profile, not of all that was recorded */
	bool hide_unresolved, show_samples, show_period;
	bool has_colour;
	bool is_live; /* weights have faded, so they are no counts */
	double percent_limit;
	uint32_t max_stack;
	struct annotate_options annotate;
};

/* Call it after the user's keys are parsed: adds a hidden one, for zooming to a thread. */
bool tui_add_keys(struct sort_keys *keys, struct error *err);

struct tui *tui_open(const struct tui_options *options, struct error *err);

/* Leaves the terminal as it was. If a signal ended the browser, that now ends the process. */
void tui_close(struct tui *tui);

/* The profile is borrowed until the next call. `status` goes into the title line, or is NULL. */
void tui_show(struct tui *tui, struct profile *profile, const char *status);

/* Call it before the session's images are freed, and then tui_show(). */
void tui_forget_images(struct tui *tui);

/* Takes the keys that were pressed, after waiting for one if `wait`. False when the user leaves. */
bool tui_interact(struct tui *tui, bool wait);

bool tui_is_paused(const struct tui *tui);
