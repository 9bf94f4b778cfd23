/* Which methods, inlined in which, an address in an nmethod belongs to. */
#pragma once

#include "language/hotspot/code_cache.h"

enum { DEEPEST_INLINING = 128 };

#define NO_BCI UINT32_MAX

struct scope {
	uint32_t method; /* an index in the metadata; 0 for the nmethod's own */
	uint32_t bci;    /* or NO_BCI */
};

/* Innermost first. The last is in the nmethod's own method. */
struct scope_chain {
	size_t count;
	struct scope items[DEEPEST_INLINING];
};

/* The one at just this address, as each call of Java or the JVM has for its return. Or NULL. */
const struct pc_desc *pc_desc_at(const struct code_blob *blob, uint64_t address);

/* As much as is known: at least the nmethod's own method. */
void scopes_at(const struct hotspot_vm *vm, const struct code_blob *blob, struct chain_frame frame,
	       struct scope_chain *chain);

/* NULL if it is not known for sure. */
const struct java_method *scope_method(struct java_methods *methods, struct hotspot_vm *vm,
				       struct code_blob *blob, struct scope scope);
