/* A comparison of two profiles as text, as rows of a table, or as a flame graph. */
#pragma once

#include "analysis/diff.h"
#include "output/table.h"

/* Leaves out rows that are below `percent_limit` on both sides. */
void diff_print(const struct diff *diff, double percent_limit, struct sink *sink);

void diff_table_begin(struct table *table, struct sink *sink, enum table_format format);
void diff_table_add(struct table *table, const struct diff *diff, double percent_limit);

void diff_write_flame(const struct diff *diff, const string_list *notes, struct sink *sink);
