/* Turning weights into whole numbers of a coarser unit, so that their sums stay true. */
#pragma once

#include "base/common.h"

/*
 * Replaces the values by whole numbers in the same proportions, which add up to `total`. Any run of
 * neighbours keeps its share to within one, so values that belong together should be adjacent.
 *
 * A value too small for a one of its own gets it from the large ones, unless that would move over
 * 1% of the total. Then some are 0, and their weight is in a neighbour.
 */
void apportion(uint64_t *values, size_t count, uint64_t total);
