/* What is known of each type of record without decoding it: its name and its size. */
#pragma once

#include "perfdata/format.h"

/* As `perf report --stats` spells it. NULL for a type that sonde does not know. */
const char *record_type_name(uint32_t type);

static inline bool record_type_is_simpleperf(uint32_t type)
{
	return type >= RECORD_SIMPLEPERF_KALLSYMS && type <= RECORD_SIMPLEPERF_DEBUG;
}

/*
 * The bytes that a record of a known type, other than a sample, takes before its padding and its
 * trailer. 0 if the record is too short for them.
 */
size_t record_body_size(struct bytes record, bool big_endian);

/* Whether only padding and a trailer can follow the body in a record of this known type. */
bool record_type_is_closed(uint32_t type);
