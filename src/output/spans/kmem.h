/* What `sonde kmem report` prints. */
#pragma once

#include "analysis/spans/kmem.h"
#include "output/table.h"

/* One line a row, at most `limit` of them unless that is 0. Text starts with the totals. */
void kmem_print(const struct kmem_report *report, enum table_format format, uint64_t limit,
		struct sink *sink);
