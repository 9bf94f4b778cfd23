/* The statistics of `sonde diff`: could sampling alone have made this difference? */
#pragma once

#include "analysis/diff.h"

/* The two-sided p-value of a G-test with Yates's correction. */
double diff_noise_p_value(const struct diff_tally parts[2], const struct diff_tally totals[2],
			  bool absolute);

/* Sets `is_real` by Holm's method, and reorders the pointers. */
void diff_noise_judge(struct diff_measure **measures, size_t count);
