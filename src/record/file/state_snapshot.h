/*
 * What a recording has told so far and still holds, as records for the start of a file that begins
 * in its middle. Threads and their mappings are the machine's; this adds what that does not keep.
 */
#pragma once

#include "record/file/symbol_writer.h"
#include "record/host/side_band.h"
#include "run/compaction.h"

/* Before the first event. With `follows_waits`, it knows who is off the CPU, and their stacks. */
struct state_snapshot *state_snapshot_new(struct session *session, bool follows_waits);
void state_snapshot_free(struct state_snapshot *snapshot);

/* Takes every event, with its record as it is stored. */
void state_snapshot_observe(struct state_snapshot *snapshot, const struct resolved_event *resolved,
			    struct bytes record);

void state_snapshot_carry(struct state_snapshot *snapshot, struct compaction *compaction);

/* Appends it as records. Waits begin anew at `now`; the names of their stacks go to `names`. */
void state_snapshot_write(const struct state_snapshot *snapshot, struct side_band writer,
			  uint64_t now, struct symbol_writer *names);
