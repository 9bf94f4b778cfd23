/*
 * Puts the CPU time that the kernel accounts to the target's threads among the records, so that a
 * reader can tell what no sample stands for. A thread has an account at each audit, and when it
 * takes another name or ends; each audit closes with a total. It works on the draining thread.
 */
#pragma once

#include "record/perf/drain.h"

/*
 * `command` is the target and has yet to start, or else 0. NULL if the events have no accounts,
 * which all functions but accountant_work() accept.
 */
struct accountant *accountant_new(struct drain *drain, pid_t command);
void accountant_free(struct accountant *self);

/* When sampling begins, and before a command does. */
void accountant_start(struct accountant *self);

/* Makes a pass of the drain, follows what the threads have done, and audits them if that is due. */
void accountant_work(struct accountant *self);

/* Tells all that is still untold: a file is about to end. */
void accountant_settle(struct accountant *self);

/* Puts an empty total, by which a reader knows when the file began, even if no sample follows. */
void accountant_begin_file(struct accountant *self);

/* When accountant_work() is next wanted, on clock_now_ns(). */
uint64_t accountant_due_time(const struct accountant *self);
