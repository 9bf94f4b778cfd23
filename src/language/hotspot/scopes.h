/* Which methods, inlined in which, an address in an nmethod belongs to. */
#pragma once

#include "language/hotspot/code_cache.h"

enum { DEEPEST_INLINING = 128 };

struct scope {
	const struct java_method *method; /* NULL if it is not known for sure */
	uint32_t line;                    /* likewise 0 */
};

/* Innermost first. The last is in the nmethod's own method. */
struct scope_chain {
	size_t count;
	bool is_vague; /* the address may be in a further method, inlined in the first */
	struct scope items[DEEPEST_INLINING];
};

/* As much as is known: at least the nmethod's own method. */
void scopes_at(struct java_methods *methods, struct hotspot_vm *vm, struct code_blob *blob,
	       struct chain_frame frame, struct scope_chain *chain);
