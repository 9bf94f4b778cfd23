#include "language/hotspot/scopes.h"

static size_t count_before(const struct code_blob *blob, uint64_t address)
{
	const struct nmethod *nmethod = &blob->nmethod;

	return COUNT_LEADING(i, nmethod->pc_descs.count,
			     blob->code.address + nmethod->pc_descs.items[i].offset < address);
}

const struct pc_desc *pc_desc_at(const struct code_blob *blob, uint64_t address)
{
	const struct nmethod *nmethod = &blob->nmethod;
	size_t index = count_before(blob, address);

	if (index == nmethod->pc_descs.count ||
	    blob->code.address + nmethod->pc_descs.items[index].offset != address)
		return NULL;
	return &nmethod->pc_descs.items[index];
}

/* A scope begins with its caller's offset, its method, and its bci plus one. */
static bool decode(const struct hotspot_vm *vm, const struct nmethod *nmethod,
		   const struct pc_desc *desc, struct scope_chain *chain)
{
	chain->count = 0;
	for (uint32_t at = desc->scope; at;) {
		struct cursor in = cursor_from(nmethod->scopes, at, false);
		struct scope scope;

		at = hotspot_stream_uint(vm, &in);
		scope.method = hotspot_stream_uint(vm, &in);
		scope.bci = hotspot_stream_uint(vm, &in) - 1;
		if (in.failed || !scope.method || chain->count == DEEPEST_INLINING)
			return false;
		chain->items[chain->count++] = scope;
	}
	return true;
}

void scopes_at(const struct hotspot_vm *vm, const struct code_blob *blob, struct chain_frame frame,
	       struct scope_chain *chain)
{
	const struct nmethod *nmethod = &blob->nmethod;
	size_t next = count_before(blob, chain_frame_pc(frame) + 1);

	if (next < nmethod->pc_descs.count &&
	    decode(vm, nmethod, &nmethod->pc_descs.items[next], chain))
		return;
	chain->count = 1;
	chain->items[0] = (struct scope){0, NO_BCI};
}

const struct java_method *scope_method(struct java_methods *methods, struct hotspot_vm *vm,
				       struct code_blob *blob, struct scope scope)
{
	struct nmethod *nmethod = &blob->nmethod;
	uint64_t address = nmethod->method_address;

	if (scope.method)
		address = member(nmethod->metadata, (scope.method - 1) * sizeof(address), 8);
	if (!address)
		return NULL;
	/* A method outlives the running of any code that it is part of. */
	const struct java_method **known = vec_slot(&nmethod->methods, scope.method);

	if (!*known)
		*known = java_method_find(methods, vm, address);
	return *known;
}
