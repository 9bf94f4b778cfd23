/*
 * Whose record does the frame pointer point at, in code that has no rule? Code that never sets the
 * register inherits an older frame's. That record is as valid as any, and skips the callers
 * between.
 */
#include "unwind/step.h"

enum { LOWEST_CODE = 4096, MAX_JAVA_LOCALS = 64 << 10, STACK_ALIGNMENT = 16 };

/* The last frame, and the stack between its stack pointer and the record. */
struct gap {
	struct walk *walk;
	struct backtrace *trace;
	struct chain_frame frame;
	bool is_exact;
	uint64_t sp, fp, record;
};

/* Whether the word at `address` may be where the frame returns to. */
static bool may_return_to(const struct gap *gap, uint64_t address)
{
	struct chain_frame caller = {.flags = FRAME_RETURN};

	if (!peek_word(gap->walk, address, &caller.ip) || caller.ip < LOWEST_CODE ||
	    caller.ip - gap->walk->stack_address < gap->walk->stack.size)
		return false;
	struct rule rule = rule_find_caller(gap->trace->cache, &gap->trace->input->space, &caller);

	return rule_follows_call(rule) && (!(rule.flags & RULE_AFTER_DIRECT_CALL) ||
					   !backtrace_calls_other(gap->trace, caller));
}

static bool has_return_address(const struct gap *gap)
{
	const struct walk *walk = gap->walk;
	uint64_t word, step = walk->arch->word_size;

	/* The frame's own address is a copy, or is from a recursion that began further out. */
	for (uint64_t at = gap->sp; at < gap->record && peek_word(walk, at, &word); at += step)
		if (word != gap->frame.ip && may_return_to(gap, at))
			return true;
	return false;
}

/* Whether the link register may hold a return address that is in no record. */
static bool link_may_be_live(const struct gap *gap)
{
	struct backtrace *trace = gap->trace;
	const struct arch *arch = trace->arch;
	struct chain_frame link = {trace->regs[arch->ra], FRAME_RETURN};
	uint64_t saved;

	if (!arch->has_link || !gap->is_exact || !is_known(trace, arch->ra) ||
	    (peek_word(gap->walk, gap->fp + arch->record_ra, &saved) && saved == link.ip))
		return false;
	return rule_follows_call(rule_find_caller(trace->cache, &trace->input->space, &link)) &&
	       backtrace_compare_link(trace, link) != SAME_FUNCTION;
}

/* A return address at the top of the stack; HotSpot's finished frames are aligned. */
static bool is_frameless_in_hotspot(const struct gap *gap)
{
	return gap->trace->arch == &arch_x86_64 && gap->is_exact && gap->sp % STACK_ALIGNMENT &&
	       may_return_to(gap, gap->sp);
}

/*
 * What compiled Java inherits is the record of the stub that the JVM calls, or of an interpreted
 * method, which keeps its caller's stack pointer just below it.
 */
static bool is_record_of_interpreter(const struct gap *gap)
{
	struct backtrace *trace = gap->trace;
	struct chain_frame caller = {.flags = FRAME_RETURN};
	uint64_t sender_sp;

	return !peek_word(gap->walk, gap->record - trace->arch->word_size, &sender_sp) ||
	       sender_sp - gap->record < MAX_JAVA_LOCALS ||
	       !peek_word(gap->walk, gap->fp + trace->arch->record_ra, &caller.ip) ||
	       !(rule_find_caller(trace->cache, &trace->input->space, &caller).flags &
		 RULE_GENERATED);
}

/* Each compiled method saves the frame pointer beside its return address, but does not set it. */
static bool is_inherited_in_hotspot(const struct gap *gap)
{
	uint64_t word, step = gap->trace->arch->word_size;

	/* One that has called has more than those two words; the interpreter's calls leave such. */
	for (uint64_t at = gap->sp + (gap->is_exact ? 0 : step);
	     at < gap->record && peek_word(gap->walk, at, &word); at += step)
		if (word == gap->fp && may_return_to(gap, at + step))
			return is_record_of_interpreter(gap);
	return false;
}

static bool find_in_python(struct backtrace *trace, struct chain_frame frame, struct site *site)
{
	return backtrace_site(trace, frame, site) && site->binary &&
	       runtime_of_image(site->image->name) == RUNTIME_PYTHON;
}

/* For -X perf, CPython calls its interpreter through copies of "sub $8,%rsp; call *%rcx". */
static bool is_python_trampoline(const struct gap *gap)
{
	struct backtrace *trace = gap->trace;
	struct chain_frame caller = {.flags = FRAME_RETURN};
	struct image_symbol symbol;
	struct site site;

	if (trace->arch != &arch_x86_64 || gap->is_exact || gap->fp == gap->sp ||
	    trace->input->space.runtime == RUNTIME_OTHER || !is_known(trace, trace->arch->sp) ||
	    !find_in_python(trace, vec_last(trace->frames)[-1], &site))
		return false;
	if (binary_find_symbol(site.binary, chain_frame_pc(site.frame), &symbol) &&
	    !starts_with(symbol.name, "_PyEval_EvalFrameDefault"))
		return false;
	return peek_word(gap->walk, gap->sp + 8, &caller.ip) &&
	       find_in_python(trace, caller, &site);
}

static enum frame_owner return_address_at(int offset, struct rule *rule)
{
	*rule = (struct rule){
		.kind = RULE_SIMPLE,
		.cfa_slot = arch_x86_64.sp,
		.cfa_offset = offset + 8,
		.ra_offset = -8,
		.flags = RULE_ANALYSED | RULE_RA_SAVED,
	};
	return OWNER_NEEDLESS;
}

/* Returns whether the code, which only a recorder can read, decides. */
static bool judge_by_code(const struct gap *gap, enum frame_owner *owner, struct rule *rule)
{
	struct backtrace *trace = gap->trace;
	const struct arch *arch = trace->arch;
	uint64_t word;

	*rule = live_code_rule(trace->live_code, &trace->input->space, arch, trace->big_endian,
			       gap->frame);
	if (rule->kind != RULE_SIMPLE || !is_known(trace, rule->cfa_slot))
		return false;
	uint64_t ra_at = trace->regs[rule->cfa_slot] + rule->cfa_offset + rule->ra_offset;
	bool is_saved = rule->flags & RULE_RA_SAVED;

	if (is_saved && ra_at == gap->fp + arch->record_ra)
		*owner = OWNER_SELF;
	else if (!is_saved || may_return_to(gap, ra_at))
		/* Only the sampled stack pointer is sure: a JIT's callee may have moved it. */
		*owner = gap->is_exact ? OWNER_NEEDLESS : OWNER_UNKNOWN;
	else if (gap->is_exact && !trace->input->space.keeps_frames &&
		 !peek_word(gap->walk, ra_at, &word))
		*owner = OWNER_UNKNOWN;
	else
		return false;
	return true;
}

/* For code that keeps records, whose older frames are all finished. */
static enum frame_owner judge_edges(const struct gap *gap)
{
	const struct arch *arch = gap->trace->arch;
	uint64_t top;

	if (arch->has_link || !gap->is_exact)
		return link_may_be_live(gap) ? OWNER_CALLER_OR_SELF : OWNER_SELF;
	bool has_pushed_fp = peek_word(gap->walk, gap->sp, &top) && top == gap->fp;

	return gap->sp < gap->record &&
			       may_return_to(gap, gap->sp + (has_pushed_fp ? arch->word_size : 0))
		       ? OWNER_CALLER_OR_SELF
		       : OWNER_SELF;
}

enum frame_owner frame_owner_judge(struct walk *walk, struct rule *rule)
{
	struct backtrace *trace = walk->trace;
	const struct arch *arch = trace->arch;
	const struct code_space *space = &trace->input->space;
	uint64_t fp = trace->regs[arch->fp];
	struct gap gap = {walk, trace, *vec_last(trace->frames), .sp = trace->regs[arch->sp],
			  .fp = fp};

	gap.record = fp + arch->record_fp;
	bool is_generated = trace->rule.flags & RULE_GENERATED;
	bool is_java = is_generated && space->runtime == RUNTIME_HOTSPOT;
	enum frame_owner owner;

	gap.is_exact = !(gap.frame.flags & FRAME_RETURN);
	/* V8's own file has such code too, but a leaf there may as well be OpenSSL's. */
	bool keeps_frames = space->keeps_frames &&
			    (is_generated || (space->runtime == RUNTIME_V8 && !gap.is_exact));

	/* Whatever calls keeps a back chain, and so do the vdso and Go a frame pointer. */
	if (arch->has_back_chain || trace->rule.flags & (RULE_IN_VDSO | RULE_IN_GO) ||
	    (keeps_frames && !gap.is_exact))
		return OWNER_SELF;
	if (is_generated && is_python_trampoline(&gap))
		return return_address_at(8, rule);
	if (is_java && !gap.is_exact && !is_inherited_in_hotspot(&gap))
		return OWNER_SELF;
	bool is_doubted = link_may_be_live(&gap) || has_return_address(&gap);
	bool is_copied = gap.record - gap.sp <= walk->stack.size - (gap.sp - walk->stack_address);

	/*
	 * The frame's return address is somewhere, so with none before the record it is there. But
	 * a prologue may set the frame pointer in two steps, of which the first is the stack
	 * pointer.
	 */
	if (!is_doubted && is_copied && !(gap.is_exact && gap.fp == gap.sp))
		return OWNER_SELF;
	if (is_generated && judge_by_code(&gap, &owner, rule))
		return owner;
	if (!is_doubted)
		return OWNER_SELF;
	/* Return addresses of earlier calls stay in the slots that a frame has not written. */
	if (is_java && is_frameless_in_hotspot(&gap))
		return return_address_at(0, rule);
	if (keeps_frames || (is_java && !is_inherited_in_hotspot(&gap)))
		return judge_edges(&gap);
	return OWNER_UNKNOWN;
}
