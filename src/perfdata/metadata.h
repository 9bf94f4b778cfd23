/* The records that a recorder adds to describe the recording, as opposed to its events. */
#pragma once

#include "perfdata/split.h"
#include "perfdata/state.h"

/* Takes in what the record says. `offset` is about where it is, for reporting damage. */
void metadata_read(struct reader *reader, const struct raw_record *raw, uint64_t offset);

/* Whether preloading reads records of this type, so that the scan after it must not. */
bool metadata_is_preloaded(uint32_t type);

/* Whether records of this type also become events, for the sake of a copy. */
bool metadata_is_passed_on(uint32_t type);

/* An entry of the table that named tracepoints before there were feature sections. */
void metadata_read_event_type(struct reader *reader, struct cursor *entry);
