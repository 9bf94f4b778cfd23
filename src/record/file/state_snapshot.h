/*
 * What a recording has told so far and still holds: threads, their names, mappings, and who is off
 * the CPU with what stack. A file that begins in the middle of a recording starts with it.
 */
#pragma once

#include "record/file/symbol_writer.h"
#include "record/host/side_band.h"
#include "run/compaction.h"

/* With `follows_waits`, it also remembers the threads that have left the CPU. */
struct scene *scene_new(const struct session *session, bool follows_waits);
void scene_free(struct scene *scene);

/* Takes every event, with its record as it is stored. */
void scene_observe(struct scene *scene, const struct resolved_event *resolved, struct bytes record);

void scene_carry(struct scene *scene, struct compaction *compaction);

/* Appends it as records. Waits begin anew at `now`; the names of their stacks go to `names`. */
void scene_write(const struct scene *scene, struct side_band writer, uint64_t now,
		 struct symbol_writer *names);
