/* perf_event_attr of any size and byte order, and its words for people. */
#pragma once

#include "base/buf.h"
#include "perfdata/format.h"

enum { ATTR_SIZE_PERF_6_1 = 128, ATTR_SIZE_KNOWN = 144 };

/* In the host's order, and zero beyond what was recorded. It has room for newer kernels' fields. */
union attr {
	struct perf_event_attr fields;
	uint8_t bytes[ATTR_SIZE_KNOWN];
};

union attr attr_read(struct bytes recorded, bool big_endian);

/* Appends the first `size` bytes, which is ATTR_SIZE_KNOWN at most, with that as their size. */
void attr_write(struct buf *out, const union attr *attr, uint32_t size, bool big_endian);

/* Clears what perf 6.1 would refuse as coming from a newer perf. */
void attr_downgrade(union attr *attr);

/* Appends the name that perf gives an event without one, such as "cycles:u". */
void attr_put_name(struct buf *out, const union attr *attr);

/* Appends every field that is set, as `perf evlist -v` does. */
void attr_put_fields(struct buf *out, const union attr *attr);
