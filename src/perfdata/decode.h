/* The reader's second pass: makes events of records that the scan has checked. */
#pragma once

#include "perfdata/state.h"

/* Any record but a sample. */
void decode_record(struct reader *reader, struct record_ref ref, struct event *event);

void decode_sample(struct reader *reader, const uint8_t *record, struct event *event);
void decode_routine_sample(const struct source *source, const void *record, uint32_t index,
			   struct event *event);

/* For a record that no longer is what the scan saw, or whose fields contradict each other. */
void decode_as_damage(struct event *event);

static inline enum cpu_mode cpu_mode_of(uint16_t misc)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode <= MODE_GUEST_USER ? (enum cpu_mode)mode : MODE_UNKNOWN;
}
