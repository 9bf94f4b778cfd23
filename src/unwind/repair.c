/*
 * Makes a true chain of the kernel's frame-pointer walk. That walk believes any frame pointer, and
 * skips the caller of each function that keeps none; the rules say which functions those are.
 */
#include <linux/perf_event.h>

#include "unwind/backtrace.h"

enum { MAX_TAIL_CALLS = 3 };

/* What may lie between the last frame and the next entry of the walk. */
enum link {
	LINK_DIRECT,  /* nothing: it is the last frame's return address */
	LINK_HIDDEN,  /* the function that owns the record, which the walk skipped */
	LINK_SUSPECT, /* anything: the frame pointer may have held other data */
};

struct repair {
	struct backtrace *trace;
	size_t next; /* in the kernel's walk */
	enum link link;
	bool lacks_frame;      /* between the last frame and the next that is added */
	bool passed_generated; /* by a frame pointer that nothing showed to be its own */
};

struct entry {
	struct chain_frame frame;
	struct rule rule;
};

static struct entry entry_for(struct backtrace *trace, uint64_t return_address)
{
	struct entry entry = {.frame = {return_address, FRAME_RETURN}};

	entry.rule = rule_find_caller(trace->cache, &trace->input->space, &entry.frame);
	return entry;
}

/* Beyond the end it is in no mapping. */
static struct entry entry_at(struct backtrace *trace, size_t index)
{
	const struct unwind_input *input = trace->input;

	return entry_for(trace, index < input->kernel_walk_count ? input->kernel_walk[index] : 0);
}

static enum link link_after(struct rule rule, const struct arch *arch)
{
	if (rule.flags & RULE_IS_TRAMPOLINE)
		return LINK_HIDDEN;
	if (rule.kind == RULE_STACK_SWITCH && !(rule.flags & RULE_HAS_RECORD))
		return LINK_HIDDEN;
	if (!rule_knows_frame(rule) || rule.flags & RULE_HAS_RECORD || arch->has_back_chain)
		return LINK_DIRECT;
	return rule.flags & RULE_FP_SAVED ? LINK_SUSPECT : LINK_HIDDEN;
}

static void mark_if_lacking(struct repair *repair)
{
	if (repair->lacks_frame)
		vec_push(repair->trace->frames, MISSING_FRAME);
	repair->lacks_frame = false;
}

static void add_entry(struct repair *repair, struct entry entry)
{
	mark_if_lacking(repair);
	backtrace_add(repair->trace, entry.frame, entry.rule);
	repair->link = link_after(repair->trace->rule, repair->trace->arch);
}

static bool only_jumps(const struct procedure *function)
{
	return !function->calls.count && function->exits.count == 1 && !function->branches.count &&
	       !function->jumps_indirectly;
}

/* The function at `target`, or the one that it leads to if it only jumps. */
static const struct procedure *follow_jumps(struct binary *binary, uint64_t target)
{
	const struct procedure *called = binary_procedure(binary, target);

	for (int i = 0; i < MAX_TAIL_CALLS && called && only_jumps(called); i++)
		called = binary_procedure(binary, called->exits.items[0]);
	return called;
}

/*
 * The function that the call before `*site` went to. If that is in the binary of the last frame,
 * `callee`, and was reached by name, `*site` becomes `callee_site`.
 */
static const struct procedure *find_called(struct site *site, const struct procedure *callee,
					   const struct site *callee_site)
{
	struct machine_code code = binary_code(site->binary, chain_frame_pc(site->frame));
	const struct procedure *called;
	struct insn call;
	uint64_t unused;

	if (!code_call_before(&code, site->frame.ip, &call))
		return NULL;
	if (call.flow != FLOW_CALL) {
		if (!callee || !binary_calls_main(site->binary, site->frame.ip))
			return NULL;
		*site = *callee_site;
		return binary_procedure_named(site->binary, bytes_of_string("main"));
	}
	uint64_t target = site->frame.ip + (uint64_t)call.target;
	struct bytes name = reach_stub_name(site->binary, target);

	if (!name.size)
		return follow_jumps(site->binary, target);
	if (!callee)
		return NULL;

	/* Any library may define the name, so this one's must be seen to lead to the last frame. */
	*site = *callee_site;
	called = binary_procedure_named(site->binary, name);
	return called && (called == callee || reach_count_calls(called, callee, &unused)) ? called
											  : NULL;
}

/*
 * Adds the function that the call before `entry` went to, if it is the one that the walk skipped,
 * and notes any other that is missing. Returns whether the code proves that `entry` leads to the
 * last frame.
 */
static bool restore_hidden(struct repair *repair, struct entry entry)
{
	struct backtrace *trace = repair->trace;
	struct site site, callee_site = {0};
	bool lacked_frame = repair->lacks_frame;

	repair->lacks_frame = true;
	if (!backtrace_site(trace, entry.frame, &site) || !site.binary)
		return false;

	const struct procedure *last =
		backtrace_procedure(trace, *vec_last(trace->frames), &callee_site);
	const struct procedure *called = find_called(&site, last, &callee_site);
	const struct procedure *callee = callee_site.binary == site.binary ? last : NULL;
	bool after_signal = trace->rule.flags & RULE_IS_TRAMPOLINE;
	uint64_t return_address = 0;

	if (!called)
		return false;
	called = reach_find_caller((struct located_procedure){site.binary, called}, callee);
	size_t calls = reach_count_calls(called, callee, &return_address);
	bool is_proven = calls || called == callee;

	/* For a uprobe on a function's start, x86's kernel adds the return address by itself. */
	if (called == callee &&
	    (!calls || repair->link == LINK_SUSPECT || callee_site.frame.ip == callee->start)) {
		repair->lacks_frame = lacked_frame;
		return true;
	}
	if (!called->has_record || (repair->link == LINK_SUSPECT && !calls))
		return is_proven;
	repair->lacks_frame =
		lacked_frame || trace->rule.flags & RULE_CALLER_IS_FRAMELESS ||
		(!calls && !after_signal &&
		 reach_needs_frame((struct located_procedure){site.binary, called},
				   (struct located_procedure){callee_site.binary, last}));

	/* Where the call was is known only if there is no other that it could have been. */
	if (!calls && called->calls.count == 1 && !called->exits.count && !after_signal) {
		return_address = called->calls.items[0].return_address;
		calls = 1;
	}
	/* A recording keeps no flags, so the function's start too must read as a return address. */
	if (calls != 1)
		return_address = called->start + 1;
	mark_if_lacking(repair);
	vec_push(trace->frames, (struct chain_frame){return_address + site.bias, FRAME_RETURN});
	return is_proven;
}

/*
 * Adds the link register if it is live, and returns whether it did. After a call has returned, it
 * is stale and points into the function that made it. One that may be either leaves a mark.
 */
static bool add_live_link(struct repair *repair, struct entry link)
{
	struct backtrace *trace = repair->trace;
	enum sameness sameness = OTHER_FUNCTION;

	if (!rule_follows_call(link.rule) || trace->rule.flags & RULE_IS_TRAMPOLINE ||
	    backtrace_left_handler(trace, link.frame.ip))
		return false;
	if (!(trace->rule.flags & RULE_RA_IN_LINK))
		sameness = backtrace_compare_link(trace, link.frame);
	/* Where the function's bounds are unknown, the same frame layout gives it away. */
	if (sameness == UNKNOWN_FUNCTION && rule_knows_frame(trace->rule))
		sameness = link.rule.kind == trace->rule.kind && link.rule.row == trace->rule.row
				   ? SAME_FUNCTION
				   : OTHER_FUNCTION;
	repair->lacks_frame |= sameness == UNKNOWN_FUNCTION;
	if (sameness == OTHER_FUNCTION)
		add_entry(repair, link);
	return sameness == OTHER_FUNCTION;
}

/* riscv: the link register stands where the first record's return address should. */
static void start_with_replacing_link(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	struct rule leaf = trace->rule;
	struct entry link = entry_at(trace, repair->next++);
	bool has_record = repair->link == LINK_DIRECT;

	if (!add_live_link(repair, link) && has_record)
		repair->link = LINK_HIDDEN;
	/* GCC's leaves have half a record, from which the kernel reads a wrong frame pointer. */
	if (!has_record)
		repair->link = leaf.flags & RULE_FP_SAVED || repair->link == LINK_SUSPECT
				       ? LINK_SUSPECT
				       : LINK_HIDDEN;
}

/* powerpc: the link register, and then the slot in which the leaf may or may not have saved it. */
static void start_with_added_link(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	struct rule leaf = trace->rule;
	struct entry link = entry_at(trace, repair->next++), slot = entry_at(trace, repair->next);
	bool has_frame = leaf.flags & RULE_HAS_RECORD;

	if (!rule_knows_frame(leaf)) {
		if (link.frame.ip != slot.frame.ip)
			add_live_link(repair, link);
		repair->next += !rule_follows_call(slot.rule);
	} else if (!has_frame || !(leaf.flags & RULE_RA_SAVED)) {
		if (!add_live_link(repair, link))
			repair->link = LINK_HIDDEN;
		repair->next += has_frame;
	}
}

/* arm and arm64: the link register is not in the walk, but may have been recorded beside it. */
static void start_with_recorded_link(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	struct entry link = entry_for(trace, trace->regs[trace->arch->ra]);
	bool is_hidden = !(trace->rule.flags & RULE_HAS_RECORD);

	/* A leaf that we know nothing about may have saved it. */
	if (!rule_knows_frame(trace->rule))
		is_hidden = link.frame.ip != entry_at(trace, repair->next).frame.ip;
	if (is_hidden)
		add_live_link(repair, link);
}

/* Takes the exact address at `next`, and whatever stands for its link register. */
static void start(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	struct entry leaf = {.frame.ip = trace->input->kernel_walk[repair->next++]};
	bool is_first = repair->next == 1;

	leaf.rule = rule_find(trace->cache, &trace->input->space, leaf.frame);
	add_entry(repair, leaf);
	if (leaf.rule.kind == RULE_ROOT)
		return;
	if (trace->arch->walk_start == WALK_LINK_REPLACES)
		start_with_replacing_link(repair);
	else if (trace->arch->walk_start == WALK_LINK_ADDED)
		start_with_added_link(repair);
	else if (is_first && trace->known & SLOT_BIT(trace->arch->ra))
		start_with_recorded_link(repair);
}

/* The interrupted address is not in the walk, and what the walk has instead may be stale. */
static void pass_trampoline(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	struct entry link = entry_at(trace, repair->next);

	if (trace->arch->has_back_chain) {
		repair->next++;
		repair->next += !rule_follows_call(entry_at(trace, repair->next).rule);
	} else if (trace->arch->record_floats) {
		/* arm64's kernel stacks the interrupted frame pointer and link register. */
		repair->next++;
		if (rule_follows_call(link.rule) &&
		    link.frame.ip != entry_at(trace, repair->next).frame.ip)
			add_entry(repair, link);
	}
}

static bool is_marker(uint64_t entry)
{
	return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

/*
 * Code without a rule may have no record. Only a call that went elsewhere shows it. Returns whether
 * the walk can go on to `entry`.
 */
static bool leave_unknown_code(struct repair *repair, struct entry entry)
{
	struct backtrace *trace = repair->trace;
	bool is_generated = trace->rule.flags & RULE_GENERATED;

	if (repair->link != LINK_DIRECT || trace->arch->has_back_chain ||
	    (trace->rule.kind != RULE_NO_INFO && trace->rule.kind != RULE_NO_FILE) ||
	    trace->rule.flags & RULE_IN_GO)
		return true;
	repair->passed_generated |= is_generated;
	if (!(entry.rule.flags & RULE_AFTER_DIRECT_CALL) ||
	    !backtrace_calls_other(trace, entry.frame))
		return true;
	/* CPython's trampolines hide one caller. Other generated code may hide any number. */
	repair->link = LINK_HIDDEN;
	return !is_generated || trace->input->space.runtime == RUNTIME_PYTHON;
}

/* Go's switch of stacks, or a leaf under an alternate signal stack: no copy holds their callers. */
static bool hides_across_stacks(const struct repair *repair)
{
	const struct backtrace *trace = repair->trace;

	return trace->rule.kind == RULE_STACK_SWITCH ||
	       (repair->link == LINK_HIDDEN && trace->frames->count > 1 &&
		vec_last(trace->frames)[-1].flags & FRAME_SIGNAL);
}

/* Returns whether the chain goes on. */
static bool take_entry(struct repair *repair, bool is_strict)
{
	struct backtrace *trace = repair->trace;
	const struct unwind_input *input = trace->input;

	if (trace->rule.kind == RULE_ROOT ||
	    (is_strict && repair->link != LINK_DIRECT && !hides_across_stacks(repair)))
		return false;
	/* powerpc's kernel starts again after a signal frame that it recognizes. */
	if (repair->next + 1 < input->kernel_walk_count &&
	    is_marker(input->kernel_walk[repair->next])) {
		repair->next++;
		start(repair);
		return true;
	}
	if (trace->rule.flags & RULE_IS_TRAMPOLINE)
		pass_trampoline(repair);
	if (repair->next >= input->kernel_walk_count)
		return false;
	struct entry entry = entry_at(trace, repair->next);

	if (!rule_follows_call(entry.rule) || !leave_unknown_code(repair, entry) ||
	    (repair->link != LINK_DIRECT && !restore_hidden(repair, entry) &&
	     repair->link == LINK_SUSPECT))
		return false;
	add_entry(repair, entry);
	repair->next++;
	return true;
}

/* The hot loop: take_entry() from one frame of a 64-bit program with a record to the next. */
static void take_plain_entries(struct repair *repair)
{
	struct backtrace *trace = repair->trace;
	const struct unwind_input *input = trace->input;
	const uint64_t mask = trace->arch->signs_returns ? SLOT_BIT(48) - 2 : UINT64_MAX;
	const unsigned telling = RULE_HAS_RECORD | RULE_NO_CALL | RULE_IS_TRAMPOLINE;

	if (repair->link != LINK_DIRECT || repair->lacks_frame || trace->rule.kind != RULE_SIMPLE ||
	    trace->arch->word_size != 8)
		return;
	for (; repair->next < input->kernel_walk_count; repair->next++) {
		struct chain_frame frame = {input->kernel_walk[repair->next] & mask, FRAME_RETURN};
		struct rule rule = rule_find(trace->cache, &input->space, frame);

		if (rule.kind != RULE_SIMPLE || (rule.flags & telling) != RULE_HAS_RECORD)
			break;
		vec_push(trace->frames, frame);
		trace->rule = rule;
	}
}

static enum stack_end find_end(const struct repair *repair, bool is_strict)
{
	struct backtrace *trace = repair->trace;
	bool is_used_up = repair->next >= trace->input->kernel_walk_count;
	enum rule_kind last = trace->rule.kind;
	bool is_opaque = last == RULE_NO_INFO || last == RULE_NO_FILE || last == RULE_UNMAPPED;
	bool went_astray = is_opaque && repair->link != LINK_DIRECT;

	if (last == RULE_ROOT)
		return STACK_END_ROOT;
	if (last == RULE_STACK_SWITCH)
		return STACK_END_OTHER_STACK;
	if (!went_astray && backtrace_is_at_startup(trace))
		return STACK_END_UNKNOWN;
	if (is_used_up && trace->input->kernel_walk_limited)
		return STACK_END_DEPTH_LIMIT;
	/* A function that we know is no root had a caller. Of any other we cannot say. */
	return is_used_up && is_opaque && !went_astray && !is_strict ? STACK_END_UNKNOWN
								     : STACK_END_BAD_FRAME;
}

static enum stack_end finish(struct repair *repair, bool is_strict)
{
	struct backtrace *trace = repair->trace;

	do
		take_plain_entries(repair);
	while (take_entry(repair, is_strict));
	enum stack_end end = find_end(repair, is_strict);
	enum stack_end in_generated = backtrace_end_in_generated(trace);
	bool is_unsafe_jvm = in_generated == STACK_END_JVM_CODE;

	/* Generated code is never the start of a thread, but a bare walk may hold nothing else. */
	if (trace->rule.flags & RULE_GENERATED &&
	    (end == STACK_END_BAD_FRAME || (end == STACK_END_UNKNOWN && is_unsafe_jvm)))
		return in_generated;
	if (!repair->passed_generated || stack_end_is_cut(end))
		return end;
	return is_unsafe_jvm ? STACK_END_JVM_UNCHECKED : STACK_END_UNKNOWN;
}

enum stack_end repair_walk(struct backtrace *trace)
{
	struct repair repair = {.trace = trace};

	start(&repair);
	repair.lacks_frame |= trace->leaf_may_be_frameless && !trace->arch->has_link;
	return finish(&repair, false);
}

enum stack_end repair_rest(struct backtrace *trace, size_t next, bool is_strict)
{
	struct repair repair = {trace, next, .link = link_after(trace->rule, trace->arch),
				.lacks_frame = trace->leaf_may_be_frameless};

	/* Without the file nothing shows that the record is this frame's. */
	if (is_strict && trace->rule.kind == RULE_NO_FILE && !(trace->rule.flags & RULE_IN_VDSO))
		return STACK_END_MISSING_FILE;
	return finish(&repair, is_strict);
}
