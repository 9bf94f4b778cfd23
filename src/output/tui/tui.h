/*
 * The terminal browser of `report` and `top`. It remembers what is open, chosen and zoomed by name,
 * so the profile may be exchanged under it.
 */
#pragma once

#include "analysis/annotate.h"
#include "output/report/report_text.h"

struct tui_options {
	const char *title;
	const struct report_options *table; /* with `children`, it sorts by them at first */
	bool has_colour;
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
