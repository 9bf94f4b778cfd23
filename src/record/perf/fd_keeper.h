/*
 * Keeps files open without spending this process's descriptors on them. The limit on open files
 * applies to each table of descriptors, and a keeper is a sleeping thread with a table of its own.
 */
#pragma once

#include "base/parse.h"

/* Once this returns, the caller may close `fds`, which are sorted. NULL if it cannot be done. */
struct fd_keeper *fd_keeper_start(const number_list *fds);

/* Calls `work` on the keeper's thread, where the descriptors are valid, and waits for it. */
void fd_keeper_run(struct fd_keeper *keeper, void (*work)(void *context), void *context);

/* Closes the files. */
void fd_keeper_stop(struct fd_keeper *keeper);
