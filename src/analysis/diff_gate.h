/* The verdict of `sonde diff --fail-above`. */
#pragma once

#include "analysis/diff.h"

/*
 * Whether the samples suffice to judge, and no function grew by more than `threshold` points.
 * Appends what the user should be told.
 */
bool diff_gate(struct comparison *comparison, double threshold, string_list *verdicts);
