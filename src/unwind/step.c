#include "unwind/step.h"

enum {
	MAX_SIGNAL_FRAME = 32 << 10,
	MAX_STACK = 64 << 20,
};

/* What a step has found out about the caller. */
struct caller {
	struct chain_frame frame;
	struct rule rule;
	uint64_t sp, fp;
	bool has_sp, has_fp;
};

static bool fail(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

static enum stack_end why_unreadable(const struct walk *walk, uint64_t address)
{
	if (walk->changed_stacks)
		return STACK_END_OTHER_STACK;
	if (address - walk->stack_address >= MAX_STACK)
		return STACK_END_BAD_FRAME;
	return walk->trace->input->stack_filled ? STACK_END_COPY_EXHAUSTED : STACK_END_ABSENT_PAGE;
}

static bool read_word(void *context, uint64_t address, uint64_t *value)
{
	struct walk *walk = context;

	return peek_word(walk, address, value) || fail(walk, why_unreadable(walk, address));
}

static void set_register(struct backtrace *trace, unsigned slot, uint64_t value, bool is_valid)
{
	trace->regs[slot] = value;
	trace->known = (trace->known & ~SLOT_BIT(slot)) | (uint64_t)is_valid << slot;
}

static bool get_register(void *context, uint64_t slot, uint64_t *value)
{
	struct walk *walk = context;
	const struct backtrace *trace = walk->trace;

	/* On x86 the return address's column also stands for the program counter. */
	if (!walk->arch->has_link && slot == walk->arch->ra) {
		*value = vec_last(trace->frames)->ip;
		return true;
	}
	if (slot >= SLOT_COUNT || !is_known(trace, (unsigned)slot))
		return fail(walk, STACK_END_NO_UNWIND_INFO);
	*value = trace->regs[slot];
	return true;
}

/* A slot below the copy has been popped, so the register has its value back. */
static bool was_popped(const struct walk *walk, uint64_t address)
{
	return is_in_red_zone(walk, address);
}

/* Restores the registers that simple steps left out. */
static void catch_up(struct walk *walk)
{
	const struct arch *arch = walk->arch;

	vec_each(frame, walk->passed) {
		const struct packed_row *row = frame->row;

		for (const struct cfi_rule *rule = row->regs; rule < row->regs + row->count;
		     rule++) {
			uint64_t address = frame->cfa + (uint64_t)rule->offset, value = 0;
			bool is_saved = rule->how == CFI_AT_OFFSET;

			if (rule->slot == arch->fp || rule->slot == arch->ra ||
			    (is_saved && was_popped(walk, address)))
				continue;
			is_saved = is_saved && peek_word(walk, address, &value);
			set_register(walk->trace, rule->slot, value, is_saved);
		}
	}
	walk->passed->count = 0;
}

/*
 * The maker of a coroutine's stack gives it a function's start to return to. One byte further, that
 * address names this function and not the one before it.
 */
static void note_made_up_return(struct backtrace *trace, struct caller *caller)
{
	if (caller->rule.flags & RULE_NO_CALL &&
	    backtrace_is_function_start(trace, caller->frame.ip)) {
		caller->frame.ip++;
		caller->rule = (struct rule){.kind = RULE_ROOT};
	}
}

/* Looks up a return address. One that we found by guessing must come after a call. */
static bool check_caller(struct walk *walk, struct caller *caller, bool is_guess)
{
	struct backtrace *trace = walk->trace;

	caller->rule = rule_find_caller(trace->cache, &trace->input->space, &caller->frame);
	if (!is_guess)
		note_made_up_return(trace, caller);
	if (is_guess ? rule_follows_call(caller->rule) : caller->rule.kind != RULE_UNMAPPED)
		return true;
	if (!caller->frame.ip && backtrace_is_at_startup(trace))
		return fail(walk, STACK_END_ROOT);
	return fail(walk, is_guess ? STACK_END_NO_UNWIND_INFO : STACK_END_BAD_FRAME);
}

static void enter_caller(struct walk *walk, const struct caller *caller)
{
	struct backtrace *trace = walk->trace;

	trace->known &= walk->arch->kept_by_call;
	set_register(trace, walk->arch->fp, caller->fp, caller->has_fp);
	set_register(trace, walk->arch->sp, caller->sp, caller->has_sp);
	backtrace_add(trace, caller->frame, caller->rule);
}

static bool step_simply(struct walk *walk, struct rule rule)
{
	struct backtrace *trace = walk->trace;
	const struct arch *arch = walk->arch;
	uint64_t sp = trace->regs[arch->sp], cfa = trace->regs[rule.cfa_slot] + rule.cfa_offset;
	struct caller caller = {.frame.flags = FRAME_RETURN, .has_sp = true};

	caller.fp = trace->regs[arch->fp];
	caller.has_fp = is_known(trace, arch->fp);
	if (!is_known(trace, rule.cfa_slot)) {
		/* A floating record does not give the stack pointer, but the next one makes up. */
		if (!caller.has_fp || !(rule.flags & RULE_HAS_RECORD))
			return fail(walk, STACK_END_NO_UNWIND_INFO);
		cfa = caller.fp + arch->record_fp - rule.fp_offset;
	}
	if (rule.flags & RULE_RA_SAVED) {
		if (cfa < sp + !arch->has_back_chain)
			return fail(walk, STACK_END_BAD_FRAME);
		if (!read_word(walk, cfa + rule.ra_offset, &caller.frame.ip))
			return false;
	} else if (!arch->has_link || !get_register(walk, arch->ra, &caller.frame.ip)) {
		return fail(walk, STACK_END_NO_UNWIND_INFO);
	}
	if (rule.flags & RULE_FP_SAVED) {
		caller.has_fp = peek_word(walk, cfa + rule.fp_offset, &caller.fp);
		if (!caller.has_fp && !was_popped(walk, cfa + rule.fp_offset))
			return fail(walk, why_unreadable(walk, cfa + rule.fp_offset));
	}
	if (!check_caller(walk, &caller, rule.flags & RULE_ANALYSED))
		return false;
	if (rule.flags & RULE_SAVES_OTHERS)
		vec_push(walk->passed, (struct passed_frame){cfa, rule.row});
	caller.sp = cfa;
	enter_caller(walk, &caller);
	return true;
}

static bool evaluate(struct walk *walk, const struct cfi_rule *rule, const uint64_t *cfa,
		     uint64_t *value)
{
	struct cfi_machine machine = {walk->arch, walk->trace->big_endian, get_register, read_word,
				      walk};

	walk->end = STACK_END_NO_UNWIND_INFO;
	if (rule->how == CFI_AT_EXPRESSION || rule->how == CFI_IS_EXPRESSION) {
		if (!cfi_evaluate(&machine, rule, cfa, value))
			return false;
	} else if (rule->how == CFI_IN_REGISTER) {
		if (!get_register(walk, rule->base, value))
			return false;
		*value += (uint64_t)rule->offset;
	} else if (rule->how != CFI_UNDEFINED && cfa) {
		*value = *cfa + (uint64_t)rule->offset;
	} else {
		return false;
	}
	if (rule->how != CFI_AT_OFFSET && rule->how != CFI_AT_EXPRESSION)
		return true;
	return was_popped(walk, *value) ? get_register(walk, rule->slot, value)
					: read_word(walk, *value, value);
}

/* Goes on in the frame that a signal interrupted, all of whose registers are in `next`. */
static bool enter_interrupted(struct walk *walk, const struct backtrace *next, uint64_t ip)
{
	struct backtrace *trace = walk->trace;
	struct chain_frame frame = {ip, 0};
	struct rule rule = rule_find(trace->cache, &trace->input->space, frame);
	uint64_t growth = next->regs[walk->arch->sp] - trace->regs[walk->arch->sp];

	if (rule.kind == RULE_UNMAPPED)
		return fail(walk, STACK_END_BAD_FRAME);
	walk->changed_stacks |= growth > MAX_SIGNAL_FRAME;
	walk->passed->count = 0;
	walk->sampled = next->known;
	*trace = *next;
	backtrace_add(trace, frame, rule);
	return true;
}

/*
 * Assembly may keep its frame's address in a scratch register while it calls a helper that spares
 * it, as OpenSSL's AES-GCM does. Only the caller's CFI says so, which makes the step a guess.
 */
static bool trust_scratch_base(struct walk *walk, const struct cfi_rule *cfa)
{
	struct backtrace *trace = walk->trace;
	uint64_t dropped = walk->sampled & ~trace->known & ~walk->arch->kept_by_call;

	if (cfa->how != CFI_IN_REGISTER || cfa->base >= SLOT_COUNT ||
	    !(dropped & SLOT_BIT(cfa->base)))
		return false;
	trace->known |= SLOT_BIT(cfa->base);
	return true;
}

static bool step_by_row(struct walk *walk, struct rule rule)
{
	const struct arch *arch = walk->arch;
	const struct packed_row *row = rule.row;
	uint64_t cfa, value = 0;

	catch_up(walk);
	if (trust_scratch_base(walk, &row->cfa))
		rule.flags |= RULE_ANALYSED;
	if (!evaluate(walk, &row->cfa, NULL, &cfa) && !red_zone_find_cfa(walk, &row->cfa, &cfa))
		return false;
	struct backtrace next = *walk->trace;

	set_register(&next, arch->sp, cfa, true);
	for (const struct cfi_rule *reg = row->regs; reg < row->regs + row->count; reg++) {
		bool is_valid = evaluate(walk, reg, &cfa, &value);

		if (!is_valid && reg->slot == row->cfa.slot)
			return false;
		set_register(&next, reg->slot, value, is_valid);
	}
	if (!is_known(&next, row->cfa.slot))
		return fail(walk, STACK_END_NO_UNWIND_INFO);
	if (rule.flags & RULE_IS_TRAMPOLINE)
		return enter_interrupted(walk, &next, next.regs[row->cfa.slot]);

	struct caller caller = {
		.frame = {next.regs[row->cfa.slot], FRAME_RETURN},
		.sp = next.regs[arch->sp],
		.fp = next.regs[arch->fp],
		.has_sp = is_known(&next, arch->sp),
		.has_fp = is_known(&next, arch->fp),
	};

	if (caller.sp == walk->trace->regs[arch->sp] &&
	    caller.frame.ip == vec_last(next.frames)->ip)
		return fail(walk, STACK_END_BAD_FRAME);
	if (!check_caller(walk, &caller, rule.flags & RULE_ANALYSED))
		return false;
	*walk->trace = next;
	enter_caller(walk, &caller);
	return true;
}

static bool step_over_signal(struct walk *walk, uint64_t regs_at)
{
	const struct arch *arch = walk->arch;
	struct backtrace next = *walk->trace;
	uint64_t at, value;

	if (!get_register(walk, arch->sp, &at))
		return false;
	next.known = 0;
	for (size_t i = 0; i < arch->signal_regs.count; i++) {
		if (!read_word(walk, at + regs_at + i * arch->word_size, &value))
			return false;
		if (arch->signal_regs.slots[i] != NO_SLOT)
			set_register(&next, arch->signal_regs.slots[i], value, true);
	}
	return enter_interrupted(walk, &next, next.regs[SLOT_PC]);
}

/* Without the vdso's file we cannot see which trampoline it is, but only one will fit. */
static bool step_over_unseen_signal(struct walk *walk, bool is_leaf)
{
	const struct arch *arch = walk->arch;
	bool has_begun =
		vec_last(walk->trace->frames)->ip != walk->trace->regs[arch->ra] && is_leaf;

	for (size_t i = 0; i < arch->trampoline_count; i++)
		if (step_over_signal(walk, has_begun ? arch->trampolines[i].regs_at_later
						     : arch->trampolines[i].regs_at))
			return true;
	return false;
}

static bool step_by_frame_pointer(struct walk *walk, enum stack_end otherwise)
{
	struct backtrace *trace = walk->trace;
	const struct arch *arch = walk->arch;
	uint64_t fp = trace->regs[arch->fp], record = fp + arch->record_fp;
	struct caller caller = {.frame.flags = FRAME_RETURN, .has_fp = true};

	/* Go starts each goroutine with a frame pointer of zero. */
	if (is_known(trace, arch->fp) && !fp && trace->rule.flags & RULE_IN_GO &&
	    vec_last(trace->frames)->flags & FRAME_RETURN)
		return fail(walk, STACK_END_ROOT);
	if (!is_known(trace, arch->fp) || fp % arch->word_size ||
	    record - trace->regs[arch->sp] > MAX_STACK)
		return fail(walk, otherwise);
	if (!read_word(walk, record, &caller.fp) ||
	    !read_word(walk, (arch->has_back_chain ? caller.fp : fp) + arch->record_ra,
		       &caller.frame.ip))
		return false;
	caller.sp = arch->has_back_chain ? caller.fp : fp + arch->record_cfa;
	caller.has_sp = !arch->record_floats;
	if (caller.sp <= trace->regs[arch->sp])
		return fail(walk, otherwise);
	if (!check_caller(walk, &caller, true))
		return walk->end == STACK_END_ROOT ? false : fail(walk, otherwise);
	walk->passed->count = 0;
	trace->known = 0;
	enter_caller(walk, &caller);
	return true;
}

/* A function that has built no frame yet, or never does. */
static bool step_from_leaf(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	int pushed = arch->has_link ? 0 : arch->word_size;

	return step_simply(walk, (struct rule){
					 .cfa_slot = arch->sp,
					 .cfa_offset = pushed,
					 .ra_offset = (int16_t)-pushed,
					 .flags = RULE_ANALYSED | (pushed ? RULE_RA_SAVED : 0),
				 });
}

/* Whether the link register or the top of the stack holds a return address that no record has. */
static bool looks_like_leaf(struct walk *walk)
{
	struct backtrace *trace = walk->trace;
	const struct arch *arch = walk->arch;
	struct caller caller = {.frame = {trace->regs[arch->ra], FRAME_RETURN}};
	uint64_t fp = trace->regs[arch->fp], saved;

	/* An arm function returns by popping the program counter, so any link may be stale. */
	if (vec_last(trace->frames)->flags & FRAME_RETURN || arch == &arch_arm)
		return false;
	if (arch->has_link ? !is_known(trace, arch->ra)
			   : !peek_word(walk, trace->regs[arch->sp], &caller.frame.ip))
		return false;
	if (arch->has_link && peek_word(walk, fp + arch->record_ra, &saved) &&
	    saved == caller.frame.ip)
		return false;
	/* A word on the stack may be stale. JIT code and the vdso are called through pointers. */
	return check_caller(walk, &caller, true) && rule_knows_frame(caller.rule) &&
	       (arch->has_link || !(caller.rule.flags & RULE_AFTER_DIRECT_CALL));
}

/* By a rule that knows nothing of the other registers. */
static bool step_by_bare_rule(struct walk *walk, struct rule rule)
{
	if (!step_simply(walk, rule))
		return false;
	walk->passed->count = 0;
	walk->trace->known &= SLOT_BIT(walk->arch->sp) | SLOT_BIT(walk->arch->fp);
	return true;
}

static bool step_if_owner(struct walk *walk, enum frame_owner owner, enum stack_end otherwise)
{
	chain_frames *frames = walk->trace->frames;

	if (owner != OWNER_SELF && owner != OWNER_CALLER_OR_SELF) {
		walk->doubts_fp = true;
		return fail(walk, otherwise);
	}
	if (!step_by_frame_pointer(walk, otherwise)) {
		walk->trace->leaf_may_be_frameless = owner == OWNER_CALLER_OR_SELF;
		return false;
	}
	if (owner == OWNER_CALLER_OR_SELF) {
		struct chain_frame caller = *vec_last(frames);

		*vec_last(frames) = MISSING_FRAME;
		vec_push(frames, caller);
	}
	return true;
}

static bool step_without_rule(struct walk *walk, struct rule rule)
{
	const struct arch *arch = walk->arch;
	bool is_exact = !(vec_last(walk->trace->frames)->flags & FRAME_RETURN);
	bool has_file = rule.kind != RULE_NO_FILE, is_generated = rule.flags & RULE_GENERATED;
	enum stack_end otherwise = has_file ? STACK_END_NO_UNWIND_INFO : STACK_END_MISSING_FILE;

	/* A library that we lack may keep no frame pointer, which would then skip its callers. */
	if (!has_file && !(rule.flags & RULE_IN_VDSO) && !(arch->has_back_chain && !is_exact))
		return fail(walk, otherwise);
	if (is_exact && is_known(walk->trace, arch->ra) &&
	    backtrace_left_handler(walk->trace, walk->trace->regs[arch->ra]) &&
	    step_over_unseen_signal(walk, true)) {
		vec_last(walk->trace->frames)[-1].flags = FRAME_SIGNAL;
		return true;
	}
	if (is_generated)
		otherwise = backtrace_end_in_generated(walk->trace);
	enum frame_owner owner = frame_owner_judge(walk, &rule);

	if (owner == OWNER_NEEDLESS && step_by_bare_rule(walk, rule))
		return true;
	if ((owner == OWNER_UNKNOWN || !is_generated || arch->has_back_chain) &&
	    looks_like_leaf(walk))
		return step_from_leaf(walk);
	/* The slot for the link register may not be filled yet. */
	if (arch->has_back_chain && is_exact)
		return fail(walk, otherwise);
	return step_if_owner(walk, owner, otherwise);
}

/* The frame is whole if the slot for the link register holds that register's value. */
static bool has_saved_link(struct walk *walk, struct rule rule)
{
	const struct backtrace *trace = walk->trace;
	uint64_t slot = trace->regs[rule.cfa_slot] + rule.cfa_offset + rule.ra_offset, saved;

	return is_known(trace, walk->arch->ra) && peek_word(walk, slot, &saved) &&
	       saved == trace->regs[walk->arch->ra];
}

static bool step_by_rule(struct walk *walk, struct rule rule)
{
	if (rule.flags & RULE_MAY_BE_UNFINISHED && !has_saved_link(walk, rule))
		return fail(walk, STACK_END_NO_UNWIND_INFO);
	/* powerpc restores registers after it has popped the frame, so only the chain is sure. */
	if (walk->arch->has_back_chain && rule.kind == RULE_ROW &&
	    rule.cfa_slot != walk->arch->sp && !(rule.flags & RULE_IS_TRAMPOLINE) &&
	    vec_last(walk->trace->frames)->flags & FRAME_RETURN)
		return step_by_frame_pointer(walk, STACK_END_BAD_FRAME);
	switch (rule.kind) {
	case RULE_SIMPLE:
		return step_simply(walk, rule);
	case RULE_ROW:
		return step_by_row(walk, rule);
	case RULE_SIGNAL:
		return rule.cfa_offset ? step_over_signal(walk, (uint64_t)rule.cfa_offset)
				       : step_over_unseen_signal(walk, false);
	case RULE_ROOT:
		return fail(walk, STACK_END_ROOT);
	case RULE_STACK_SWITCH:
		return fail(walk, STACK_END_OTHER_STACK);
	case RULE_UNMAPPED:
		/* Within execve the registers outlive the program's code and stack. */
		return fail(walk,
			    walk->stack.size ? STACK_END_MISSING_FILE : STACK_END_NO_USER_STACK);
	default:
		return step_without_rule(walk, rule);
	}
}

static bool enter_foreign_caller(struct walk *walk, const struct foreign_frame *frame)
{
	struct backtrace *trace = walk->trace;
	struct caller caller = {{frame->caller.ip, FRAME_RETURN},
				.sp = frame->caller.sp,
				.fp = frame->caller.fp,
				.has_sp = true,
				.has_fp = !frame->caller.lacks_fp};

	if (!check_caller(walk, &caller, false))
		return false;
	/* A run time's made-up return is no root: V8 resumes a deoptimized function by one. */
	if (caller.frame.ip != frame->caller.ip)
		caller.rule = rule_find(trace->cache, &trace->input->space, caller.frame);
	trace->known = 0;
	enter_caller(walk, &caller);
	return true;
}

static enum foreign_step step_foreign(struct walk *walk)
{
	struct backtrace *trace = walk->trace;
	const struct foreign_stepper *stepper = &trace->input->foreign;

	catch_up(walk);
	struct foreign_frame frame = {
		.arch = walk->arch,
		.frame = *vec_last(trace->frames),
		.index = trace->frames->count - 1,
		.is_generated = trace->rule.flags & RULE_GENERATED,
		.lacks_cfi = trace->rule.kind == RULE_NO_INFO || trace->rule.flags & RULE_ANALYSED,
		.lacks_rule = trace->rule.kind == RULE_NO_INFO,
		.regs = trace->regs,
		.known = trace->known,
		.stack = walk->stack,
		.stack_address = walk->stack_address,
		.end = why_unreadable(walk, walk->stack_address + walk->stack.size),
	};
	enum foreign_step step = stepper->step(stepper->context, &frame);

	if (step == FOREIGN_ENDS) {
		/* The kernel's walk knows less of these frames. */
		walk->doubts_fp = true;
		walk->end = frame.end;
	}
	return step == FOREIGN_STEPPED && !enter_foreign_caller(walk, &frame) ? FOREIGN_ENDS : step;
}

bool walk_step(struct walk *walk)
{
	struct rule rule = walk->trace->rule;
	enum foreign_step foreign =
		UNLIKELY(walk->trace->input->foreign.step) ? step_foreign(walk) : FOREIGN_PASSES;

	if (foreign != FOREIGN_PASSES)
		return foreign == FOREIGN_STEPPED;
	if (step_by_rule(walk, rule))
		return true;
	/* Code that fooled the analysis is most often a virtual machine's, with frame pointers. */
	return rule.flags & RULE_ANALYSED && walk->end == STACK_END_NO_UNWIND_INFO &&
	       !walk->arch->has_link &&
	       step_if_owner(walk, frame_owner_judge(walk, &rule), STACK_END_NO_UNWIND_INFO);
}
