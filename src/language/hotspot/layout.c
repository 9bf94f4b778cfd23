#include "language/hotspot/layout.h"

#include "base/map.h"

enum { PAGE = 4096, MOST_PAGES = 1024, MOST_ENTRIES = 8192, LONGEST_NAME = 64 };

struct wanted {
	const char *type, *field; /* without a field, the type's size */
	size_t member;
	uint8_t since, until; /* releases; 0 for any */
};

#define IN(name) .member = offsetof(struct hotspot_layout, name)

static const struct wanted wanted[] = {
	{"CodeCache", "_heaps", IN(at.heaps)},
	{"StubRoutines", "_call_stub_return_address", IN(at.call_stub_return)},
	{"AbstractInterpreter", "_code", IN(at.interpreter)},
	{"Universe", "_collectedHeap", IN(at.collected_heap)},
	{"PerfMemory", "_prologue", IN(at.perf_memory)},
	{"vmClasses", "_klasses[static_cast<int>(vmClassID::Object_klass_knum)]",
	 IN(at.object_class)},
	{"JVMFlag", "flags", IN(at.flags)},
	{"JVMFlag", "numFlags", IN(at.flag_count)},
	{"GrowableArrayBase", "_len", IN(array.length)},
	{"GrowableArray<int>", "_data", IN(array.data)},
	{"VirtualSpace", "_low_boundary", IN(space.low)},
	{"VirtualSpace", "_high_boundary", IN(space.high)},
	{"CodeHeap", "_memory", IN(heap.memory)},
	{"CodeHeap", "_segmap", IN(heap.segmap)},
	{"CodeHeap", "_log2_segment_size", IN(heap.log2_segment_size)},
	{"CollectedHeap", "_total_collections", IN(heap.total_collections)},
	{"HeapBlock", NULL, IN(block.whole)},
	{"HeapBlock::Header", "_used", IN(block.used)},
	{"CodeBlob", "_name", IN(blob.name)},
	{"CodeBlob", "_size", IN(blob.size)},
	{"CodeBlob", "_frame_size", IN(blob.frame_size)},
	{"CodeBlob", "_frame_complete_offset", IN(blob.frame_complete)},
	{"CodeBlob", "_code_begin", IN(blob.code_begin), .until = 21},
	{"CodeBlob", "_code_end", IN(blob.code_end), .until = 21},
	{"CodeBlob", "_code_offset", IN(blob.code_begin), .since = 25},
	{"CodeBlob", "_data_offset", IN(blob.code_end), .since = 25},
	{"CodeBlob", "_mutable_data", IN(blob.mutable_data), .since = 25},
	{"CodeBlob", "_mutable_data_size", IN(blob.mutable_size), .since = 25},
	{"CodeBlob", "_relocation_size", IN(blob.relocation_size), .since = 25},
	{"nmethod", NULL, IN(nmethod.whole)},
	{"nmethod", "_compile_id", IN(nmethod.compile_id)},
	{"nmethod", "_state", IN(nmethod.state)},
	{"nmethod", "_stub_offset", IN(nmethod.stubs)},
	{"nmethod", "_orig_pc_offset", IN(nmethod.orig_pc)},
	{"nmethod", "_scopes_pcs_offset", IN(nmethod.scopes_pcs)},
	{"CompiledMethod", "_method", IN(nmethod.method), .until = 21},
	{"CompiledMethod", "_deopt_handler_begin", IN(nmethod.deopt_handler), .until = 21},
	{"CompiledMethod", "_deopt_mh_handler_begin", IN(nmethod.deopt_mh_handler), .until = 21},
	{"CompiledMethod", "_scopes_data_begin", IN(nmethod.scopes_data), .until = 21},
	{"nmethod", "_metadata_offset", IN(nmethod.metadata), .until = 21},
	{"nmethod", "_dependencies_offset", IN(nmethod.dependencies), .until = 21},
	{"nmethod", "_method", IN(nmethod.method), .since = 25},
	{"nmethod", "_deopt_handler_offset", IN(nmethod.deopt_handler), .since = 25},
	{"nmethod", "_deopt_mh_handler_offset", IN(nmethod.deopt_mh_handler), .since = 25},
	{"nmethod", "_scopes_data_offset", IN(nmethod.scopes_data), .since = 25},
	{"nmethod", "_immutable_data", IN(nmethod.immutable_data), .since = 25},
	{"nmethod", "_immutable_data_size", IN(nmethod.immutable_size), .since = 25},
	{"PcDesc", NULL, IN(pc_desc.whole)},
	{"PcDesc", "_pc_offset", IN(pc_desc.pc)},
	{"PcDesc", "_scope_decode_offset", IN(pc_desc.scope)},
	{"StubQueue", "_stub_buffer", IN(queue.buffer)},
	{"StubQueue", "_queue_end", IN(queue.end)},
	{"InterpreterCodelet", "_size", IN(queue.codelet_size)},
	{"InterpreterCodelet", "_description", IN(queue.description)},
	{"Method", "_constMethod", IN(const_method.of_method)},
	{"ConstMethod", NULL, IN(const_method.whole)},
	{"ConstMethod", "_constants", IN(const_method.constants)},
	{"ConstMethod", "_constMethod_size", IN(const_method.size)},
	{"ConstMethod", "_flags", IN(const_method.flags), .until = 17},
	{"ConstMethod", "_flags._flags", IN(const_method.flags), .since = 21},
	{"ConstMethod", "_code_size", IN(const_method.code_size)},
	{"ConstMethod", "_name_index", IN(const_method.name_index)},
	{"ConstantPool", NULL, IN(pool.whole)},
	{"ConstantPool", "_pool_holder", IN(pool.holder)},
	{"ConstantPool", "_source_file_name_index", IN(pool.source_file_index)},
	{"Klass", "_name", IN(klass.name)},
	{"Klass", "_class_loader_data", IN(klass.loader)},
	{"ClassLoaderData", "_has_class_mirror_holder", IN(loader.is_for_one_class)},
	{"ClassLoaderData", "_next", IN(loader.next)},
	{"Symbol", "_length", IN(symbol.length)},
	{"Symbol", "_body", IN(symbol.body)},
	{"PerfDataPrologue", "used", IN(perf.used)},
	{"PerfDataPrologue", "entry_offset", IN(perf.first_entry)},
	{"PerfDataEntry", "entry_length", IN(perf.entry_length)},
	{"PerfDataEntry", "name_offset", IN(perf.name)},
	{"PerfDataEntry", "data_offset", IN(perf.data)},
	{"JVMFlag", NULL, IN(flag.whole)},
	{"JVMFlag", "_name", IN(flag.name)},
	{"JVMFlag", "_addr", IN(flag.address)},
};

/* The tables point at thousands of short strings, which lie on a few pages. */
struct pages {
	struct target_memory *memory;
	struct map copies; /* by address. What cannot be read is zeroes */
};

static void pages_free(struct pages *pages)
{
	map_free_with_values(&pages->copies);
}

static uint8_t byte_at(struct pages *pages, uint64_t address)
{
	uint64_t start = address - address % PAGE;
	uint8_t *copy = map_get(&pages->copies, start);

	if (!copy && pages->copies.count < MOST_PAGES) {
		copy = map_slot(&pages->copies, start)->pointer = xcalloc(1, PAGE);
		target_read(pages->memory, start, copy, PAGE);
	}
	return copy ? copy[address % PAGE] : 0;
}

static uint64_t word_at(struct pages *pages, uint64_t address)
{
	uint64_t word = 0;

	for (unsigned i = 0; i < sizeof(word); i++)
		word |= (uint64_t)byte_at(pages, address + i) << 8 * i;
	return word;
}

static void name_at(struct pages *pages, uint64_t pointer, char name[LONGEST_NAME])
{
	uint64_t address = word_at(pages, pointer);
	size_t length = 0;

	while (length < LONGEST_NAME - 1 && (name[length] = (char)byte_at(pages, address + length)))
		length++;
	name[length] = '\0';
}

struct search {
	struct pages pages;
	uint64_t bias;
	unsigned release;
	struct hotspot_layout *layout;
	bool is_found[COUNT_OF(wanted)];
};

static bool applies(const struct wanted *item, unsigned release)
{
	return release >= item->since && (!item->until || release <= item->until);
}

static void take_entry(struct search *search, const char *type, const char *field, uint64_t value)
{
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		const struct wanted *item = &wanted[i];

		if (!streq(item->type, type) || !streq(item->field ? item->field : "", field) ||
		    !applies(item, search->release))
			continue;
		memcpy((char *)search->layout + item->member, &value, sizeof(value));
		search->is_found[i] = true;
	}
}

static uint64_t variable(struct search *search, uint64_t link_address)
{
	return word_at(&search->pages, search->bias + link_address);
}

static void search_table(struct search *search, const struct vm_table *table)
{
	struct pages *pages = &search->pages;
	uint64_t entry = variable(search, table->entries);

	for (size_t i = 0; i < MOST_ENTRIES; i++, entry += variable(search, table->stride)) {
		char type[LONGEST_NAME], field[LONGEST_NAME] = "";
		uint64_t value = word_at(pages, entry + variable(search, table->value_at));

		name_at(pages, entry + variable(search, table->name_at), type);
		if (!*type)
			return;
		/* A field has an offset, or else if it is static an address. */
		if (table->field_at) {
			name_at(pages, entry + variable(search, table->field_at), field);
			value |= word_at(pages, entry + variable(search, table->address_at));
		}
		take_entry(search, type, field, value);
	}
}

bool hotspot_layout_read(const struct hotspot_build *build, struct language_process *process,
			 struct hotspot_layout *layout)
{
	struct search search = {
		{.memory = &process->memory}, process->bias, build->release, .layout = layout};

	/* The library's constructors set the strides after the entries, and this one last. */
	if (!target_word(&process->memory, process->bias + build->types.stride))
		return false;
	search_table(&search, &build->structs);
	search_table(&search, &build->types);
	pages_free(&search.pages);
	if (process->memory.is_gone)
		return false;
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		if (!search.is_found[i] && applies(&wanted[i], build->release))
			process->trouble = "its tables lack a field that this version should have";
	return !process->trouble;
}

bool hotspot_flag_is_on(const struct hotspot_layout *layout, struct target_memory *memory,
			const char *name)
{
	SCOPED(pages_free) struct pages pages = {.memory = memory};
	uint64_t flag = word_at(&pages, layout->at.flags);
	uint64_t count = word_at(&pages, layout->at.flag_count);

	for (size_t i = 0; i < MIN(count, MOST_ENTRIES); i++, flag += layout->flag.whole) {
		char found[LONGEST_NAME];

		name_at(&pages, flag + layout->flag.name, found);
		if (streq(found, name))
			return byte_at(&pages, word_at(&pages, flag + layout->flag.address));
	}
	return false;
}
