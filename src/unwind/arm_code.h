/*
 * The few instructions of 32-bit arm that tell the state of a frame. A sample does not say whether
 * its code is arm or Thumb, so both are tried.
 */
#pragma once

#include "unwind/prologue.h"

bool arm_follows_system_call(const struct machine_code *code, uint64_t address);

/*
 * Whether the function is about to build its frame, to pop the last of it, or to leave. `row`, its
 * whole frame, then becomes what there is of it.
 */
bool arm_is_at_frame_edge(const struct machine_code *code, uint64_t address, struct cfi_row *row);
