#include "unwind/routine.h"

#include "object/clone_name.h"
#include "unwind/module.h"

enum {
	LARGEST_READ = 4 << 20,
	LOCAL_ENTRY = 8, /* powerpc's ELFv2 calls skip the code that sets the TOC pointer */
};

struct routine_file *routine_file_new(struct image *image)
{
	bool has_code = image->key.kind == IMAGE_FILE || image->key.kind == IMAGE_VDSO;
	const struct elf_file *elf = has_code ? image_file(image) : NULL;
	const struct arch *arch = elf ? arch_by_elf_machine(elf->machine, elf->word_size) : NULL;

	if (!arch || !arch->decode || elf->lacks_code)
		return NULL;
	struct routine_file *file = NEW(struct routine_file);

	file->module = module_new(image, arch);
	file->image = image;
	file->is_go = file->module->is_go;
	file->is_libc = file->module->is_libc;
	file->linkage = (struct linkage){.file = elf, .symbols = elf};
	return file;
}

void routine_file_free(struct routine_file *file)
{
	if (!file)
		return;
	for (struct map_entry *at = NULL; (at = map_next(&file->routines, at));) {
		struct routine *routine = at->value.pointer;

		vec_free(&routine->calls);
		vec_free(&routine->exits);
	}
	map_free(&file->routines);
	map_free(&file->found);
	linkage_free(&file->linkage);
	module_free(file->module);
	arena_free(&file->arena);
	free(file);
}

enum binding routine_file_find_own(struct routine_file *file, const char *name, uint64_t *address)
{
	const struct elf_file *own = file->linkage.file;
	const struct elf_file *debug_file =
		elf_file_section(own, ".symtab") ? NULL : image_debug_file(file->image);

	file->linkage.symbols = debug_file ? debug_file : own;
	return linkage_find_own(&file->linkage, name, address);
}

/* The function that a PLT entry of this name leads to, or no bytes. */
static struct bytes imported_by(const char *name)
{
	if (starts_with(name, "__plt_")) /* lld on powerpc */
		return bytes_of_string(name + strlen("__plt_"));
	return bytes_of(name, ends_with(name, "@plt") ? strlen(name) - strlen("@plt") : 0);
}

static bool is_retpoline(const char *name)
{
	return starts_with(name, "__x86_indirect_") || starts_with(name, "__llvm_retpoline_") ||
	       starts_with(name, "__llvm_external_retpoline_") ||
	       starts_with(name, "__llvm_lvi_thunk_");
}

static bool is_stub_name(const char *name)
{
	static const char *const starts[] = {
		"__AArch64",      "__CortexA53", "e843419@",     "__erratum_",
		"__long_branch_", "__toc_save_", "__gep_setup_", "__x86_return_thunk",
		"__glink",        "_restgpr",    "_restfpr",     "__riscv_restore_"};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (starts_with(name, starts[i]))
			return true;
	return imported_by(name).size || is_retpoline(name) ||
	       (starts_with(name, "__") && ends_with(name, "_veneer")) || strstr(name, "$thunk") ||
	       strstr(name, ".long_branch") || strstr(name, ".plt_branch");
}

static bool is_in_plt(const struct elf_file *file, uint64_t address)
{
	vec_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR && address - section->address < section->size)
			return strstr(section->name, "plt") || streq(section->name, ".glink");
	return false;
}

/* Whether CFI says that the stack pointer is not where the caller left it. */
static bool has_frame_at(struct module *module, uint64_t address)
{
	const struct arch *arch = module->arch;
	struct cfi_entry entry;
	struct cfi_row row;

	return module_find_cfi(module, address, &entry) && cfi_row_at(&entry, address, &row) &&
	       (row.cfa.how != CFI_IN_REGISTER || row.cfa.base != arch->sp ||
		row.cfa.offset > (arch->has_link ? 0 : arch->word_size));
}

static struct routine *find_routine(struct routine_file *file, uint64_t address)
{
	struct image_symbol symbol;
	struct cfi_entry entry;

	if (!module_find_symbol(file->module, address, &symbol)) {
		if (!module_find_cfi(file->module, address, &entry))
			return NULL;
		symbol = (struct image_symbol){.start = entry.start,
					       .size = entry.end - entry.start};
	}
	union map_value *slot = map_slot(&file->routines, symbol.start);

	if (!slot->pointer) {
		struct routine routine = {
			.file = file,
			.start = symbol.start,
			.end = symbol.start + symbol.size,
			.name = symbol.name,
			.is_stub = symbol.name ? is_stub_name(symbol.name)
					       : is_in_plt(file->module->file, address),
			.is_fragment = symbol.name ? clone_is_moved_part(symbol.name)
						   : has_frame_at(file->module, symbol.start),
		};

		slot->pointer = arena_copy(&file->arena, &routine, sizeof(routine));
	}
	return slot->pointer;
}

struct routine *routine_at(struct routine_file *file, uint64_t address)
{
	union map_value *known = map_find(&file->found, address);

	if (!known) {
		known = map_slot(&file->found, address);
		known->pointer = find_routine(file, address);
	}
	return known->pointer;
}

bool routine_is_entered_at(const struct routine *routine, uint64_t address)
{
	return address == routine->start || (routine->file->module->arch == &arch_ppc64 &&
					     address == routine->start + LOCAL_ENTRY);
}

static struct transfer transfer_of(struct routine_file *file, const struct insn *insn, uint64_t at)
{
	struct transfer transfer = {at, at + insn->length,
				    .is_conditional = insn->flow == FLOW_BRANCH,
				    .may_lack_call_site = insn->has_no_base};
	uint64_t target = at + (uint64_t)insn->target;
	struct destination held;

	if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
		transfer.to.address = target;
	else if (insn->target &&
		 linkage_read_slot(&file->linkage, target, &held.name, &held.address))
		transfer.to = held;
	return transfer;
}

/* Code at a fixed address shows its table, and that of a switch leads into the routine. */
static bool has_own_table(const struct routine *routine, const struct insn *jump)
{
	const struct elf_file *file = routine->file->module->file;

	if (!jump->has_no_base)
		return false;
	struct cursor in = elf_file_cursor(file, elf_file_bytes_at(file, (uint64_t)jump->absolute));
	uint64_t first = cursor_uint(&in, file->word_size);

	return first > routine->start && first < routine->end;
}

static bool may_leave(const struct routine *routine, const struct insn *insn, uint64_t at)
{
	struct module *module = routine->file->module;

	if (insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
		return at + (uint64_t)insn->target - routine->start >=
		       routine->end - routine->start;
	/* A jump with the frame in place is a switch. On other CPUs clang's CFI omits epilogues. */
	if (insn->flow == FLOW_JUMP_INDIRECT)
		return module->arch != &arch_x86_64 ||
		       !(has_frame_at(module, at) || has_own_table(routine, insn));
	return insn->is_jump;
}

static void add_unknown_exit(struct routine *routine)
{
	vec_push(&routine->exits, (struct transfer){0});
}

/* A switch's table may be all that leads to the function's cold part. */
static void add_cold_exit(struct routine *routine)
{
	SCOPED_FREE char *name = xasprintf("%s.cold", routine->name);
	uint64_t address;
	enum binding binding = routine_file_find_own(routine->file, name, &address);

	if (binding == BINDING_DEFINED)
		vec_push(&routine->exits, (struct transfer){.to.address = address});
	else if (binding == BINDING_CHOSEN_LATER)
		add_unknown_exit(routine);
}

static void read_code(struct routine *routine)
{
	struct machine_code code = module_code(routine->file->module, routine->start);
	uint64_t at = routine->start, end = at + MIN(routine->end - at, LARGEST_READ);
	struct insn insn;
	bool may_switch = false;

	while (at < end) {
		if (!code_decode(&code, at, &insn)) {
			/* Only instructions of one size can be found again after data. */
			if (code.arch->code_unit != 4)
				break;
			at += code.arch->code_unit;
			continue;
		}
		bool is_call = insn_is_call(&insn);

		/* A call into the routine's own middle is a retpoline, or reads the address. */
		if (insn.flow == FLOW_CALL && insn.target > 0 && at + (uint64_t)insn.target < end)
			add_unknown_exit(routine);
		if (is_call || may_leave(routine, &insn, at)) {
			struct transfer transfer = transfer_of(routine->file, &insn, at);

			vec_push(is_call ? &routine->calls : &routine->exits, transfer);
		}
		may_switch |= insn.flow == FLOW_JUMP_INDIRECT && !insn.target;
		at += insn.length;
	}
	if (may_switch && routine->name)
		add_cold_exit(routine);
	if (at < routine->end)
		add_unknown_exit(routine);
}

/* adrp x16, add x16, br x16: how arm64's linkers reach what is too far for a branch. */
static uint64_t read_far_branch(const struct routine *routine)
{
	const struct module *module = routine->file->module;
	struct cursor in = cursor_over(elf_file_bytes_at(module->file, routine->start), false);
	uint32_t page = cursor_u32(&in), add = cursor_u32(&in), branch = cursor_u32(&in);

	if (module->arch != &arch_arm64 || (page & 0x9f00001f) != 0x90000010 ||
	    (add & 0xffc003ff) != 0x91000210 || branch != 0xd61f0200)
		return 0;
	int64_t pages = insn_signed_bits(page, 23, 5) * 4 + insn_bits(page, 30, 29);

	return (routine->start & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 +
	       insn_bits(add, 21, 10);
}

static void read_routine(struct routine *routine)
{
	if (routine->is_read)
		return;
	routine->is_read = true;
	struct bytes import = imported_by(routine->name ? routine->name : "");
	struct destination to = {.address = routine->is_stub ? read_far_branch(routine) : 0};

	if (import.size)
		to.name = arena_copy(&routine->file->arena, import.data, import.size);
	if (to.name || to.address ||
	    (routine->is_stub && (!routine->name || is_retpoline(routine->name))))
		vec_push(&routine->exits, (struct transfer){.to = to});
	else if (!routine->is_stub || !streq(routine->name, "__x86_return_thunk"))
		read_code(routine);
}

const transfer_list *routine_exits(struct routine *routine)
{
	read_routine(routine);
	return &routine->exits;
}

bool routine_makes_calls(struct routine *routine)
{
	read_routine(routine);
	return routine->calls.count;
}

static int compare_end(const void *address, const void *call)
{
	return COMPARE(*(const uint64_t *)address, ((const struct transfer *)call)->end);
}

bool routine_has_call(struct routine *routine, const struct transfer *call)
{
	if (!routine_makes_calls(routine))
		return false;
	const struct transfer *found = bsearch(&call->end, routine->calls.items,
					       routine->calls.count, sizeof(*call), compare_end);

	return found && found->to.address == call->to.address && found->to.name == call->to.name;
}

bool routine_file_peek_call(struct routine_file *file, uint64_t address, struct transfer *call)
{
	struct machine_code code = module_code(file->module, address - 1);
	struct insn insn;

	if (!code_call_before(&code, address, &insn))
		return false;
	insn.target += insn.length;
	*call = transfer_of(file, &insn, address - insn.length);
	return true;
}
