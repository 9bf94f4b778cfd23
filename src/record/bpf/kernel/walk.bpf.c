/*
 * The verifier goes through a global function once, whatever calls it, and allows 8 frames of
 * calls: this takes 6. There is no bpf_loop(), which a kernel refuses while its JIT is off.
 */
#include "record/bpf/kernel/walk.h"

#define CHAIN_USER ((uint64_t)-512)

enum {
	SMALLEST_PAGE = 4096,
	LOWEST_CODE = 4096,
	LARGEST_FRAME_TO_SEARCH = 1024,
	LARGEST_KEPT_FRAME = 64 << 20,
	STEPS_IN_A_ROUND = 4,
	LONGEST_KERNEL_WALK = 127,
	PF_KTHREAD = 0x00200000,
};

enum { GO_ON, STOP };

/* Makes the window start at `address`. It never crosses a page, as the next may not be there. */
static __always_inline bool fill_window(struct walk *walk, uint64_t address)
{
	uint64_t size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (address % 8)
		return false;
	barrier_var(size);
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	walk->window_start = address;
	walk->window_size = bpf_probe_read_user(walk->window, size, (void *)address) ? 0 : size;
	return walk->window_size != 0;
}

static __always_inline bool read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
	if ((address - walk->window_start >= walk->window_size || address % 8) &&
	    !fill_window(walk, address))
		return false;
	*value = walk->window[(address - walk->window_start) / 8 % (WINDOW_BYTES / 8)];
	return true;
}

static __always_inline void set_frame(struct walk *walk, const volatile struct register_places *at)
{
	const uint64_t *words = walk->window;

	walk->frame =
		(struct walk_frame){words[at->pc], words[at->sp], words[at->fp], words[at->link]};
	walk->records_from = walk->frame.sp;
	walk->window_size = 0;
}

static __always_inline int stop(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return STOP;
}

/*
 * An ordinary sample has a copy, and then the kernel's walk by frame pointers. If those would not
 * lead as far as this frame, what there is of the chain is the best.
 */
static __always_inline int give_up(struct walk *walk, enum stack_end end)
{
	uint64_t needed = walk->length < LONGEST_KERNEL_WALK ? walk->records_from : walk->frame.sp;
	bool is_beyond_copy = needed - walk->first_sp >= settings.copy_bytes;

	return stop(walk, is_beyond_copy && !walk->has_guessed ? end : STACK_END_UNKNOWN);
}

static __always_inline void enter_caller(struct walk *walk, uint64_t ip, uint64_t sp, uint64_t fp,
					 bool is_guess)
{
	walk->frame = (struct walk_frame){ip & settings.cpu.address_mask, sp, fp, .is_return = true,
					  .is_guess = is_guess};
}

static __always_inline int step_by_rule(struct walk *walk)
{
	const struct flat_rule *rule = &walk->rules.found;
	const struct walk_frame *frame = &walk->frame;
	uint64_t cfa = (rule->flags & FLAT_FROM_FP ? frame->fp : frame->sp) + rule->cfa_offset;
	uint64_t ip = frame->link, fp = frame->fp;

	/* A floating record does not give the stack pointer, but the next one makes up. */
	if (settings.cpu.record_floats && frame->lacks_sp && !(rule->flags & FLAT_FROM_FP)) {
		if ((rule->flags & (FLAT_HAS_RECORD | FLAT_INDIRECT)) != FLAT_HAS_RECORD)
			return give_up(walk, STACK_END_NO_UNWIND_INFO);
		cfa = fp + settings.cpu.record_fp - rule->fp_offset;
	}
	if (rule->flags & FLAT_INDIRECT) {
		if (!read_word(walk, cfa, &cfa))
			return give_up(walk, STACK_END_ABSENT_PAGE);
		cfa += rule->cfa_addend;
	}
	if (rule->flags & FLAT_RA_SAVED ? cfa <= frame->sp : frame->is_return)
		return give_up(walk, STACK_END_BAD_FRAME);
	if (rule->flags & FLAT_FP_SAVED) {
		uint64_t slot = (rule->flags & FLAT_FP_AT_FP ? fp : cfa) + rule->fp_offset;

		/* An epilogue may have popped it already. */
		if ((frame->is_return || slot >= frame->sp) && !read_word(walk, slot, &fp))
			return give_up(walk, STACK_END_ABSENT_PAGE);
	}
	if (rule->flags & FLAT_RA_SAVED && !read_word(walk, cfa + rule->ra_offset, &ip))
		return give_up(walk, STACK_END_ABSENT_PAGE);
	if (!(rule->flags & (FLAT_FROM_FP | FLAT_HAS_RECORD)))
		walk->records_from = cfa;
	enter_caller(walk, ip, cfa, fp, rule->flags & FLAT_ANALYSED);
	return GO_ON;
}

/* Whether this word of the frame cannot be its return address. */
__noinline int walk_holds_data(struct walk *walk, uint64_t address)
{
	uint64_t word;

	if (!walk || !read_word(walk, address, &word))
		return false;
	/* The frame's own address is a copy, or is from a recursion that began further out. */
	if (word == walk->frame.ip || word < LOWEST_CODE ||
	    word - walk->first_sp < settings.copy_bytes)
		return true;
	return !walk_find_code(walk, (word & settings.cpu.address_mask) - 1);
}

static __always_inline bool holds_only_data(struct walk *walk, uint64_t size)
{
	for (uint32_t at = 0; at < LARGEST_FRAME_TO_SEARCH && at < size; at += 8)
		if (!walk_holds_data(walk, walk->frame.sp + at))
			return false;
	return true;
}

/*
 * Code that never sets the frame pointer has an older frame's, whose record skips callers. But the
 * frame's return address is somewhere, so with none before the record it is there.
 */
static __always_inline bool owns_record(struct walk *walk)
{
	const struct walk_frame *frame = &walk->frame;
	uint64_t size = frame->fp + settings.cpu.record_fp - frame->sp;
	int needed = walk->rules.found.flags & FLAT_GENERATED ? KEEPS_IN_GENERATED_CODE
							      : KEEPS_IN_ALL_CODE;

	if (frame->is_return && size < LARGEST_KEPT_FRAME &&
	    (walk_runtime_facts(walk) & FACTS_KEEPING) >= needed)
		return true;
	if (size > LARGEST_FRAME_TO_SEARCH || (!frame->is_return && frame->fp == frame->sp))
		return false;
	walk->has_guessed = true;
	return holds_only_data(walk, size);
}

static __always_inline int step_by_record(struct walk *walk)
{
	const struct walk_frame *frame = &walk->frame;
	bool had_guessed = walk->has_guessed;
	uint64_t ip, fp;

	if (owns_record(walk) && read_word(walk, frame->fp + settings.cpu.record_fp, &fp) &&
	    read_word(walk, frame->fp + settings.cpu.record_ra, &ip) &&
	    (!settings.cpu.has_link || frame->is_return || frame->link == ip)) {
		enter_caller(walk, ip, frame->fp + settings.cpu.record_cfa, fp, true);
		walk->frame.lacks_sp = settings.cpu.record_floats;
		return GO_ON;
	}
	walk->has_guessed = had_guessed;
	return walk->rules.found.flags & FLAT_AT_STARTUP && !had_guessed
		       ? stop(walk, (enum stack_end)CHAIN_END_AT_STARTUP)
		       : give_up(walk, STACK_END_NO_UNWIND_INFO);
}

static __always_inline int step_over_signal(struct walk *walk)
{
	uint64_t at = walk->frame.sp + walk->rules.found.cfa_offset;

	if (walk->frame.lacks_sp ||
	    bpf_probe_read_user(walk->window, 8 * settings.cpu.signal_frame_words, (void *)at))
		return give_up(walk, STACK_END_ABSENT_PAGE);
	set_frame(walk, &settings.cpu.in_signal_frame);
	return GO_ON;
}

/* Where the rule of the frame in hand is kept for this state of its address space. */
static __always_inline struct placed_rule *place_of_rule(struct walk *walk, uint64_t *key)
{
	const struct walk_frame *frame = &walk->frame;

	*key = walk->stamp + (frame->ip << 2 | frame->is_guess << 1 | frame->is_return);
	return &walk->by_address[recent_index(*key)];
}

/* The trampolines of CPython's -X perf have no frame record on x86_64, in 3.12 and early 3.13. */
static __always_inline void find_generated_rule(struct walk *walk)
{
	const uint64_t trampoline = 0xc308c48348d1ff; /* call *%rcx; add $8,%rsp; ret */
	uint64_t code = 0;

	if (!settings.cpu.has_link && walk->frame.is_return)
		bpf_probe_read_user(&code, 7, (void *)(walk->frame.ip - 2));
	if (code == trampoline)
		walk->rules.found = (struct flat_rule){16, .ra_offset = -8, .kind = FLAT_STEP,
						       .flags = FLAT_GENERATED | FLAT_RA_SAVED};
	else
		walk->rules.found =
			(struct flat_rule){.kind = FLAT_RECORD, .flags = FLAT_GENERATED};
}

/* Sets `walk->rules.found`. */
__noinline int walk_find_rule(struct walk *walk)
{
	if (!walk)
		return STOP;
	const struct walk_frame *frame = &walk->frame;
	struct mapping *mapping = &walk->search.found;
	uint64_t pc = frame->ip - frame->is_return, key;
	uint32_t wishes =
		(frame->is_return ? WISH_RETURN : 0) | (frame->is_guess ? WISH_BY_ADDRESS : 0);

	if ((pc < mapping->start || pc >= mapping->end) && !walk_find_code(walk, pc))
		return give_up(walk, STACK_END_BAD_FRAME);
	if (mapping->file == FILE_NONE)
		find_generated_rule(walk);
	else if (!rule_find(&walk->rules, mapping, pc, wishes))
		return stop(walk, STACK_END_UNKNOWN);
	if (frame->is_guess && walk->rules.found.flags & FLAT_NO_CALL)
		return stop(walk, STACK_END_UNKNOWN);
	struct placed_rule *recent = place_of_rule(walk, &key);

	*recent = (struct placed_rule){key, mix(mapping->file, pc - mapping->bias),
				       walk->rules.found};
	return GO_ON;
}

__noinline int walk_step_otherwise(struct walk *walk)
{
	if (!walk)
		return STOP;
	switch (walk->rules.found.kind) {
	case FLAT_RECORD:
		return step_by_record(walk);
	case FLAT_SIGNAL:
		return step_over_signal(walk);
	case FLAT_ROOT:
	case FLAT_MADE_UP:
		return stop(walk, STACK_END_ROOT);
	default:
		return give_up(walk, STACK_END_NO_UNWIND_INFO);
	}
}

/*
 * Adds the frame in hand to the chain, and goes to its caller. The common frame makes no call: on
 * some CPUs the defence against speculation makes each return cost more than all of this.
 */
static __always_inline int step(struct walk *walk)
{
	uint64_t key;
	const struct placed_rule *recent = place_of_rule(walk, &key);

	if (recent->key == key)
		walk->rules.found = recent->rule;
	else if (walk_find_rule(walk) != GO_ON)
		return STOP;
	walk->code += recent->code;
	walk->met |= walk->rules.found.flags;
	uint64_t length = walk->length;
	uint32_t kind = walk->rules.found.kind;

	barrier_var(length);
	if (length > MOST_CHAIN_WORDS - 2)
		return stop(walk, STACK_END_DEPTH_LIMIT);
	walk->chain[length] = walk->frame.ip;
	walk->length = length + 1;
	if (kind == FLAT_STEP)
		return step_by_rule(walk);
	if (kind == FLAT_SIGNAL) {
		walk->chain[length] = CHAIN_USER;
		walk->chain[length + 1] = walk->frame.ip;
		walk->length++;
	}
	/* One byte further, a made-up address names its function and not the one before. */
	if (kind == FLAT_MADE_UP)
		walk->chain[length]++;
	return walk_step_otherwise(walk);
}

/* The verifier follows each turn of a loop, so two short ones are cheaper than a long one. */
__noinline int walk_round(struct walk *walk)
{
	if (!walk)
		return STOP;
	if (walk->is_hurried && walk->length > LONG_CHAIN)
		return stop(walk, STACK_END_DEPTH_LIMIT);
#pragma nounroll
	for (int i = 0; i < STEPS_IN_A_ROUND; i++)
		if (step(walk) != GO_ON)
			return STOP;
	return GO_ON;
}

/* Whether they are those of a 64-bit task in its own code. */
static __always_inline bool load_user_registers(struct walk *walk, uint64_t regs)
{
	const volatile struct cpu_facts *cpu = &settings.cpu;

	return regs && !bpf_probe_read_kernel(walk->window, 8 * cpu->pt_regs_words, (void *)regs) &&
	       (walk->window[cpu->status_word] & cpu->status_mask) == cpu->user_status;
}

__noinline int walk_run(struct walk *walk, uint64_t regs)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!walk)
		return STACK_END_UNKNOWN;
	walk->length = 0;
	/* Within execve the registers are the old program's, and the mappings the new one's. */
	if (!task->mm || task->flags & PF_KTHREAD || BPF_CORE_READ_BITFIELD(task, in_execve) ||
	    !(load_user_registers(walk, regs) || load_user_registers(walk, bpf_task_pt_regs(task))))
		return STACK_END_UNKNOWN;
	set_frame(walk, &settings.cpu.in_pt_regs);
	walk->first_ip = walk->frame.ip;
	walk->first_sp = walk->rules.sp = walk->frame.sp;
	walk->has_guessed = false;
	walk->facts = -1;
	walk->met = 0;
	walk->search.found.end = 0;
	walk->stamp = space_stamp(task);
	/* Where the kernel does not count changes, nothing outlasts the walk. */
	if (!walk->stamp)
		walk->stamp = mix(0, ++walk->count);
	walk->chain[0] = CHAIN_USER;
	walk->length = 1;
	walk->end = STACK_END_UNKNOWN;
	for (int i = 0; i <= MOST_CHAIN_WORDS / STEPS_IN_A_ROUND; i++)
		if (walk_round(walk) != GO_ON)
			break;
	return (int)walk->end;
}
