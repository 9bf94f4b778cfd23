/* What the code at hand says about the frames of a chain. */
#include "unwind/backtrace.h"

bool backtrace_site(struct backtrace *trace, struct chain_frame frame, struct site *site)
{
	return site_find(trace->cache, &trace->input->space, frame, site);
}

const struct procedure *backtrace_procedure(struct backtrace *trace, struct chain_frame frame,
					    struct site *site)
{
	return backtrace_site(trace, frame, site) && site->binary
		       ? binary_procedure(site->binary, chain_frame_pc(site->frame))
		       : NULL;
}

bool backtrace_is_function_start(struct backtrace *trace, uint64_t address)
{
	struct site site;
	const struct procedure *function =
		backtrace_procedure(trace, (struct chain_frame){address, 0}, &site);

	return function && function->start == site.frame.ip;
}

bool backtrace_is_at_startup(struct backtrace *trace)
{
	struct site site;

	return backtrace_site(trace, *vec_last(trace->frames), &site) &&
	       (site.binary ? binary_is_startup(site.binary, site.frame)
			    : image_may_be_startup(site.image, site.frame));
}

bool backtrace_calls_other(struct backtrace *trace, struct chain_frame caller)
{
	struct site site, last;
	struct insn call;

	if (!backtrace_site(trace, caller, &site) || !site.binary)
		return false;
	struct machine_code code = binary_code(site.binary, chain_frame_pc(site.frame));

	if (!code_call_before(&code, site.frame.ip, &call) || call.flow != FLOW_CALL)
		return false;
	uint64_t target = site.frame.ip + (uint64_t)call.target;

	/* A library's function is in a file. It hardly ever jumps on to generated code. */
	if (reach_stub_name(site.binary, target).size)
		return trace->rule.flags & RULE_GENERATED;
	const struct procedure *called = binary_procedure(site.binary, target);

	if (!called || called->jumps_indirectly ||
	    called == backtrace_procedure(trace, *vec_last(trace->frames), &last))
		return false;
	return !called->exits.count;
}

enum sameness backtrace_compare_link(struct backtrace *trace, struct chain_frame link)
{
	const struct code_space *space = &trace->input->space;
	struct chain_frame last = *vec_last(trace->frames);
	struct site site = {0}, link_site;
	const struct procedure *function = backtrace_procedure(trace, last, &site);
	uint64_t start, link_start;

	if (function)
		return chain_frame_pc(link) - site.bias - function->start <
				       function->end - function->start
			       ? SAME_FUNCTION
			       : OTHER_FUNCTION;
	if (!backtrace_site(trace, link, &link_site) || link_site.image != site.image)
		return OTHER_FUNCTION;
	bool is_named = space->find_function(space->context, chain_frame_pc(last), &start);

	if (is_named != space->find_function(space->context, chain_frame_pc(link), &link_start))
		return OTHER_FUNCTION;
	if (!is_named)
		return UNKNOWN_FUNCTION;
	return start == link_start ? SAME_FUNCTION : OTHER_FUNCTION;
}
