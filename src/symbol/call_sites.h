/* What DWARF says of a function's calls. It tells what the code cannot: who was meant. */
#pragma once

#include "symbol/die_names.h"
#include "symbol/symbolizer.h"

/* The calls of one function. */
struct call_sites {
	bool has_all_tail_calls;
	struct map *all; /* the Dwarf_Die of each, among other functions' */
};

void call_sites_read(struct call_sites *sites, Dwarf_Die *function, struct map *all,
		     struct arena *arena);

/* Of the instruction from `start` to `end`. */
struct source_call call_sites_find(const struct call_sites *sites, struct die_names *names,
				   uint64_t start, uint64_t end);

/* A function's mangled name if DWARF has it, or else its name in the source. May be NULL. */
const char *die_symbol_name(struct die_names *names, Dwarf_Die *function);
