#include "language/hotspot/code_cache.h"

enum {
	MOST_HEAPS = 8,
	HEAD_SIZE = 512,
	MAP_WINDOW = 1024,
	MOST_HOPS = 1 << 16,
	FREE_SEGMENT = 0xff,
	NOT_INSTALLED = 0xff,
	LARGEST_FRAME = 1 << 20,
};

static void blob_free(struct code_blob *blob)
{
	vec_free(&blob->nmethod.pc_descs);
	vec_free(&blob->nmethod.waypoints);
	vec_free(&blob->nmethod.methods);
	map_free_with_values(&blob->shapes);
	vec_each(copy, &blob->copies)
		free(*copy);
	vec_free(&blob->copies);
	free(blob);
}

void code_cache_drop_displaced(struct code_cache *cache, struct hotspot_vm *vm)
{
	vec_each(blob, &cache->displaced) {
		vm->kept_bytes -= (*blob)->kept_bytes;
		blob_free(*blob);
	}
	cache->displaced.count = 0;
}

void code_cache_free(struct code_cache *cache)
{
	vec_each(blob, &cache->blobs)
		blob_free(*blob);
	vec_each(blob, &cache->displaced)
		blob_free(*blob);
	vec_free(&cache->blobs);
	vec_free(&cache->displaced);
	vec_free(&cache->heaps);
}

void code_cache_open(struct code_cache *cache, struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct target_memory *memory = vm->memory;
	uint64_t array = target_word(memory, layout->at.heaps);
	uint64_t items = target_word(memory, array + layout->array.data);
	uint32_t count = hotspot_u32(vm, array + layout->array.length);

	for (uint32_t i = 0; i < MIN(count, MOST_HEAPS); i++) {
		uint64_t heap = target_word(memory, items + i * sizeof(heap));
		struct code_heap found = {
			target_word(memory, heap + layout->heap.memory + layout->space.low),
			target_word(memory, heap + layout->heap.memory + layout->space.high),
			target_word(memory, heap + layout->heap.segmap + layout->space.low),
			hotspot_u32(vm, heap + layout->heap.log2_segment_size) % 32,
		};

		if (found.start)
			vec_push(&cache->heaps, found);
	}
}

const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t address)
{
	vec_each(heap, &cache->heaps)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

/* The map has a byte for each segment, which says how far to go back towards its block's first. */
static uint64_t find_block(struct hotspot_vm *vm, const struct code_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_bits, first = UINT64_MAX;
	uint8_t window[MAP_WINDOW];

	for (int hops = 0; hops < MOST_HOPS; hops++) {
		if (segment < first) {
			first = segment - MIN(segment, sizeof(window) - 1);
			if (!target_read(vm->memory, heap->segment_map + first, window,
					 segment - first + 1))
				break;
		}
		uint8_t back = window[segment - first];

		if (!back)
			return heap->start + (segment << heap->segment_bits);
		if (back == FREE_SEGMENT || back > segment)
			break;
		segment -= back;
	}
	return 0;
}

/* The start of a blob, copied into `copy`. Empty if its block is free. */
static struct bytes read_head(struct hotspot_vm *vm, uint64_t start, uint8_t copy[HEAD_SIZE])
{
	const struct hotspot_layout *layout = &vm->layout;
	size_t size = MIN(layout->block.whole + layout->nmethod.whole, HEAD_SIZE);
	struct bytes block = bytes_of(
		copy, target_read_some(vm->memory, start - layout->block.whole, copy, size));
	struct cursor in = cursor_from(block, layout->block.whole, false);

	return member(block, layout->block.used, 1) ? cursor_rest(&in) : bytes_of(copy, 0);
}

/* No two compilations have the same id. */
static uint64_t identify(const struct hotspot_vm *vm, const struct code_blob *blob,
			 struct bytes head)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t which = blob_is_nmethod(blob) ? layout->nmethod.compile_id : layout->blob.size;

	return hash_pair(member(head, layout->blob.name, 8), member(head, which, 4));
}

static bool is_still_there(struct hotspot_vm *vm, const struct code_blob *blob)
{
	uint8_t copy[HEAD_SIZE];
	struct bytes head = read_head(vm, blob->start, copy);

	return head.size && identify(vm, blob, head) == blob->identity;
}

static enum blob_kind kind_of(const char *name)
{
	static const struct {
		const char *name;
		enum blob_kind kind;
	} kinds[] = {
		{"nmethod", BLOB_COMPILED},
		{"native nmethod", BLOB_NATIVE},
		{"Interpreter", BLOB_INTERPRETER},
		{"I2C/C2I adapters", BLOB_ADAPTER},
		{"MethodHandles adapters", BLOB_ADAPTER},
		{"vtable chunks", BLOB_DISPATCH},
		{"InlineCacheBuffer", BLOB_DISPATCH},
		{"DeoptimizationBlob", BLOB_DEOPTIMIZER},
		{"UncommonTrapBlob", BLOB_DEOPTIMIZER},
		{"StubRoutines (continuation", BLOB_THAW},
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (starts_with(name, kinds[i].name))
			return kinds[i].kind;
	return BLOB_STUB;
}

/* A member that gives a place in the blob. */
static uint64_t place(const struct hotspot_vm *vm, const struct code_blob *blob, struct bytes head,
		      uint64_t offset)
{
	return vm->build->release >= 25 ? blob->start + member(head, offset, 4)
					: member(head, offset, 8);
}

/* Its data is NULL if it cannot be read. */
static struct bytes keep(struct hotspot_vm *vm, struct code_blob *blob, uint64_t start,
			 uint64_t end)
{
	uint8_t *copy = hotspot_copy(vm, start, end - start);

	if (!copy)
		return bytes_of(NULL, 0);
	vec_push(&blob->copies, copy);
	blob->kept_bytes += end - start;
	return bytes_of(copy, end - start);
}

/* The parts of an nmethod's debug information. The scopes and the PcDescs are side by side. */
struct debug_places {
	struct {
		uint64_t start, end;
	} metadata, scopes, pc_descs;
};

static struct debug_places find_debug_places(const struct hotspot_vm *vm,
					     const struct code_blob *blob, struct bytes head)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t pc_descs = member(head, layout->nmethod.scopes_pcs, 4);

	if (vm->build->release < 25) {
		uint64_t scopes = member(head, layout->nmethod.scopes_data, 8);

		return (struct debug_places){
			{blob->start + member(head, layout->nmethod.metadata, 4), scopes},
			{scopes, blob->start + pc_descs},
			{blob->start + pc_descs,
			 blob->start + member(head, layout->nmethod.dependencies, 4)},
		};
	}
	uint64_t changing = member(head, layout->blob.mutable_data, 8);
	uint64_t fixed = member(head, layout->nmethod.immutable_data, 8);
	uint64_t scopes = fixed + member(head, layout->nmethod.scopes_data, 4);

	return (struct debug_places){
		{changing + member(head, layout->blob.relocation_size, 4),
		 changing + member(head, layout->blob.mutable_size, 4)},
		{scopes, fixed + member(head, layout->nmethod.immutable_size, 4)},
		{fixed + pc_descs, scopes},
	};
}

/* Those without a scope only mark the ends of the table. */
static bool read_pc_descs(struct hotspot_vm *vm, struct code_blob *blob, uint64_t start,
			  uint64_t end)
{
	const struct hotspot_layout *layout = &vm->layout;
	SCOPED_FREE uint8_t *copy = hotspot_copy(vm, start, end - start);
	const struct bytes all = bytes_of(copy, copy ? end - start : 0);

	for (uint64_t at = 0; at < all.size; at += MAX(layout->pc_desc.whole, 8)) {
		struct pc_desc desc = {(uint32_t)member(all, at + layout->pc_desc.pc, 4),
				       (uint32_t)member(all, at + layout->pc_desc.scope, 4)};

		if (desc.scope)
			vec_push(&blob->nmethod.pc_descs, desc);
	}
	blob->kept_bytes += all.size;
	return copy;
}

static bool read_nmethod(struct hotspot_vm *vm, struct code_blob *blob, struct bytes head)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct nmethod *nmethod = &blob->nmethod;

	nmethod->method_address = member(head, layout->nmethod.method, 8);
	nmethod->stubs = blob->start + member(head, layout->nmethod.stubs, 4);
	blob->code.bytes = keep(vm, blob, blob->code.address, blob->code_end);
	if (!blob->code.bytes.data || member(head, layout->nmethod.state, 1) == NOT_INSTALLED)
		return false;
	if (blob->kind == BLOB_NATIVE)
		return true;
	struct debug_places places = find_debug_places(vm, blob, head);

	nmethod->deopt_handlers[0] = place(vm, blob, head, layout->nmethod.deopt_handler);
	nmethod->deopt_handlers[1] = place(vm, blob, head, layout->nmethod.deopt_mh_handler);
	nmethod->orig_pc_offset = (uint32_t)member(head, layout->nmethod.orig_pc, 4);
	nmethod->metadata = keep(vm, blob, places.metadata.start, places.metadata.end);
	nmethod->scopes = keep(vm, blob, places.scopes.start, places.scopes.end);
	return nmethod->metadata.data && nmethod->scopes.data &&
	       read_pc_descs(vm, blob, places.pc_descs.start, places.pc_descs.end);
}

static bool read_blob(struct hotspot_vm *vm, struct code_blob *blob)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint8_t copy[HEAD_SIZE];
	struct bytes head = read_head(vm, blob->start, copy);
	unsigned offset_size = vm->build->release >= 25 ? 2 : 4;
	int64_t complete = sign_extend(member(head, layout->blob.frame_complete, offset_size),
				       8 * offset_size);
	uint64_t frame_size = member(head, layout->blob.frame_size, 4) * sizeof(uint64_t);

	blob->name = head.size ? hotspot_read_name(vm, member(head, layout->blob.name, 8)) : NULL;
	if (!blob->name)
		return false;
	blob->kind = kind_of(blob->name);
	blob->identity = identify(vm, blob, head);
	blob->end = blob->start + member(head, layout->blob.size, 4);
	blob->code.arch = vm->build->cpu->arch;
	blob->code.address = place(vm, blob, head, layout->blob.code_begin);
	blob->code_end = place(vm, blob, head, layout->blob.code_end);
	blob->frame_complete = complete < 0 ? 0 : blob->code.address + (uint64_t)complete;
	blob->frame_size = frame_size < LARGEST_FRAME ? (uint32_t)frame_size : 0;
	return !blob_is_nmethod(blob) || (read_nmethod(vm, blob, head) && is_still_there(vm, blob));
}

/* Puts it in place of those that it overlaps. Returns the tenure of the latest of them, or NULL. */
static const struct tenure *insert(struct code_cache *cache, struct code_blob *blob)
{
	size_t count = cache->blobs.count;
	size_t first = COUNT_LEADING(i, count, cache->blobs.items[i]->end <= blob->start);
	size_t end = first;
	const struct tenure *latest = NULL;

	for (; end < count && cache->blobs.items[end]->start < blob->end; end++) {
		struct code_blob *old = cache->blobs.items[end];

		if (!latest || old->tenure.until > latest->until)
			latest = &old->tenure;
		vec_push(&cache->displaced, old);
	}
	vec_reserve(&cache->blobs, count + 1);
	memmove(cache->blobs.items + first + 1, cache->blobs.items + end,
		(count - end) * sizeof(blob));
	cache->blobs.items[first] = blob;
	cache->blobs.count = count + 1 - (end - first);
	return latest;
}

static struct code_blob *learn(struct code_cache *cache, struct hotspot_vm *vm, uint64_t block,
			       uint64_t address)
{
	struct code_blob *blob = NEW(struct code_blob);

	blob->start = block + vm->layout.block.whole;
	blob->kept_bytes = sizeof(*blob);
	if (!read_blob(vm, blob) || address < blob->start || address >= blob->end) {
		blob_free(blob);
		return NULL;
	}
	const struct tenure *displaced = insert(cache, blob);

	vm->kept_bytes += blob->kept_bytes;
	blob->tenure = tenure_begin(vm, displaced);
	/* These are made before any nmethod, and stay. */
	if (blob->kind == BLOB_INTERPRETER || starts_with(blob->name, "StubRoutines"))
		blob->tenure = (struct tenure){.until = INT64_MAX};
	return blob;
}

/* Code may be freed within an epoch, so only a JVM that has ended is taken on trust. */
static bool still_holds(struct hotspot_vm *vm, struct code_blob *blob)
{
	if (vm->sample_time <= blob->tenure.until)
		return true;
	if (!is_still_there(vm, blob))
		return vm->memory->is_gone && tenure_is_undisturbed(vm, &blob->tenure);
	tenure_extend(vm, &blob->tenure);
	return true;
}

/* `known` has gone from the address, unless it is NULL. */
static struct code_blob *look_again(struct code_cache *cache, struct hotspot_vm *vm,
				    uint64_t address, struct code_blob *known)
{
	const struct code_heap *heap = code_cache_heap(cache, address);
	uint64_t block = heap ? find_block(vm, heap, address) : 0;
	uint8_t copy[HEAD_SIZE];

	if (known && (!block || !read_head(vm, block + vm->layout.block.whole, copy).size))
		return tenure_was_the_last(vm, &known->tenure) ? known : NULL;
	return block ? learn(cache, vm, block, address) : NULL;
}

struct code_blob *code_cache_find(struct code_cache *cache, struct hotspot_vm *vm, uint64_t address)
{
	struct code_blob *const *blobs = cache->blobs.items;
	size_t begun = COUNT_LEADING(i, cache->blobs.count, blobs[i]->start <= address);
	struct code_blob *blob = begun && address < blobs[begun - 1]->end ? blobs[begun - 1] : NULL;

	if (!blob || !still_holds(vm, blob))
		blob = look_again(cache, vm, address, blob);
	return blob && blob->tenure.since <= vm->sample_time ? blob : NULL;
}

static struct pc_desc pc_desc_from(const struct code_blob *blob, uint64_t address)
{
	const struct pc_desc *descs = blob->nmethod.pc_descs.items;
	size_t count = blob->nmethod.pc_descs.count;
	size_t before = COUNT_LEADING(i, count, blob->code.address + descs[i].offset < address);

	return before < count ? descs[before] : (struct pc_desc){0};
}

uint32_t blob_scope_from(const struct code_blob *blob, uint64_t address)
{
	return pc_desc_from(blob, address).scope;
}

uint32_t blob_scope_at(const struct code_blob *blob, uint64_t address)
{
	struct pc_desc desc = pc_desc_from(blob, address);

	return blob->code.address + desc.offset == address ? desc.scope : 0;
}
