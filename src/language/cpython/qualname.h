/*
 * Qualified names in 3.9 and 3.10, where a code object has only its bare one. A function object has
 * both, so this searches a module's globals for functions: in classes, descriptors and closures
 * too. The code of a nested function is among the constants of the outer one, and so is its name.
 */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "language/cpython/process.h"

/* All zeroes is empty. */
struct cpython_qualnames {
	struct map by_key; /* ids in `names` */
	struct intern names;
	uint64_t debt; /* the objects that searches have visited, less what has been earned */
};

void cpython_qualnames_free(struct cpython_qualnames *self);

/* Each frame allows a little more searching, so that ever new code does not take all the time. */
static inline void cpython_qualnames_earn(struct cpython_qualnames *self)
{
	self->debt -= self->debt > 0;
}

/* `key` is a cpython_code_key(). NULL if none is found. It lasts until the next call. */
const char *cpython_qualname_of(struct cpython_qualnames *self, struct cpython_process *process,
				uint64_t key, uint64_t globals);
