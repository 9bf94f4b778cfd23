/*
 * Functions with the same code that a linker or compiler folded into one. Their symbols share an
 * address, as do the aliases of one function; this tells the two apart.
 */
#pragma once

#include "base/arena.h"
#include "base/lock.h"
#include "symbol/debug_info.h"

/* Between the names of a function that may be any of them. */
#define FOLDED_NAME_SEPARATOR " | "

struct fold_member {
	const char *symbol;
	const char *signature, *name; /* demangled, with and without parameters */
};

struct fold {
	uint64_t start; /* an offset */
	uint32_t count; /* at least two */
	const struct fold_member *members;
	const char *shown; /* all their names, or the first few */
};

struct fold_source {
	struct image *image;
	struct namer *namer;   /* NULL if names stay mangled */
	pthread_mutex_t *lock; /* for the arena and the debug information */
	struct arena *arena;   /* owns the result */

	/* Asked only where symbols cannot tell. It may return NULL. */
	struct debug_info *(*open_debug_info)(void *context);
	void *context;
};

/* NULL if `symbol` is one function. */
const struct fold *fold_find(const struct fold_source *source, const struct image_symbol *symbol);

/* The number, from 1, of the only member that a name from a symbol or from DWARF means; or 0. */
uint32_t fold_member_named(const struct fold *fold, const char *name);

/* NULL if `member` is not the number of one. */
static inline const char *fold_symbol(const struct fold *fold, uint32_t member)
{
	return member && member <= fold->count ? fold->members[member - 1].symbol : NULL;
}
