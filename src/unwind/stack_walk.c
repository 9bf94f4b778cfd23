/* Unwinds through a copy of the stack, and where that ends goes on with the kernel's walk. */
#include "unwind/step.h"

enum {
	MAX_FRAMES = 16384,
	SMALL_COPY = 512, /* so little was copied only to help the kernel's walk */
};

/*
 * The hot loop: walk_step() for the common frame of a 64-bit program, with the state in machine
 * registers. It stops before any other frame, and before any step that would fail.
 */
static void run_common_frames(struct walk *walk, size_t frame_limit)
{
	struct backtrace *trace = walk->trace;
	const struct arch *arch = walk->arch;
	const uint64_t address_mask = arch->signs_returns ? SLOT_BIT(48) - 1 : UINT64_MAX;
	const uint64_t base = walk->stack_address, last_word = walk->stack.size - 8;
	const uint8_t *stack = walk->stack.data, sp_slot = arch->sp;
	const bool big_endian = trace->big_endian;
	uint64_t sp = trace->regs[arch->sp], fp = trace->regs[arch->fp];
	size_t first = trace->frames->count;
	struct footprint *footprint = trace->footprint;
	struct rule rule = trace->rule;

	if (arch->word_size != 8 || walk->stack.size < 8 || !is_known(trace, arch->sp) ||
	    !is_known(trace, arch->fp))
		return;
	/* Side by side, GCC would test the rule's two fields in one load, which stalls. */
	while (rule.kind == RULE_SIMPLE && trace->frames->count + 1 < frame_limit &&
	       (rule.flags & (RULE_RA_SAVED | RULE_ANALYSED)) == RULE_RA_SAVED) {
		uint64_t cfa = (rule.cfa_slot == sp_slot ? sp : fp) + rule.cfa_offset;
		uint64_t ra_at = cfa - base + rule.ra_offset, fp_at = cfa - base + rule.fp_offset;

		if (cfa <= sp || ra_at > last_word ||
		    (rule.flags & RULE_FP_SAVED && fp_at > last_word))
			break;
		if (footprint->count < COUNT_OF(footprint->offsets))
			footprint->offsets[footprint->count++] = (uint16_t)ra_at;
		struct chain_frame caller = {load_u64(stack + ra_at, big_endian) & address_mask,
					     FRAME_RETURN};
		struct rule next = rule_find(trace->cache, &trace->input->space, caller);

		if ((next.kind != RULE_SIMPLE && next.kind != RULE_ROOT) ||
		    next.flags & RULE_NO_CALL)
			break;
		if (rule.flags & RULE_FP_SAVED)
			fp = load_u64(stack + fp_at, big_endian);
		if (rule.flags & RULE_SAVES_OTHERS)
			vec_push(walk->passed, (struct passed_frame){cfa, rule.row});
		vec_push(trace->frames, caller);
		sp = cfa;
		rule = next;
	}
	if (trace->frames->count > first)
		trace->known &= arch->kept_by_call;
	trace->regs[arch->fp] = fp;
	trace->regs[arch->sp] = sp;
	trace->rule = rule;
}

/* The entry that the kernel read from the first frame record. */
static size_t first_record_entry(const struct walk *walk)
{
	const struct unwind_input *input = walk->trace->input;
	uint64_t top;

	/* For a uprobe on a function's start, x86's kernel first adds the top of the stack. */
	if (!walk->arch->has_link && input->kernel_walk_count > 1 &&
	    peek_word(walk, walk->stack_address, &top) && top == input->kernel_walk[1] &&
	    backtrace_is_function_start(walk->trace, input->kernel_walk[0]))
		return 2;
	return walk->arch->walk_start == WALK_LINK_ADDED ? 2 : 1;
}

/*
 * Repeats the kernel's walk inside the copy until it comes to the last frame's frame pointer, and
 * returns the entry that the kernel read from there. 0 if it went another way.
 */
static size_t find_splice(const struct walk *walk)
{
	const struct arch *arch = walk->arch;
	const struct backtrace *trace = walk->trace;
	size_t next = first_record_entry(walk);

	if (!is_known(trace, arch->fp))
		return 0;
	for (uint64_t fp = walk->first_fp; fp != trace->regs[arch->fp]; next++)
		if (next >= trace->input->kernel_walk_count ||
		    !peek_word(walk, fp + arch->record_fp, &fp))
			return 0;
	return next;
}

static enum stack_end go_on_by_kernel_walk(struct walk *walk, size_t first_frame)
{
	struct backtrace *trace = walk->trace;
	bool is_helper = !(trace->input->regs_mask & ~walk->arch->repair_regs) ||
			 (walk->stack.size <= SMALL_COPY && trace->input->stack_filled);
	size_t next = find_splice(walk), count = trace->frames->count;
	bool was_replaced = next == 1 && walk->arch->walk_start == WALK_LINK_REPLACES;
	enum stack_end end = STACK_END_BAD_FRAME;

	if (is_helper && (count == first_frame + 1 || was_replaced)) {
		trace->frames->count = first_frame;
		return repair_walk(trace);
	}
	if (next && !was_replaced)
		end = repair_rest(trace, next, !is_helper);
	else if (trace->rule.flags & RULE_GENERATED)
		end = backtrace_end_in_generated(trace);
	else if (backtrace_is_at_startup(trace))
		end = STACK_END_UNKNOWN;
	return end == STACK_END_BAD_FRAME && !is_helper ? walk->end : end;
}

/* A new thread starts after its maker's system call, where the code has a caller and it has none.
 */
static bool is_new_thread(struct backtrace *trace, struct chain_frame leaf)
{
	static const uint8_t calls[][7] = {
		{0xb8, 0x38, 0x00, 0, 0, 0x0f, 0x05}, /* mov $SYS_clone, %eax; syscall */
		{0xb8, 0xb3, 0x01, 0, 0, 0x0f, 0x05}, /* and SYS_clone3 */
	};
	const unsigned rax = 0;
	struct site site;

	if (trace->arch != &arch_x86_64 || !is_known(trace, rax) || trace->regs[rax] ||
	    !backtrace_site(trace, leaf, &site) || !site.binary)
		return false;
	struct machine_code code = binary_code(site.binary, site.frame.ip);
	struct bytes call = code_from(&code, site.frame.ip - sizeof(calls[0]));

	for (size_t i = 0; i < COUNT_OF(calls) && call.size >= sizeof(calls[i]); i++)
		if (memcmp(call.data, calls[i], sizeof(calls[i])) == 0)
			return true;
	return false;
}

enum stack_end stack_walk(struct backtrace *trace, passed_frames *passed)
{
	const struct unwind_input *input = trace->input;
	struct chain_frame leaf = {trace->regs[SLOT_PC], 0};
	size_t first_frame = trace->frames->count;
	struct walk walk = {
		.trace = trace,
		.arch = trace->arch,
		.passed = passed,
		.stack = input->stack,
		.stack_address = trace->regs[trace->arch->sp],
		.first_fp = trace->regs[trace->arch->fp],
		.sampled = trace->known,
	};

	passed->count = 0;
	backtrace_add(trace, leaf, rule_find(trace->cache, &input->space, leaf));
	do {
		if (trace->frames->count >= first_frame + MAX_FRAMES)
			return STACK_END_DEPTH_LIMIT;
		if (!input->foreign.step)
			run_common_frames(&walk, first_frame + MAX_FRAMES);
	} while (walk_step(&walk));
	if (trace->frames->count == first_frame + 1 && is_new_thread(trace, leaf))
		return STACK_END_ROOT;
	if (walk.end == STACK_END_ROOT || input->kernel_walk_count == 0)
		return walk.end;
	if (walk.doubts_fp)
		return backtrace_is_at_startup(trace) ? STACK_END_UNKNOWN : walk.end;
	return go_on_by_kernel_walk(&walk, first_frame);
}
