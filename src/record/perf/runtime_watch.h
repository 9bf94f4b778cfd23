/*
 * Knows within a moment which processes hold a run time whose frames must be sighted. The tracker
 * (language/tracker.h) has the records in order, and so learns that a tenth of a second later. This
 * takes them as they are drained, and looks into the mapped files on a thread of its own.
 */
#pragma once

#include "language/runtime_file.h"

/* A run time in one process. */
struct watched_runtime {
	const struct runtime_file *file; /* it lasts as long as the watch */
	uint64_t bias;
	uint64_t serial; /* differs after an exec, and for another process of that pid */
};

/* It writes to the eventfd when the first such process appears, and when the last has gone. */
struct runtime_watch *runtime_watch_new(int news_fd, struct error *err);
void runtime_watch_free(struct runtime_watch *watch);

/* For the draining thread. The first takes any record but a sample. Both take a NULL watch. */
void runtime_watch_note_record(struct runtime_watch *watch, struct bytes record, uint64_t time);
void runtime_watch_end_pass(struct runtime_watch *watch);

/* For that thread too: waits until all that it has noted is known. */
void runtime_watch_settle(struct runtime_watch *watch);

/* For any thread. */
bool runtime_watch_find(struct runtime_watch *watch, uint32_t pid, struct watched_runtime *found);
bool runtime_watch_has_any(struct runtime_watch *watch);
