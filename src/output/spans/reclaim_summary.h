/* `sonde reclaim report --summary`. */
#pragma once

#include "analysis/spans/pressure.h"
#include "analysis/spans/reclaim_summary.h"
#include "output/table.h"

/* As text, all of it; in another format, one row for each kind of span. */
void reclaim_summary_write(struct reclaim_summary *summary, const struct reclaim_totals *totals,
			   const struct stall_times *stalls, enum table_format format,
			   struct sink *sink);
