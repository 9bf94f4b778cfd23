#include "unwind/routine.h"

enum {
	LARGEST_READ = 4 << 20,
	LOCAL_ENTRY = 8, /* powerpc's ELFv2 calls skip the code that sets the TOC pointer */
};

struct call_place {
	uint32_t end : 24, length : 8; /* the end counts from the routine's start */
};

struct routine_code {
	VEC(struct call_place) calls;
	transfer_list exits;
};

struct binary *routine_binary_of(struct image *image)
{
	bool has_code = image && (image->key.kind == IMAGE_FILE || image->key.kind == IMAGE_VDSO);
	struct binary *binary = has_code ? binary_of(image) : NULL;

	return binary && binary->file && binary->arch->decode ? binary : NULL;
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
	return MATCHES_ANY(starts_with, name, "__x86_indirect_", "__llvm_retpoline_",
			   "__llvm_external_retpoline_", "__llvm_lvi_thunk_");
}

static bool is_stub_name(const char *name)
{
	return MATCHES_ANY(starts_with, name, "__AArch64", "__CortexA53", "e843419@", "__erratum_",
			   "__long_branch_", "__toc_save_", "__gep_setup_", "__x86_return_thunk",
			   "__glink", "_restgpr", "_restfpr", "__riscv_restore_") ||
	       imported_by(name).size || is_retpoline(name) ||
	       (starts_with(name, "__") && ends_with(name, "_veneer")) ||
	       MATCHES_ANY(contains, name, "$thunk", ".long_branch", ".plt_branch");
}

static bool is_in_plt(const struct elf_file *file, uint64_t address)
{
	vec_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR && elf_section_holds(section, address))
			return strstr(section->name, "plt") || streq(section->name, ".glink");
	return false;
}

/* Whether CFI says that the stack pointer is not where the caller left it. */
static bool has_frame_at(struct binary *binary, uint64_t address)
{
	struct cfi_entry entry;
	struct cfi_row row;

	return binary_find_cfi(binary, address, &entry) && cfi_row_at(&entry, address, &row) &&
	       row_has_frame(&row, binary->arch);
}

static struct routine *find_routine(struct binary *binary, uint64_t address)
{
	struct image_symbol symbol;
	struct cfi_entry entry;

	if (!binary_find_symbol(binary, address, &symbol)) {
		if (!binary_find_cfi(binary, address, &entry))
			return NULL;
		symbol = (struct image_symbol){.start = entry.start,
					       .size = entry.end - entry.start};
	}
	uint64_t key = hash_pair(symbol.start, symbol.size) + !symbol.name;
	struct routine *known = shared_map_get(&binary->routines, key);

	if (known)
		return known;
	struct routine routine = {
		.binary = binary,
		.start = symbol.start,
		.end = symbol.start + symbol.size,
		.name = symbol.name,
		.is_stub = symbol.name ? is_stub_name(symbol.name)
				       : is_in_plt(binary->file, symbol.start),
		.is_fragment = symbol.name ? clone_is_moved_part(symbol.name)
					   : has_frame_at(binary, symbol.start),
	};

	return shared_map_add_copy(&binary->routines, key, &routine, sizeof(routine));
}

struct routine *routine_at(struct binary *binary, uint64_t address)
{
	struct routine *routine = shared_map_get(&binary->routines_at, address);

	if (!routine && (routine = find_routine(binary, address)))
		shared_map_add(&binary->routines_at, address, routine);
	return routine;
}

bool routine_is_entered_at(const struct routine *routine, uint64_t address)
{
	return address == routine->start ||
	       (routine->binary->arch == &arch_ppc64 && address == routine->start + LOCAL_ENTRY);
}

static struct transfer transfer_of(struct binary *binary, const struct insn *insn, uint64_t at)
{
	struct transfer transfer = {at, at + insn->length,
				    .is_conditional = insn->flow == FLOW_BRANCH,
				    .may_lack_call_site = insn->has_no_base};
	uint64_t target = at + (uint64_t)insn->target;
	struct destination held;

	if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
		transfer.to.address = target;
	else if (insn->target &&
		 linkage_read_slot(&binary->linkage, target, &held.name, &held.address))
		transfer.to = held;
	return transfer;
}

/* Code at a fixed address shows its table, and that of a switch leads into the routine. */
static bool has_own_table(const struct routine *routine, const struct insn *jump)
{
	uint64_t first = jump->has_no_base
				 ? elf_file_word_at(routine->binary->file, (uint64_t)jump->absolute)
				 : 0;

	return first > routine->start && first < routine->end;
}

static bool may_leave(const struct routine *routine, const struct insn *insn, uint64_t at)
{
	struct binary *binary = routine->binary;

	if (insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
		return at + (uint64_t)insn->target - routine->start >=
		       routine->end - routine->start;
	/* A jump with the frame in place is a switch. On other CPUs clang's CFI omits epilogues. */
	if (insn->flow == FLOW_JUMP_INDIRECT)
		return binary->arch != &arch_x86_64 ||
		       !(has_frame_at(binary, at) || has_own_table(routine, insn));
	return insn->is_jump;
}

static void add_exit(struct routine_code *found, struct destination to)
{
	vec_push(&found->exits, (struct transfer){.to = to});
}

/* A switch's table may be all that leads to the function's cold part. */
static void add_cold_exit(const struct routine *routine, struct routine_code *found)
{
	SCOPED_FREE char *name = xasprintf("%s.cold", routine->name);
	uint64_t address;
	enum binding binding = linkage_find_own(&routine->binary->linkage, name, &address);

	if (binding == BINDING_DEFINED || binding == BINDING_CHOSEN_LATER)
		add_exit(found,
			 (struct destination){.address = binding == BINDING_DEFINED ? address : 0});
}

static void decode(const struct routine *routine, struct routine_code *found)
{
	struct machine_code code = binary_code(routine->binary, routine->start);
	uint64_t at = routine->start, end = at + MIN(routine->end - at, LARGEST_READ);
	struct insn insn;
	bool may_switch = false;

	while ((at = code_skip(&code, routine->start, end, at)) < end) {
		if (!code_decode(&code, at, &insn)) {
			/* Only instructions of one size can be found again after data. */
			if (code.arch->code_unit != 4)
				break;
			at += code.arch->code_unit;
			continue;
		}
		/* A call into the routine's own middle is a retpoline, or reads the address. */
		if (insn.flow == FLOW_CALL && insn.target > 0 && at + (uint64_t)insn.target < end)
			add_exit(found, (struct destination){0});
		if (insn_is_call(&insn))
			vec_push(&found->calls,
				 (struct call_place){(at + insn.length - routine->start) & 0xffffff,
						     insn.length});
		else if (may_leave(routine, &insn, at))
			vec_push(&found->exits, transfer_of(routine->binary, &insn, at));
		may_switch |= insn.flow == FLOW_JUMP_INDIRECT && !insn.target;
		at += insn.length;
	}
	if (may_switch && routine->name)
		add_cold_exit(routine, found);
	if (at < routine->end)
		add_exit(found, (struct destination){0});
}

/* adrp x16, add x16, br x16: how arm64's linkers reach what is too far for a branch. */
static uint64_t read_far_branch(const struct routine *routine)
{
	const struct binary *binary = routine->binary;
	struct cursor in = cursor_over(elf_file_bytes_at(binary->file, routine->start), false);
	uint32_t page = cursor_u32(&in), add = cursor_u32(&in), branch = cursor_u32(&in);

	if (binary->arch != &arch_arm64 || (page & 0x9f00001f) != 0x90000010 ||
	    (add & 0xffc003ff) != 0x91000210 || branch != 0xd61f0200)
		return 0;
	int64_t pages = insn_signed_bits(page, 23, 5) * 4 + insn_bits(page, 30, 29);

	return (routine->start & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 +
	       insn_bits(add, 21, 10);
}

static const struct routine_code *code_of(struct routine *routine)
{
	if (routine->code)
		return routine->code;
	struct routine_code found = {0};
	struct bytes import = imported_by(routine->name ? routine->name : "");
	struct destination to = {.address = routine->is_stub ? read_far_branch(routine) : 0};

	if (import.size)
		to.name = binary_keep(routine->binary, import.data, import.size);
	if (to.name || to.address ||
	    (routine->is_stub && (!routine->name || is_retpoline(routine->name))))
		add_exit(&found, to);
	else if (!routine->is_stub || !streq(routine->name, "__x86_return_thunk"))
		decode(routine, &found);
	binary_keep_items(routine->binary, &found.calls);
	binary_keep_items(routine->binary, &found.exits);
	routine->code = binary_keep(routine->binary, &found, sizeof(found));
	return routine->code;
}

const transfer_list *routine_exits(struct routine *routine)
{
	return &code_of(routine)->exits;
}

bool routine_makes_calls(struct routine *routine)
{
	return code_of(routine)->calls.count;
}

bool routine_has_call(struct routine *routine, const struct transfer *call)
{
	struct machine_code code = binary_code(routine->binary, routine->start);
	const struct routine_code *found = code_of(routine);
	uint64_t end = call->end - routine->start;
	const struct call_place *calls = found->calls.items;
	size_t i = COUNT_LEADING(at, found->calls.count, calls[at].end < end);
	struct insn insn;

	if (i == found->calls.count || calls[i].end != end ||
	    !code_decode(&code, call->end - calls[i].length, &insn))
		return false;
	struct destination to = transfer_of(routine->binary, &insn, call->end - calls[i].length).to;

	return to.address == call->to.address && to.name == call->to.name;
}

bool routine_peek_call(struct binary *binary, uint64_t address, struct transfer *call)
{
	struct machine_code code = binary_code(binary, address - 1);
	struct insn insn;

	if (!code_call_before(&code, address, &insn))
		return false;
	insn.target += insn.length;
	*call = transfer_of(binary, &insn, address - insn.length);
	return true;
}
