#include "language/hotspot/scopes.h"

#include "language/hotspot/waypoints.h"

struct reader {
	struct java_methods *methods;
	struct hotspot_vm *vm;
	struct nmethod *nmethod;
};

/* By its index in the metadata, or with 0 the nmethod's own. */
static const struct java_method *method_at(const struct reader *reader, uint32_t index)
{
	struct nmethod *nmethod = reader->nmethod;
	uint64_t address = index ? member(nmethod->metadata, (index - 1) * sizeof(address), 8)
				 : nmethod->method_address;

	if (!address)
		return NULL;
	/* A method outlives the running of any code that it is part of. */
	const struct java_method **known = vec_slot(&nmethod->methods, index);

	if (!*known)
		*known = java_method_find(reader->methods, reader->vm, address);
	return *known;
}

/* A scope begins with its caller's offset, its method, and its bci plus one. */
static void decode(const struct reader *reader, uint32_t at, struct scope_chain *chain)
{
	for (chain->count = 0; at && chain->count < DEEPEST_INLINING;) {
		struct cursor in = cursor_from(reader->nmethod->scopes, at, false);

		at = hotspot_stream_uint(reader->vm, &in);
		uint32_t index = hotspot_stream_uint(reader->vm, &in);
		uint32_t bci = hotspot_stream_uint(reader->vm, &in);
		const struct java_method *method = in.failed ? NULL : method_at(reader, index);

		chain->items[chain->count++] = (struct scope){
			method, method && bci ? java_method_line(method, reader->vm, bci - 1) : 0};
		if (in.failed)
			return;
	}
	if (at || !chain->count) {
		chain->count = 1;
		chain->items[0] = (struct scope){.method = method_at(reader, 0)};
	}
}

/* Leaves the outer scopes that both have. In the last of them, the lines may differ. */
static void keep_common(struct scope_chain *chain, const struct scope_chain *other)
{
	size_t shared = 0;
	bool is_same_place = true;

	for (; is_same_place && shared < MIN(chain->count, other->count); shared++) {
		struct scope *ours = &chain->items[chain->count - 1 - shared];
		const struct scope *theirs = &other->items[other->count - 1 - shared];

		if (shared && ours->method != theirs->method)
			break;
		is_same_place = ours->line == theirs->line;
		ours->line = is_same_place ? ours->line : 0;
	}
	memmove(chain->items, chain->items + chain->count - shared, shared * sizeof(*chain->items));
	chain->count = shared;
}

void scopes_at(struct java_methods *methods, struct hotspot_vm *vm, struct code_blob *blob,
	       struct chain_frame frame, struct scope_chain *chain)
{
	const struct reader reader = {methods, vm, &blob->nmethod};
	uint32_t scope = frame.flags & FRAME_RETURN ? blob_scope_at(blob, frame.ip) : 0;

	chain->is_vague = false;
	if (!code_from(&blob->code, frame.ip).size || !blob->nmethod.pc_descs.count || scope) {
		decode(&reader, scope, chain);
	} else if (vm->has_all_scopes) {
		/* Each then stands for the code that ends at it. */
		decode(&reader, blob_scope_from(blob, chain_frame_pc(frame) + 1), chain);
	} else {
		struct neighbours around = waypoints_around(blob, frame.ip);
		struct scope_chain before;

		decode(&reader, around.after, chain);
		decode(&reader, around.before, &before);
		keep_common(chain, &before);
		chain->is_vague = chain->items[0].method && chain->items[0].method->may_call;
	}
}
