/*
 * One line on a terminal's standard error that says what takes so long, from the first second on.
 * A thread of its own draws it, so it also ticks while one long call reads debug information.
 */
#pragma once

#include "base/common.h"

/* NULL if standard error is no terminal; the other functions take that. */
struct progress *progress_start(void);

/* `total` is 0 when unknown. */
void progress_reading(struct progress *progress, uint64_t bytes, uint64_t total);

/* Reading has ended. */
void progress_naming(struct progress *progress);

/* Erases the line, frees, and sets the pointer to NULL. */
void progress_stop(struct progress **progress);
