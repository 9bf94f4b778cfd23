/* A comparison of two profiles as text, or as rows of a table. */
#pragma once

#include "analysis/diff.h"
#include "output/table.h"

/* Leaves out rows that are below `percent_limit` on both sides. */
void diff_print(const struct comparison *comparison, enum table_format format, double percent_limit,
		struct sink *sink);
