/* The statistics of `sonde diff`: could sampling alone have made this difference? */
#pragma once

#include "analysis/diff.h"

/* The two-sided p-value of a G-test with Yates's correction. */
double diff_noise_p_value(const struct diff_tally parts[2], const struct diff_tally totals[2],
			  bool absolute);

/* The period that may be missing from `part`, because `other` is unsampled time and it has none. */
double diff_noise_left_out(const struct diff_tally *part, const struct diff_tally *other,
			   const struct diff_tally *total);

/* How many independent samples of one period would tell as much as a whole profile does. */
double diff_noise_evidence(const struct diff_tally *total);

/* The least change in points that two such profiles can show in a function with half of each. */
double diff_noise_resolution(double evidence, double other_evidence);

/* Sets `is_real` by Holm's method, and reorders the pointers. */
void diff_noise_judge(struct diff_measure **measures, size_t count);
