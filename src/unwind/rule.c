#include "unwind/rule.h"

static const void *keep_layout(struct binary *binary, const void *layout, size_t size)
{
	return intern_key(&binary->layouts, intern_add(&binary->layouts, layout, size)).data;
}

static bool trampoline_is_at(const struct trampoline *trampoline, const struct machine_code *code,
			     uint64_t address)
{
	struct cursor in = cursor_over(code_from(code, address), code->big_endian);

	for (size_t i = 0; i < trampoline->length; i++)
		if (cursor_uint(&in, code->arch->code_unit) != trampoline->code[i])
			return false;
	return !in.failed;
}

bool rule_find_trampoline(const struct machine_code *code, struct chain_frame frame,
			  struct rule *rule)
{
	const struct arch *arch = code->arch;

	for (size_t i = 0; i < arch->trampoline_count; i++) {
		const struct trampoline *trampoline = &arch->trampolines[i];
		size_t most = frame.flags & FRAME_RETURN ? 0 : trampoline->length;

		for (size_t done = 0; done <= most; done++) {
			if (!trampoline_is_at(trampoline, code, frame.ip - done * arch->code_unit))
				continue;
			*rule = (struct rule){.kind = RULE_SIGNAL, .flags = RULE_IS_TRAMPOLINE};
			rule->cfa_offset = done ? trampoline->regs_at_later : trampoline->regs_at;
			return true;
		}
	}
	return false;
}

static bool row_is_simple(const struct cfi_row *row, const struct arch *arch)
{
	const struct cfi_rule *cfa = &row->cfa;

	if (row->is_signal || row->ra != arch->ra || cfa->how != CFI_IN_REGISTER ||
	    (cfa->base != arch->sp && cfa->base != arch->fp) ||
	    cfa->offset != (int32_t)cfa->offset || row->regs[arch->sp].how != CFI_SAME)
		return false;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		const struct cfi_rule *rule = &row->regs[slot];
		bool is_tracked = slot == arch->fp || slot == arch->ra;

		if (rule->how != CFI_SAME && !cfi_is_near(rule) &&
		    (is_tracked || rule->how != CFI_UNDEFINED))
			return false;
	}
	return true;
}

struct rule rule_of_row(const struct cfi_row *row, const struct arch *arch)
{
	const struct cfi_rule *ra = &row->regs[row->ra], *fp = &row->regs[arch->fp];

	return (struct rule){
		.kind = RULE_SIMPLE,
		.cfa_slot = row->cfa.base,
		.cfa_offset = (int32_t)row->cfa.offset,
		.ra_offset = (int16_t)ra->offset,
		.fp_offset = (int16_t)fp->offset,
		.flags = (ra->how == CFI_AT_OFFSET ? RULE_RA_SAVED : 0) |
			 (ra->how == CFI_SAME && arch->has_link ? RULE_RA_IN_LINK : 0) |
			 (fp->how != CFI_SAME ? RULE_FP_SAVED : 0),
	};
}

static struct rule compile_row(struct binary *binary, const struct cfi_row *row,
			       const struct arch *arch)
{
	struct rule rule = rule_of_row(row, arch);
	struct {
		uint64_t count;
		struct cfi_rule cfa, regs[SLOT_COUNT];
	} packed;

	if (row->regs[row->ra].how == CFI_UNDEFINED)
		return (struct rule){.kind = RULE_ROOT};
	if (!row_is_simple(row, arch))
		rule.kind = RULE_ROW;
	packed.count = 0;
	packed.cfa = row->cfa;
	packed.cfa.slot = row->ra;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (row->regs[slot].how == CFI_SAME)
			continue;
		packed.regs[packed.count] = row->regs[slot];
		packed.regs[packed.count++].slot = (uint8_t)slot;
		if (slot != arch->fp && slot != row->ra)
			rule.flags |= RULE_SAVES_OTHERS;
	}
	rule.row = keep_layout(binary, &packed,
			       sizeof(struct packed_row) + packed.count * sizeof(packed.cfa));
	rule.flags |= (row_has_record(row, arch) ? RULE_HAS_RECORD : 0) |
		      (row->is_signal ? RULE_IS_TRAMPOLINE : 0);
	return rule;
}

/* Go's CFI leaves out the frame pointer, which every function with a frame keeps. */
static bool lacks_go_record(const struct binary *binary, const struct cfi_entry *entry,
			    const struct cfi_row *row)
{
	const struct arch *arch = binary->arch;

	return binary->is_go && entry->section->is_debug_frame &&
	       (arch == &arch_x86_64 || arch == &arch_arm64) && row->cfa.offset >= arch->record_cfa;
}

static void add_go_record(struct cfi_row *row, const struct arch *arch)
{
	/* On arm64 it lies just below the frame. */
	int64_t offset =
		arch->has_link ? -8 - (int64_t)(int32_t)row->cfa.offset : -arch->record_cfa;

	row->regs[arch->fp] = (struct cfi_rule){.how = CFI_AT_OFFSET, .offset = offset};
}

/* On arm64 the CFI of glibc's lazy binder leaves out the two words that the PLT has pushed. */
static void count_words_of_plt(struct cfi_row *row)
{
	enum { PUSHED = 16, LINK_AT = 8 };

	if (row->regs[row->ra].how != CFI_AT_OFFSET || row->regs[row->ra].offset != LINK_AT ||
	    row->cfa.how != CFI_IN_REGISTER)
		return;
	row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + PUSHED);
	for (struct cfi_rule *rule = row->regs; rule < row->regs + SLOT_COUNT; rule++)
		if (rule->how == CFI_AT_OFFSET)
			rule->offset = (int64_t)((uint64_t)rule->offset - PUSHED);
}

const struct cfi_row *rule_mend_row(const struct binary *binary, const struct cfi_entry *entry,
				    const struct cfi_row *row, struct cfi_row *mended)
{
	if (!binary->is_go && binary->arch != &arch_arm64)
		return row;
	*mended = *row;
	if (lacks_go_record(binary, entry, mended))
		add_go_record(mended, binary->arch);
	if (binary->arch == &arch_arm64)
		count_words_of_plt(mended);
	return mended;
}

/* An interrupted function may be anywhere in its prologue or epilogue, where CFI is lax. */
static void sharpen_row(const struct machine_code *code, uint64_t address, struct cfi_row *row)
{
	const struct arch *arch = code->arch;
	struct cfi_rule *fp = &row->regs[arch->fp];

	if (row->is_signal || row->regs[row->ra].how == CFI_UNDEFINED ||
	    row->cfa.how != CFI_IN_REGISTER)
		return;
	if (arch == &arch_arm && arm_is_at_frame_edge(code, address, row))
		return;
	if (arch->has_link && row->ra == arch->ra && prologue_is_undone(code, address, row))
		return;
	if (fp->how != CFI_AT_OFFSET || row->cfa.base != arch->sp)
		return;
	bool was_popped = (int64_t)((uint64_t)row->cfa.offset + (uint64_t)fp->offset) < 0;

	if (was_popped || prologue_links_later(code, address))
		*fp = (struct cfi_rule){.how = CFI_SAME};
}

/* clang's CFI for powerpc announces a frame several instructions before the one that builds it. */
static void wait_for_frame(const struct machine_code *code, const struct cfi_entry *entry,
			   uint64_t address, struct cfi_row *row)
{
	struct cfi_row first;

	if (row_has_record(row, code->arch) && cfi_row_at(entry, entry->start, &first) &&
	    !row_has_record(&first, code->arch))
		prologue_is_frameless(code, entry->start, entry->end, address, row);
}

/* Go keeps a frame pointer at every call, but in some assembly and in a prologue's stack check. */
static bool is_frameless_go(struct binary *binary, struct chain_frame frame)
{
	const struct procedure *function = binary_procedure(binary, chain_frame_pc(frame));

	return function && !function->has_record;
}

static bool analyse(struct binary *binary, const struct machine_code *code,
		    struct chain_frame frame, struct cfi_row *row)
{
	struct image_symbol symbol;

	/* Whatever has called keeps a back chain. */
	if (frame.flags & FRAME_RETURN &&
	    (binary->arch->has_back_chain || (binary->is_go && !is_frameless_go(binary, frame))))
		return false;
	/* Part of a function, split off as "name.cold", starts with the frame already built. */
	if (binary_find_symbol(binary, chain_frame_pc(frame), &symbol) &&
	    !strstr(symbol.name, ".cold") &&
	    prologue_from_start(code, symbol.start, symbol.start + symbol.size, frame, row))
		return true;
	return prologue_from_return(code, frame, row) || prologue_by_search(code, frame, row);
}

/* arm's exception tables tell of the finished frame, which an interrupted function may not have. */
static struct rule compile_exception_row(struct binary *binary, const struct machine_code *code,
					 struct chain_frame frame, struct cfi_row *row)
{
	const struct arch *arch = code->arch;
	bool is_finished = frame.flags & FRAME_RETURN || arm_follows_system_call(code, frame.ip) ||
			   arm_is_at_frame_edge(code, frame.ip, row) ||
			   (row->cfa.base == arch->sp && !row->cfa.offset);
	bool saves_link = row->regs[row->ra].how != CFI_SAME;

	/* The link register then gives the caller, but nothing gives the caller's frame. */
	if (!is_finished && !saves_link)
		for (unsigned slot = 0; slot < row->ra; slot++)
			row->regs[slot].how = CFI_UNDEFINED;
	struct rule rule = compile_row(binary, row, arch);

	rule.flags |= RULE_ANALYSED | (!is_finished && saves_link ? RULE_MAY_BE_UNFINISHED : 0);
	return rule;
}

/* Its stack pointer says nothing, but a frame pointer still leads to the stack that it left. */
static struct rule compile_stack_switch(struct binary *binary, const struct machine_code *code,
					struct chain_frame frame, enum root_kind root)
{
	const struct procedure *function = binary_procedure(binary, chain_frame_pc(frame));
	bool has_record = function && prologue_links_later(code, function->start) &&
			  (frame.flags & FRAME_RETURN || !prologue_links_later(code, frame.ip));

	return (struct rule){
		.kind = RULE_STACK_SWITCH,
		.flags = (has_record ? RULE_HAS_RECORD : 0) |
			 (root == ROOT_OF_GROWTH ? RULE_CALLER_IS_FRAMELESS : 0),
	};
}

static struct rule compile_frame(struct binary *binary, const struct machine_code *code,
				 struct chain_frame frame)
{
	uint64_t address = chain_frame_pc(frame);
	struct cfi_entry entry;
	struct cfi_row row;
	bool has_cfi =
		binary_find_cfi(binary, address, &entry) && cfi_row_at(&entry, address, &row);
	enum root_kind root = binary_root_kind(binary, frame, has_cfi ? &entry : NULL);

	if (root == ROOT_OF_STACK)
		return (struct rule){.kind = RULE_ROOT};
	if (root != ROOT_NONE)
		return compile_stack_switch(binary, code, frame, root);
	if (!has_cfi && exidx_row_at(binary->file, address, &row))
		return compile_exception_row(binary, code, frame, &row);
	if (!has_cfi && !analyse(binary, code, frame, &row))
		return (struct rule){.kind = RULE_NO_INFO};
	bool has_go_record = has_cfi && lacks_go_record(binary, &entry, &row);

	if (has_cfi)
		rule_mend_row(binary, &entry, &row, &row);
	if (has_cfi && binary->arch->has_back_chain && !(frame.flags & FRAME_RETURN))
		wait_for_frame(code, &entry, address, &row);
	if (!(frame.flags & FRAME_RETURN))
		sharpen_row(code, address, &row);
	struct rule rule = compile_row(binary, &row, binary->arch);

	if (has_go_record && rule.flags & RULE_FP_SAVED)
		rule.flags |= RULE_HAS_RECORD;
	if (!has_cfi)
		rule.flags |= RULE_ANALYSED;
	return rule;
}

struct rule rule_compile(struct binary *binary, struct chain_frame frame)
{
	struct machine_code code = binary_code(binary, chain_frame_pc(frame));
	struct insn call;

	/* The code arrives while the CFI is read. */
	__builtin_prefetch(code_from(&code, chain_frame_pc(frame)).data);
	struct rule rule = compile_frame(binary, &code, frame);

	if (rule_find_trampoline(&code, frame, &rule))
		return rule;
	if (binary->is_go)
		rule.flags |= RULE_IN_GO;
	/* Go's runtime makes up calls, to preempt and to panic. */
	if (!(frame.flags & FRAME_RETURN) || rule.flags & (RULE_IS_TRAMPOLINE | RULE_IN_GO))
		return rule;
	if (!code_call_before(&code, frame.ip, &call))
		rule.flags |= RULE_NO_CALL;
	else if (call.flow == FLOW_CALL)
		rule.flags |= RULE_AFTER_DIRECT_CALL;
	return rule;
}

bool site_find(struct rule_cache *cache, const struct code_space *space, struct chain_frame frame,
	       struct site *site)
{
	uint64_t pc = chain_frame_pc(frame), address;
	struct code_region region;

	if (!space->find(space->context, pc, &region))
		return false;
	struct binary *binary = binary_of(region.image);

	*site = (struct site){.image = region.image, .frame = frame};
	if (!binary->file || (binary->arch != cache->arch && binary->arch != cache->arch->compat))
		return true;
	/* A 32-bit task's vdso goes by the same name as the 64-bit one, but is other code. */
	if (region.image->key.kind == IMAGE_VDSO && region.end <= UINT32_MAX &&
	    binary->arch->word_size == 8)
		return true;
	site->binary = binary;
	if (!elf_file_address_of(binary->file, pc - region.bias, &address))
		return false;
	site->bias = pc - address;
	site->frame.ip -= site->bias;
	return true;
}

/* A JIT's word is checked, since few test it. */
static struct rule compile_generated(struct rule_cache *cache, struct image *image,
				     const struct generated_cfi *cfi, struct chain_frame frame)
{
	struct cfi_section section = {cfi->eh_frame, cfi->address, .big_endian = cache->big_endian,
				      .arch = cache->arch};
	struct rule rule = {.kind = RULE_NO_INFO};
	uint64_t address = chain_frame_pc(frame);
	struct cfi_table table;
	struct cfi_entry entry;
	struct cfi_row row;

	cfi_table_init(&table, &section, bytes_of(NULL, 0), 0);
	if (cfi_table_find(&table, address, &entry) && cfi_row_at(&entry, address, &row)) {
		if (!(frame.flags & FRAME_RETURN))
			sharpen_row(&(struct machine_code){cache->arch, .bytes = bytes_of("", 0)},
				    address, &row);
		rule = compile_row(binary_of(image), &row, cache->arch);
		rule.flags |= RULE_ANALYSED;
	}
	cfi_table_free(&table);
	rule.flags |= RULE_GENERATED;
	return rule;
}

static struct rule rule_without_file(struct rule_cache *cache, const struct code_space *space,
				     struct image *image, struct chain_frame frame)
{
	struct generated_cfi cfi = {0};

	if (image->key.kind == IMAGE_VDSO)
		return (struct rule){.kind = RULE_NO_FILE, .flags = RULE_IN_VDSO};
	if (space->find_generated(space->context, chain_frame_pc(frame), &cfi))
		return compile_generated(cache, image, &cfi, frame);
	return (struct rule){.kind = RULE_NO_FILE};
}

struct rule rule_find_slowly(struct rule_cache *cache, const struct code_space *space,
			     struct chain_frame frame)
{
	struct site site;

	if (!site_find(cache, space, frame, &site))
		return (struct rule){.kind = RULE_UNMAPPED};
	if (!site.binary)
		return rule_without_file(cache, space, site.image, frame);

	uint64_t key = site.frame.ip * 2 + (frame.flags & FRAME_RETURN);
	const struct rule *known = shared_map_get(&site.binary->rules, key);

	if (known)
		return *known;
	struct rule rule = rule_compile(site.binary, site.frame);

	if (site.image->key.kind == IMAGE_VDSO)
		rule.flags |= RULE_IN_VDSO;
	shared_map_add(&site.binary->rules, key, keep_layout(site.binary, &rule, sizeof(rule)));
	return rule;
}

struct rule rule_find_caller(struct rule_cache *cache, const struct code_space *space,
			     struct chain_frame *caller)
{
	/* The file does not say how wide addresses were; a signature fills the bits above. */
	static const uint8_t address_widths[] = {48, 52, 47, 42, 39, 36};
	const struct arch *arch = cache->arch;

	if (arch->has_thumb_bit || (arch->compat && arch->compat->has_thumb_bit))
		caller->ip &= ~UINT64_C(1);
	if (!arch->signs_returns)
		return rule_find(cache, space, *caller);

	struct rule rule = {.kind = RULE_UNMAPPED};

	for (size_t i = 0; i < COUNT_OF(address_widths) && rule.kind == RULE_UNMAPPED; i++) {
		unsigned width = address_widths[i];
		struct chain_frame stripped = {caller->ip & (SLOT_BIT(width) - 1), caller->flags};

		rule = rule_find(cache, space, stripped);
		if (rule.kind != RULE_UNMAPPED)
			*caller = stripped;
	}
	return rule;
}
