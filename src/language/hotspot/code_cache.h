/* The code that a JVM has generated. Each piece is a *blob*; a method's is an *nmethod*. */
#pragma once

#include "language/hotspot/methods.h"
#include "unwind/prologue.h"

enum blob_kind {
	BLOB_COMPILED,    /* an nmethod by C1 or C2 */
	BLOB_NATIVE,      /* an nmethod that calls a native method, or stands in for it */
	BLOB_INTERPRETER, /* all of it */
	BLOB_ADAPTER,     /* moves the arguments and the return address, and jumps to a method */
	BLOB_DISPATCH,    /* only chooses the method to jump to */
	BLOB_DEOPTIMIZER, /* turns a compiled frame into interpreted ones */
	BLOB_THAW,        /* brings the frames of a virtual thread back from the heap */
	BLOB_STUB,        /* any other */
};

/* Ties an address in an nmethod to a scope: a place in a method, and in those that inlined it. */
struct pc_desc {
	uint32_t offset; /* in the code */
	uint32_t scope;  /* an offset in the scopes */
};

/* An instruction that has a scope, or that changes the flow. */
struct waypoint {
	uint32_t offset, target; /* in the code */
	uint32_t scope;          /* or 0 */
	enum insn_flow flow;
};

struct nmethod {
	uint64_t method_address;
	uint64_t stubs; /* where its own code ends */

	/* A deoptimized frame returns to a handler, and keeps its own address in a slot. */
	uint64_t deopt_handlers[2];
	uint32_t orig_pc_offset; /* from its stack pointer */

	VEC(struct pc_desc) pc_descs;   /* in order */
	VEC(struct waypoint) waypoints; /* likewise; empty until they are needed */
	struct bytes scopes;
	struct bytes metadata;                   /* pointers, which the scopes count from 1 */
	VEC(const struct java_method *) methods; /* those of them that have been needed */
};

struct code_blob {
	enum blob_kind kind;
	const char *name;
	uint64_t start, end;
	uint64_t identity;
	struct tenure tenure;

	uint64_t code_end;
	struct machine_code code; /* only an nmethod's has its bytes */
	uint64_t frame_complete;  /* the end of the prologue, or 0 */
	uint32_t frame_size; /* in bytes, with the return address; 0 if it has none that is fixed */

	struct nmethod nmethod;
	struct map shapes;     /* of a stub's frame, by address */
	VEC(uint8_t *) copies; /* that the bytes above lie in */
	size_t kept_bytes;
};

struct code_heap {
	uint64_t start, end, segment_map;
	unsigned segment_bits;
};

/* All zeroes is empty. */
struct code_cache {
	VEC(struct code_heap) heaps;
	VEC(struct code_blob *) blobs; /* by address */
	VEC(struct code_blob *) displaced;
};

void code_cache_free(struct code_cache *cache);

/* Between samples: frees the blobs that others have taken the place of. */
void code_cache_drop_displaced(struct code_cache *cache, struct hotspot_vm *vm);

/* Finds the heaps, which never move. */
void code_cache_open(struct code_cache *cache, struct hotspot_vm *vm);

/* NULL for an address outside the cache. */
const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t address);

/* The blob that held the address at the sample's time, or NULL. It lasts for this sample. */
struct code_blob *code_cache_find(struct code_cache *cache, struct hotspot_vm *vm,
				  uint64_t address);

static inline bool blob_is_nmethod(const struct code_blob *blob)
{
	return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE;
}

static inline bool blob_is_deopt_handler(const struct code_blob *blob, uint64_t address)
{
	return address == blob->nmethod.deopt_handlers[0] ||
	       address == blob->nmethod.deopt_handlers[1];
}

/* The scope of the first PcDesc from an address on, or 0. */
uint32_t blob_scope_from(const struct code_blob *blob, uint64_t address);

/* That of one at just this address, as each call of Java or the JVM has for its return. Or 0. */
uint32_t blob_scope_at(const struct code_blob *blob, uint64_t address);
