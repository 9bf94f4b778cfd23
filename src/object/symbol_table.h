/* Named ranges of addresses: add them in any order, sort, then find. All zeroes is empty. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum symbol_flag {
	/* Of several names for one address, these choose the one that people know. */
	SYMBOL_EXPORTED = 1 << 0,
	SYMBOL_WEAK = 1 << 1,
	SYMBOL_OLD_VERSION = 1 << 2,
	SYMBOL_INDIRECT = 1 << 3,

	/* Its length is not known: it ends at the next symbol, or after `size` at the latest. */
	SYMBOL_LABEL = 1 << 4,

	SYMBOL_STATIC = 1 << 5, /* made local by a compiler, not by the linker */
};

struct symbol {
	uint64_t start, size;
	const char *name; /* borrowed, or in the table's `names` */
	uint32_t flags;
	uint32_t outer; /* one more than the index of the symbol that this one starts in, or 0 */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	struct arena names;

	/* For a table that is sorted only once: the other current names of its functions. */
	bool keeps_aliases;
	VEC(struct symbol) aliases;
};

static inline void symbol_table_add(struct symbol_table *table, const char *name, uint64_t start,
				    uint64_t size, uint32_t flags)
{
	if (size && *name)
		vec_push(&table->symbols, (struct symbol){start, size, name, flags, 0});
}

/* Leaves one name for each address. More may be added afterwards, and sorted again. */
void symbol_table_sort(struct symbol_table *table);

/* The innermost symbol that holds `address`, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* The `*count` aliases of the symbol that starts at `address`. */
const struct symbol *symbol_table_aliases(const struct symbol_table *table, uint64_t address,
					  size_t *count);

void symbol_table_free(struct symbol_table *table);

/* Compilers name the parts and copies of a function by suffixes: "parse.part.0.cold". */

/* The function's own name. */
struct bytes clone_stem(const char *name);

/* Whether it names code that was moved out of its function, and is entered by a jump. */
bool clone_is_moved_part(const char *name);
