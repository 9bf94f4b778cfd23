/*
 * Assembly that moves its stack pointer in a loop, as OpenSSL's SHA-2 does, may keep the address of
 * its frame just below that pointer, where no stack copy reaches. That word is a spare: the one
 * that the function returns by lies in the frame, and so in the copy.
 */
#include "unwind/step.h"

enum { LARGEST_FRAME = 8 << 10 };

struct trial {
	const struct walk *walk;
	uint64_t word; /* stands in for what lies below the copy */
	bool is_used;
};

static bool get_register(void *context, uint64_t slot, uint64_t *value)
{
	const struct backtrace *trace = ((struct trial *)context)->walk->trace;

	if (slot >= SLOT_COUNT || !is_known(trace, (unsigned)slot))
		return false;
	*value = trace->regs[slot];
	return true;
}

static bool read_word(void *context, uint64_t address, uint64_t *value)
{
	struct trial *trial = context;

	if (!is_in_red_zone(trial->walk, address))
		return peek_word(trial->walk, address, value);
	*value = trial->word;
	return trial->is_used = true;
}

static bool evaluate_with(const struct walk *walk, const struct cfi_rule *rule, uint64_t word,
			  uint64_t *cfa)
{
	struct trial trial = {walk, .word = word};
	struct cfi_machine machine = {walk->arch, walk->trace->big_endian, get_register, read_word,
				      &trial};

	return cfi_evaluate(&machine, rule, NULL, cfa) && trial.is_used;
}

static bool holds(const struct procedure *function, uint64_t address)
{
	return address - function->start < function->end - function->start;
}

/* Such code is mostly entered by way of a function that chooses it for the CPU. */
static bool leads_to(const struct procedure *called, const struct procedure *function)
{
	vec_each(target, &called->exits)
		if (holds(function, *target))
			return true;
	vec_each(target, &called->branches)
		if (holds(function, *target))
			return true;
	return called == function;
}

/* Stale words point up the stack too, but not at the return from this very function. */
static bool is_frame_of_last(struct walk *walk, uint64_t cfa)
{
	struct backtrace *trace = walk->trace;
	struct chain_frame caller = {.flags = FRAME_RETURN};
	struct site last, site;
	const struct procedure *function =
		backtrace_procedure(trace, *vec_last(trace->frames), &last);
	struct insn call;

	if (!function || !peek_word(walk, cfa - walk->arch->word_size, &caller.ip) ||
	    !backtrace_site(trace, caller, &site) || site.binary != last.binary)
		return false;
	struct machine_code code = binary_code(site.binary, chain_frame_pc(site.frame));

	if (!code_call_before(&code, site.frame.ip, &call) || call.flow != FLOW_CALL)
		return false;
	const struct procedure *called =
		binary_procedure(site.binary, site.frame.ip + (uint64_t)call.target);

	return called && leads_to(called, function);
}

bool red_zone_find_cfa(struct walk *walk, const struct cfi_rule *rule, uint64_t *cfa)
{
	const uint64_t end = walk->stack_address + LARGEST_FRAME;
	uint64_t word;

	if (walk->arch->has_link || rule->how != CFI_IS_EXPRESSION ||
	    walk->trace->regs[walk->arch->sp] != walk->stack_address)
		return false;
	for (uint64_t at = walk->stack_address; at < end && peek_word(walk, at, &word);
	     at += walk->arch->word_size)
		if (word > at && word < end && evaluate_with(walk, rule, word, cfa) &&
		    is_frame_of_last(walk, *cfa))
			return true;
	return false;
}
