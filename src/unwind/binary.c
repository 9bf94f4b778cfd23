#include "unwind/binary.h"

enum { MAX_FUNCTION_SIZE = 256 << 10 };

static void load_debug_frame(struct binary *binary)
{
	struct bytes bytes = elf_file_section_bytes(binary->file, ".debug_frame");
	struct elf_file *debug_file = bytes.size ? NULL : image_debug_file(binary->image);

	if (debug_file)
		bytes = elf_file_section_bytes(debug_file, ".debug_frame");
	struct cfi_section frames = {bytes, .is_debug_frame = true,
				     .big_endian = binary->file->big_endian, .arch = binary->arch};

	cfi_table_init(&binary->debug_frame, &frames, bytes_of(NULL, 0), 0);
}

/* Where a function pointer leads: past powerpc's descriptor, without arm's Thumb bit. */
static uint64_t binary_code_address(const struct binary *binary, uint64_t pointer)
{
	return binary->arch->has_thumb_bit ? pointer & ~UINT64_C(1)
					   : elf_file_code_of(binary->file, pointer);
}

/* Old linkers give a library an entry point too: whatever function comes first. */
static bool is_program(const struct elf_file *file, const struct image *image)
{
	return file->type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       image_is_dynamic_linker(image);
}

static void *make_binary(struct image *image)
{
	struct binary *binary = NEW(struct binary);
	struct elf_file *file = image_file(image);

	binary->image = image;
	binary->arch = file ? arch_by_elf_machine(file->machine, file->word_size) : NULL;
	if (!binary->arch || file->lacks_code)
		return binary;
	binary->file = file;
	binary->linkage = linkage_of(image);
	binary->is_go = elf_is_go(file);
	cfi_table_load_eh_frame(&binary->eh_frame, file, binary->arch);
	binary->has_entry = is_program(file, image);
	binary->entry = binary_code_address(binary, file->entry);
	return binary;
}

static void free_binary(void *value)
{
	struct binary *binary = value;

	shared_map_free(&binary->procedures, NULL);
	shared_map_free(&binary->named, NULL);
	shared_map_free(&binary->rules, NULL);
	intern_free(&binary->layouts);
	shared_map_free(&binary->startups, NULL);
	shared_map_free(&binary->reaches, NULL);
	shared_map_free(&binary->owners, NULL);
	shared_map_free(&binary->routines, NULL);
	shared_map_free(&binary->routines_at, NULL);
	arena_free(&binary->arena);
	linkage_free(&binary->linkage);
	cfi_table_free(&binary->eh_frame);
	cfi_table_free(&binary->debug_frame);
	free(binary);
}

struct binary *binary_of(struct image *image)
{
	return image_analysis(image, make_binary, free_binary);
}

void *binary_keep(struct binary *binary, const void *data, size_t size)
{
	HOLD(&binary->arena_lock);
	return arena_copy(&binary->arena, data, size);
}

bool binary_find_cfi(struct binary *binary, uint64_t address, struct cfi_entry *entry)
{
	assert(binary->file);
	if (!image_is_intact(binary->image))
		return false;
	if (cfi_table_find(&binary->eh_frame, address, entry))
		return true;
	ONCE(&binary->loaded_debug_frame, load_debug_frame(binary));
	return cfi_table_find(&binary->debug_frame, address, entry);
}

struct machine_code binary_code(const struct binary *binary, uint64_t address)
{
	struct machine_code code = {binary->arch, .bytes = bytes_of("", 0)};

	code.big_endian = binary->arch->code_follows_data && binary->file->big_endian;
	vec_each(segment, &binary->file->segments) {
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
			code.bytes = elf_file_bytes_at(binary->file, segment->address);
			code.address = segment->address;
		}
	}
	return code;
}

bool binary_find_symbol(const struct binary *binary, uint64_t address, struct image_symbol *symbol)
{
	uint64_t offset;

	if (!elf_file_offset_of(binary->file, address, &offset) ||
	    !image_find_symbol(binary->image, offset, symbol))
		return false;
	symbol->start += address - offset;
	return true;
}

bool row_has_frame(const struct cfi_row *row, const struct arch *arch)
{
	return row->cfa.how != CFI_IN_REGISTER || row->cfa.base != arch->sp ||
	       row->cfa.offset > (arch->has_link ? 0 : arch->word_size);
}

bool row_has_record(const struct cfi_row *row, const struct arch *arch)
{
	const struct cfi_rule *cfa = &row->cfa, *fp = &row->regs[arch->fp],
			      *ra = &row->regs[row->ra];

	if (arch->has_back_chain)
		return cfa->how != CFI_IN_REGISTER || cfa->base != arch->sp || cfa->offset;
	/* A function that realigns its stack describes its record by expressions. */
	if (fp->how == CFI_AT_EXPRESSION)
		return !row->is_signal;
	if (fp->how != CFI_AT_OFFSET || ra->how != CFI_AT_OFFSET ||
	    (uint64_t)ra->offset - (uint64_t)fp->offset !=
		    (uint64_t)(arch->record_ra - arch->record_fp))
		return false;
	return arch->record_floats || (cfa->how == CFI_IN_REGISTER && cfa->base == arch->fp);
}

struct row_summary {
	const struct arch *arch;
	bool has_record, had_frame, lost_frame;
};

static void summarize_row(void *context, const struct cfi_row *row, uint64_t end)
{
	struct row_summary *summary = context;
	const struct arch *arch = summary->arch;
	bool has_frame = row_has_frame(row, arch);

	(void)end;
	summary->has_record |= row_has_record(row, arch);
	summary->lost_frame |= summary->had_frame && !has_frame;
	summary->had_frame |= has_frame;
}

static void add_call(struct procedure *function, const struct insn *call, uint64_t origin,
		     uint64_t return_address)
{
	vec_push(&function->calls,
		 (struct call_site){call->flow == FLOW_CALL ? origin + (uint64_t)call->target : 0,
				    return_address});
}

static void find_calls(const struct machine_code *code, struct procedure *function)
{
	uint64_t start = function->start,
		 end = start + MIN(function->end - start, MAX_FUNCTION_SIZE);
	struct insn insn;

	for (uint64_t at = start; (at = code_skip(code, start, end, at)) - start < end - start;) {
		if (!code_decode(code, at, &insn)) {
			at += code->arch->code_unit;
			if (!code->arch->decode && code_call_before(code, at, &insn))
				add_call(function, &insn, at, at);
			continue;
		}
		uint64_t target = at + (uint64_t)insn.target;

		if (insn_is_call(&insn))
			add_call(function, &insn, at, at + insn.length);
		else if (insn.flow == FLOW_JUMP && target - start >= end - start)
			vec_push(&function->exits, target);
		else if (insn.flow == FLOW_BRANCH && target - start >= end - start)
			vec_push(&function->branches, target);
		function->jumps_indirectly |= insn.flow == FLOW_JUMP_INDIRECT;
		at += insn.length;
	}
}

/* `entry` is NULL for a function without CFI. */
static void describe_function(const struct binary *binary, const struct cfi_entry *entry,
			      struct procedure *function)
{
	struct machine_code code = binary_code(binary, function->start);
	struct row_summary summary = {.arch = binary->arch};
	struct cfi_row row;

	find_calls(&code, function);
	if (entry) {
		cfi_each_row(entry, summarize_row, &summary);
		function->never_returns = summary.had_frame && !summary.lost_frame;
	} else if (function->calls.count) {
		struct chain_frame frame = {function->calls.items[0].return_address, FRAME_RETURN};

		if (prologue_from_start(&code, function->start, function->end, frame, &row))
			summarize_row(&summary, &row, 0);
	}
	function->has_cfi = entry;
	function->has_record = summary.has_record || (binary->is_go && summary.had_frame) ||
			       (binary->arch->has_back_chain && function->calls.count);
}

const struct procedure *binary_procedure(struct binary *binary, uint64_t address)
{
	struct cfi_entry entry;
	struct image_symbol symbol;
	bool has_cfi = binary_find_cfi(binary, address, &entry);

	if (has_cfi)
		symbol = (struct image_symbol){.start = entry.start,
					       .size = entry.end - entry.start};
	else if (!binary_find_symbol(binary, address, &symbol))
		return NULL;
	uint64_t key = hash_pair(symbol.start, symbol.size) + has_cfi;
	const struct procedure *known = shared_map_get(&binary->procedures, key);

	if (known)
		return known;
	struct procedure made = {.start = symbol.start, .end = symbol.start + symbol.size};

	describe_function(binary, has_cfi ? &entry : NULL, &made);
	binary_keep_items(binary, &made.calls);
	binary_keep_items(binary, &made.exits);
	binary_keep_items(binary, &made.branches);
	return shared_map_add_copy(&binary->procedures, key, &made, sizeof(made));
}

/* The value of the first symbol of that name, or 0. */
static uint64_t find_value(const struct elf_file *file, uint32_t type, struct bytes name)
{
	struct elf_symtab symtab = elf_symtab_of(file, type);

	for (size_t i = 0; i < symtab.count; i++) {
		struct elf_symbol symbol = elf_symtab_at(&symtab, i);

		if (!strncmp(symbol.name, (const char *)name.data, name.size) &&
		    !symbol.name[name.size])
			return symbol.value;
	}
	return 0;
}

static const struct procedure *find_named(struct binary *binary, struct bytes name)
{
	uint64_t value = find_value(binary->file, SHT_DYNSYM, name);

	if (!value)
		value = find_value(binary->file, SHT_SYMTAB, name);
	return value ? binary_procedure(binary, binary_code_address(binary, value)) : NULL;
}

const struct procedure *binary_procedure_named(struct binary *binary, struct bytes name)
{
	return shared_map_memo(&binary->named, (uintptr_t)name.data, const struct procedure *,
			       find_named(binary, name));
}
