/* Words for perf_mem_data_src: where a memory access was served. */
#pragma once

#include "base/buf.h"

/* Such as "L1 hit". */
void data_source_put_level(struct buf *out, uint64_t source);

/* Such as "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A". */
void data_source_put(struct buf *out, uint64_t source);
