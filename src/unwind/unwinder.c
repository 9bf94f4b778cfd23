#include "unwind/backtrace.h"

enum { FOOTPRINTS = 512 };

struct unwinder {
	struct rule_cache cache;
	struct live_code live_code;
	struct footprint footprints[FOOTPRINTS]; /* by the stack pointer */
	passed_frames passed;
};

struct unwinder *unwinder_new(const struct arch *arch, bool big_endian)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->cache.arch = arch;
	unwinder->cache.big_endian = big_endian;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	vec_free(&unwinder->passed);
	free(unwinder);
}

static void load_registers(struct backtrace *trace)
{
	const struct register_layout layout = trace->arch->perf_regs,
				     native = trace->cache->arch->perf_regs;
	const uint8_t *at = trace->input->regs;
	const uint64_t word_mask = trace->arch->word_size == 4 ? UINT32_MAX : UINT64_MAX;
	const bool big_endian = trace->big_endian;
	uint64_t known = 0;

	for (uint64_t mask = trace->input->regs_mask; mask; mask &= mask - 1, at += 8) {
		size_t number = (size_t)__builtin_ctzll(mask);

		if (number < layout.count && layout.slots[number] != NO_SLOT) {
			known |= SLOT_BIT(layout.slots[number]);
			trace->regs[layout.slots[number]] = load_u64(at, big_endian) & word_mask;
		} else if (number >= layout.count && number < native.count &&
			   native.slots[number] == SLOT_PC) {
			/* Older arm64 kernels give a 32-bit task's program counter only there. */
			known |= SLOT_BIT(SLOT_PC);
			trace->regs[SLOT_PC] = load_u64(at, big_endian);
		}
	}
	trace->known = known;
}

/* For a CPU without a table, the kernel's walk is all there is. */
static enum stack_end copy_kernel_walk(const struct unwind_input *input, chain_frames *frames)
{
	for (size_t i = 0; i < input->kernel_walk_count; i++)
		vec_push(frames, (struct chain_frame){input->kernel_walk[i], i ? FRAME_RETURN : 0});
	if (!input->kernel_walk_count)
		return STACK_END_NO_UNWIND_INFO;
	return input->kernel_walk_limited ? STACK_END_DEPTH_LIMIT : STACK_END_UNKNOWN;
}

enum stack_end unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
			    chain_frames *frames)
{
	const struct arch *arch = unwinder->cache.arch;

	if (arch && input->is_32_bit_task && arch->word_size == 8)
		arch = arch->compat;
	if (!arch)
		return copy_kernel_walk(input, frames);

	struct backtrace trace = {&unwinder->cache, input, arch, unwinder->cache.big_endian,
				  .frames = frames};

	trace.live_code = &unwinder->live_code;
	uint64_t needed = SLOT_BIT(SLOT_PC) | SLOT_BIT(arch->sp);

	__builtin_prefetch(input->stack.data);
	load_registers(&trace);
	if ((trace.known & needed) != needed || (!input->stack.data && input->kernel_walk_count))
		return input->kernel_walk_count ? repair_walk(&trace) : STACK_END_NO_USER_STACK;

	/*
	 * Each frame's place depends on the last, so the cache misses would come one by one. The
	 * latest walk from this stack pointer most likely went the same way.
	 */
	trace.footprint = &unwinder->footprints[hash_u64(trace.regs[arch->sp]) % FOOTPRINTS];
	for (size_t i = 0; i < trace.footprint->count; i++)
		prefetch_lines(input->stack.data, trace.footprint->offsets[i], 1);
	trace.footprint->count = 0;
	return stack_walk(&trace, &unwinder->passed);
}
