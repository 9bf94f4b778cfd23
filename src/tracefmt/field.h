/* Where a field lies in a record. */
#pragma once

#include "tracefmt/tracefmt.h"

static inline bool is_integer_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}
