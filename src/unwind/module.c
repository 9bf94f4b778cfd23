#include "unwind/module.h"

#include "object/elf_symbols.h"

enum {
	MAX_FUNCTION_SIZE = 256 << 10,
};

static struct cfi_section section_of(const struct module *module, struct bytes bytes,
				     uint64_t address)
{
	return (struct cfi_section){bytes, address, .big_endian = module->file->big_endian,
				    .arch = module->arch};
}

static void load_eh_frame(struct module *module)
{
	struct elf_file *file = module->file;
	const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct elf_section *section = elf_file_section(file, ".eh_frame");
	struct cfi_section header = section_of(module, bytes_of(NULL, 0), 0), frames;

	if (segment)
		header = section_of(module, elf_file_bytes_at(file, segment->address),
				    segment->address);
	if (section) {
		frames = section_of(module, elf_section_bytes(file, section), section->address);
	} else if (segment) {
		uint64_t address = cfi_header_target(&header);

		frames = section_of(module, elf_file_bytes_at(file, address), address);
	} else {
		return;
	}
	cfi_table_init(&module->eh_frame, &frames, header.bytes, header.address);
}

static void load_debug_frame(struct module *module)
{
	struct bytes bytes = elf_file_section_bytes(module->file, ".debug_frame");
	struct elf_file *debug_file = bytes.size ? NULL : image_debug_file(module->image);

	if (debug_file)
		bytes = elf_file_section_bytes(debug_file, ".debug_frame");
	struct cfi_section frames = section_of(module, bytes, 0);

	frames.is_debug_frame = true;
	cfi_table_init(&module->debug_frame, &frames, bytes_of(NULL, 0), 0);
	module->tried_debug_frame = true;
}

/* Where a function pointer leads: past powerpc's descriptor, without arm's Thumb bit. */
static uint64_t module_code_address(const struct module *module, uint64_t pointer)
{
	const struct elf_file *file = module->file;
	const struct elf_section *descriptors = elf_file_section(file, ".opd");

	if (descriptors && pointer - descriptors->address < descriptors->size) {
		struct cursor in = elf_file_cursor(file, elf_file_bytes_at(file, pointer));

		return cursor_u64(&in);
	}
	return module->arch->has_thumb_bit ? pointer & ~UINT64_C(1) : pointer;
}

/* Old linkers give a library an entry point too: whatever function comes first. */
static bool is_program(const struct elf_file *file, const struct image *image)
{
	return file->type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       image_is_dynamic_linker(image);
}

struct module *module_new(struct image *image, const struct arch *arch)
{
	struct module *module = NEW(struct module);
	struct elf_file *file = image->key.kind == IMAGE_ANONYMOUS ? NULL : image_file(image);
	const struct arch *own = file ? arch_by_elf_machine(file->machine, file->word_size) : NULL;

	module->image = image;
	module->arch = arch;
	module->is_libc =
		starts_with(image->name, "libc.so") || starts_with(image->name, "libc-") ||
		starts_with(image->name, "libpthread") || starts_with(image->name, "ld-musl");
	if (!own || file->lacks_code || (own != arch && own != arch->compat))
		return module;
	module->file = file;
	module->arch = own;
	module->is_go = elf_is_go(file);
	load_eh_frame(module);
	module->has_entry = is_program(file, image);
	module->entry = module_code_address(module, file->entry);
	return module;
}

void module_free(struct module *module)
{
	if (!module)
		return;
	for (struct map_entry *at = NULL; (at = map_next(&module->functions, at));) {
		struct function *function = at->value.pointer;

		vec_free(&function->calls);
		vec_free(&function->exits);
		vec_free(&function->branches);
		free(function);
	}
	map_free(&module->functions);
	map_free(&module->named);
	map_free(&module->reaches);
	map_free(&module->owners);
	map_free(&module->rules);
	cfi_table_free(&module->eh_frame);
	cfi_table_free(&module->debug_frame);
	free(module);
}

bool module_find_cfi(struct module *module, uint64_t address, struct cfi_entry *entry)
{
	if (!image_is_intact(module->image))
		return false;
	if (cfi_table_find(&module->eh_frame, address, entry))
		return true;
	if (!module->tried_debug_frame)
		load_debug_frame(module);
	return cfi_table_find(&module->debug_frame, address, entry);
}

struct machine_code module_code(const struct module *module, uint64_t address)
{
	struct machine_code code = {module->arch, .bytes = bytes_of("", 0)};

	code.big_endian = module->arch->code_follows_data && module->file->big_endian;
	vec_each(segment, &module->file->segments) {
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
			code.bytes = elf_file_bytes_at(module->file, segment->address);
			code.address = segment->address;
		}
	}
	return code;
}

bool module_find_symbol(const struct module *module, uint64_t address, struct image_symbol *symbol)
{
	uint64_t offset;

	if (!elf_file_offset_of(module->file, address, &offset) ||
	    !image_find_symbol(module->image, offset, symbol))
		return false;
	symbol->start += address - offset;
	return true;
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

static bool summarize_row(void *context, const struct cfi_row *row, uint64_t end)
{
	struct row_summary *summary = context;
	const struct arch *arch = summary->arch;
	bool has_frame = row->cfa.how != CFI_IN_REGISTER || row->cfa.base != arch->sp ||
			 row->cfa.offset > (arch->has_link ? 0 : arch->word_size);

	(void)end;
	summary->has_record |= row_has_record(row, arch);
	summary->lost_frame |= summary->had_frame && !has_frame;
	summary->had_frame |= has_frame;
	return true;
}

static void add_call(struct function *function, const struct insn *call, uint64_t origin,
		     uint64_t return_address)
{
	vec_push(&function->calls,
		 (struct call_site){call->flow == FLOW_CALL ? origin + (uint64_t)call->target : 0,
				    return_address});
}

static void find_calls(const struct machine_code *code, struct function *function)
{
	uint64_t size = MIN(function->end - function->start, MAX_FUNCTION_SIZE);
	struct insn insn;

	for (uint64_t done = 0; done < size;) {
		uint64_t at = function->start + done;

		if (!code_decode(code, at, &insn)) {
			done += code->arch->code_unit;
			at = function->start + done;
			if (!code->arch->decode && code_call_before(code, at, &insn))
				add_call(function, &insn, at, at);
			continue;
		}
		if (insn_is_call(&insn))
			add_call(function, &insn, at, at + insn.length);
		else if (insn.flow == FLOW_JUMP && done + (uint64_t)insn.target >= size)
			vec_push(&function->exits, at + (uint64_t)insn.target);
		else if (insn.flow == FLOW_BRANCH && done + (uint64_t)insn.target >= size)
			vec_push(&function->branches, at + (uint64_t)insn.target);
		function->jumps_indirectly |= insn.flow == FLOW_JUMP_INDIRECT;
		done += insn.length;
	}
}

/* `entry` is NULL for a function without CFI. */
static void describe_function(const struct module *module, const struct cfi_entry *entry,
			      struct function *function)
{
	struct machine_code code = module_code(module, function->start);
	struct row_summary summary = {.arch = module->arch};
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
	function->has_record = summary.has_record || (module->is_go && summary.had_frame) ||
			       (module->arch->has_back_chain && function->calls.count);
}

const struct function *module_function(struct module *module, uint64_t address)
{
	struct cfi_entry entry;
	struct image_symbol symbol;
	bool has_cfi = module_find_cfi(module, address, &entry);

	if (has_cfi)
		symbol = (struct image_symbol){.start = entry.start,
					       .size = entry.end - entry.start};
	else if (!module_find_symbol(module, address, &symbol))
		return NULL;
	struct function *function = map_get(&module->functions, symbol.start);

	if (!function) {
		function = NEW(struct function);
		function->start = symbol.start;
		function->end = symbol.start + symbol.size;
		describe_function(module, has_cfi ? &entry : NULL, function);
		map_slot(&module->functions, symbol.start)->pointer = function;
	}
	return function;
}

/* The value of a global symbol, or 0. */
static uint64_t find_global(struct elf_file *file, const char *table_name, struct bytes name)
{
	struct elf_section *table = elf_file_section(file, table_name);
	bool is_wide = file->word_size == 8;

	if (!table || table->link >= file->sections.count)
		return 0;
	struct cursor names =
		elf_file_cursor(file, elf_section_bytes(file, &file->sections.items[table->link]));
	struct cursor in = elf_file_cursor(file, elf_section_bytes(file, table));

	while (cursor_left(&in)) {
		struct cursor symbol =
			cursor_take(&in, is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
		struct cursor at_name = names;

		cursor_skip(&at_name, cursor_u32(&symbol));
		cursor_skip(&symbol, is_wide ? 4 : 0);
		if (bytes_equal(bytes_of_string(cursor_string(&at_name)), name))
			return cursor_uint(&symbol, file->word_size);
	}
	return 0;
}

const struct function *module_function_named(struct module *module, struct bytes name)
{
	union map_value *known = map_find(&module->named, (uintptr_t)name.data);

	if (known)
		return known->pointer;
	uint64_t value = find_global(module->file, ".dynsym", name);

	if (!value)
		value = find_global(module->file, ".symtab", name);
	const struct function *function =
		value ? module_function(module, module_code_address(module, value)) : NULL;

	map_slot(&module->named, (uintptr_t)name.data)->pointer = (void *)function;
	return function;
}
