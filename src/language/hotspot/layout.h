/* Where a running JVM keeps things, as its own tables give it. Members have HotSpot's names. */
#pragma once

#include "language/hotspot/build.h"
#include "language/provider.h"

struct hotspot_layout {
	/* The addresses of variables. */
	struct {
		uint64_t heaps, call_stub_return, interpreter, collected_heap, perf_memory;
		uint64_t object_class, flags, flag_count;
	} at;

	/* The rest are offsets, and `whole` is the size of the type. */
	struct {
		uint64_t length, data;
	} array;
	struct {
		uint64_t low, high;
	} space;
	struct {
		uint64_t memory, segmap, log2_segment_size, total_collections;
	} heap;
	struct {
		uint64_t whole, used;
	} block;
	struct {
		uint64_t name, size, frame_size, frame_complete;
		uint64_t code_begin, code_end; /* pointers up to 21, and offsets in 25 */
		uint64_t mutable_data, mutable_size, relocation_size; /* in 25 */
	} blob;
	struct {
		uint64_t whole, method, compile_id, state, stubs, orig_pc, scopes_pcs;
		uint64_t deopt_handler, deopt_mh_handler, scopes_data; /* as code_begin */
		uint64_t metadata, dependencies;                       /* up to 21 */
		uint64_t immutable_data, immutable_size;               /* in 25 */
	} nmethod;
	struct {
		uint64_t whole, pc, scope;
	} pc_desc;
	struct {
		uint64_t buffer, end, codelet_size, description;
	} queue;
	struct {
		uint64_t whole, of_method, constants, size, flags, code_size, name_index;
	} const_method;
	struct {
		uint64_t whole, holder, source_file_index;
	} pool;
	struct {
		uint64_t name, loader;
	} klass;
	struct {
		uint64_t is_for_one_class, next;
	} loader;
	struct {
		uint64_t length, body;
	} symbol;
	struct {
		uint64_t used, first_entry, entry_length, name, data;
	} perf;
	struct {
		uint64_t whole, name, address;
	} flag;
};

/* False until the JVM's library has been set up, and for good if the process has `trouble`. */
bool hotspot_layout_read(const struct hotspot_build *build, struct language_process *process,
			 struct hotspot_layout *layout);

/* Whether a boolean -XX flag is on. */
bool hotspot_flag_is_on(const struct hotspot_layout *layout, struct target_memory *memory,
			const char *name);

/* A member of an object that has been copied. 0 if the copy lacks it. */
static inline uint64_t member(struct bytes object, uint64_t offset, size_t size)
{
	struct cursor in = cursor_from(object, offset, false);

	return cursor_uint(&in, size);
}
