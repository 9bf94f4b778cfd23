/* Where in a program's file a function starts. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef VEC(uint64_t) offset_list;

/*
 * Appends the file offset of each function of that name. A C++ or Rust name may be mangled or not;
 * without its parameters it stands for all overloads.
 */
bool uprobe_find_sites(const char *path, const char *function, offset_list *offsets,
		       struct error *err);
