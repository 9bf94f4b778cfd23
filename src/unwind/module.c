#include "unwind/module.h"

enum {
	ENTRY_CODE_SIZE = 128, /* more than any C library's entry code */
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

static void find_entry(struct module *module)
{
	const struct elf_file *file = module->file;
	const char *name = module->image->name;
	const struct elf_section *descriptors = elf_file_section(file, ".opd");

	/* Old linkers give a library an entry point too: whatever function comes first. */
	module->has_entry = file->type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
			    starts_with(name, "ld-") || starts_with(name, "ld64.") ||
			    starts_with(name, "ld.so");
	module->entry = module->arch->has_thumb_bit ? file->entry & ~UINT64_C(1) : file->entry;
	if (descriptors && file->entry - descriptors->address < descriptors->size) {
		struct cursor in = elf_file_cursor(file, elf_file_bytes_at(file, file->entry));

		module->entry = cursor_u64(&in);
	}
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
	if (!own || (own != arch && own != arch->compat))
		return module;
	module->file = file;
	module->arch = own;
	module->is_go =
		elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab");
	load_eh_frame(module);
	find_entry(module);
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
		free(function);
	}
	map_free(&module->functions);
	map_free(&module->rules);
	cfi_table_free(&module->eh_frame);
	cfi_table_free(&module->debug_frame);
	free(module);
}

bool module_find_cfi(struct module *module, uint64_t address, struct cfi_entry *entry)
{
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
	function->has_record = summary.has_record || (module->is_go && summary.had_frame);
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

/* `names` has a space before and after each name. Go's assembly functions end in ".abi0". */
static bool symbol_is_one_of(const struct module *module, uint64_t address, const char *names)
{
	struct image_symbol symbol;

	if (!module_find_symbol(module, address, &symbol))
		return false;
	size_t length = strlen(symbol.name) - (ends_with(symbol.name, ".abi0") ? 5 : 0);
	const char *found = memmem(names, strlen(names), symbol.name, length);

	return length && found && found > names && found[-1] == ' ' && found[length] == ' ';
}

static bool is_entry_code(struct module *module, uint64_t address, const struct cfi_entry *entry)
{
	struct image_symbol symbol;
	struct cfi_entry at_entry;

	if (!module->has_entry)
		return false;
	if (entry)
		return entry->start == module->entry;
	if (address - module->entry >= ENTRY_CODE_SIZE)
		return false;
	if (module_find_symbol(module, address, &symbol))
		return symbol.start == module->entry || streq(symbol.name, "_dl_start_user");
	return !module_find_cfi(module, module->entry, &at_entry);
}

enum root_kind module_root_kind(struct module *module, uint64_t address,
				const struct cfi_entry *entry)
{
	if (is_entry_code(module, address, entry))
		return ROOT_OF_STACK;
	if (!module->is_go)
		return ROOT_NONE;
	if (symbol_is_one_of(module, address,
			     " runtime.goexit runtime.mstart runtime.rt0_go runtime.mcall "
			     "runtime.clone "))
		return ROOT_OF_STACK;
	return symbol_is_one_of(module, address,
				" runtime.systemstack runtime.morestack runtime.asmcgocall "
				"runtime.nanotime1 runtime.walltime ")
		       ? ROOT_OF_SWITCH
		       : ROOT_NONE;
}

bool module_is_startup(struct module *module, struct chain_frame frame)
{
	uint64_t address = chain_frame_pc(frame);
	bool may_be = module->is_libc && frame.flags & FRAME_RETURN;
	struct cfi_row row;

	if (!module->file)
		return may_be;
	if (symbol_is_one_of(module, address,
			     " __libc_start_main_impl __libc_start_call_main generic_start_main "
			     "libc_start_main_stage2 start_thread ") ||
	    symbol_is_one_of(module, address, " main __libc_start_main "))
		return true;
	if (!may_be)
		return false;

	/* In a stripped C library they are known by never returning. */
	const struct function *function = module_function(module, address);
	struct machine_code code = module_code(module, address);

	return function && function->has_cfi ? function->never_returns
					     : !prologue_from_return(&code, frame, &row);
}
