/* All the names of one address, of which image_find_symbol() gives only the usual one. */
#pragma once

#include "object/image.h"

struct alias {
	const char *name; /* lasts as long as the store */
	bool is_weak, is_static;
};

typedef VEC(struct alias) alias_list;

/* Whether the file's linker may have given different functions one address. */
enum folding {
	FOLDING_NONE,
	FOLDING_BY_LINKER,
	FOLDING_BY_GOLD,
	FOLDING_RECORDED, /* the recording says so, and each name is another function's */
};

/* Appends the names at the start of a function. Unless they are recorded, its own comes first. */
enum folding image_list_aliases(struct image *image, const struct image_symbol *symbol,
				alias_list *aliases);
