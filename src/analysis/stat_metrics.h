/* The figures that stand beside counts, in perf's words: GHz, insn per cycle, miss rates. */
#pragma once

#include "analysis/stat.h"

/* Fills the metrics of `rows`, which are all of one CPU, of one thread, or totals. */
void stat_metrics_derive(struct stat_row *rows, size_t count, double elapsed_ns);
