/* The names of all the functions that a file's DWARF defines or declares. */
#pragma once

#include "base/intern.h"
#include "symbol/dwarf_view.h"

/* All zeroes is not taken yet. */
struct function_census {
	bool is_taken, is_whole;
	struct intern names;
};

/* False also where that is not known: the DWARF is split, or too large to read for this. */
bool function_census_lacks(struct function_census *census, const struct dwarf_view *view,
			   struct bytes name);
