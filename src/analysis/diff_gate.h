/* The verdict of `sonde diff --fail-above`. */
#pragma once

#include "analysis/diff.h"

/*
 * Whether the samples suffice to judge, and no function grew by more than `threshold` points.
 * `diffs` are those of one pair of files, at least one. Appends what the user should be told.
 */
bool diff_gate(const struct diff *diffs, size_t count, double threshold, string_list *verdicts);
