#include "arch/arch.h"

const struct arch *arch_by_name(const char *name)
{
	/* Prefixes, the longer first: uname says "armv7l", "aarch64_be" or "ppc64le". */
	static const struct {
		const char *prefix;
		const struct arch *arch;
	} names[] = {
		{"x86_64", &arch_x86_64},   {"amd64", &arch_x86_64},    {"x86", &arch_i386},
		{"i386", &arch_i386},       {"i486", &arch_i386},       {"i586", &arch_i386},
		{"i686", &arch_i386},       {"aarch64", &arch_arm64},   {"arm64", &arch_arm64},
		{"arm", &arch_arm},         {"riscv64", &arch_riscv64}, {"ppc64", &arch_ppc64},
		{"powerpc64", &arch_ppc64},
	};

	if (!name)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (starts_with(name, names[i].prefix))
			return names[i].arch;
	/* perf's own names for these two leave out the word size. */
	if (streq(name, "riscv"))
		return &arch_riscv64;
	return streq(name, "powerpc") ? &arch_ppc64 : NULL;
}

const struct arch *arch_by_elf_machine(uint16_t machine, uint8_t word_size)
{
	static const struct arch *const all[] = {&arch_x86_64, &arch_i386,    &arch_arm64,
						 &arch_arm,    &arch_riscv64, &arch_ppc64};

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->elf_machine == machine && all[i]->word_size == word_size)
			return all[i];
	return NULL;
}

void arch_repair_kernel_chain(const struct arch *arch, bool is_tracepoint, chain_frames *frames)
{
	/* A tracepoint's registers are made up of a return address and the frame that saved it. */
	bool is_doubled = arch && arch->has_link && is_tracepoint && frames->count > 1 &&
			  frames->items[0].ip == frames->items[1].ip;
	size_t kept = 0;

	for (size_t i = is_doubled; i < frames->count; i++)
		if (frames->items[i].ip || frames->items[i].flags & FRAME_MISSING)
			frames->items[kept++] = frames->items[i];
	frames->count = kept;
}

void arch_blank_stale_links(const struct arch *arch, chain_frames *frames,
			    same_function_fn *in_same_function, void *context)
{
	if (!arch || arch->walk_start != WALK_LINK_ADDED)
		return;
	for (size_t i = 0; i + 2 < frames->count; i++) {
		struct chain_frame *exact = &frames->items[i], *link = exact + 1,
				   *saved = exact + 2;

		/* The kernel blanks the saved address if it equals the link: that is recursion. */
		if (exact->flags & (FRAME_RETURN | FRAME_MISSING) || !link->ip || !saved->ip)
			continue;
		enum sameness sameness =
			in_same_function(context, exact->ip, chain_frame_pc(*link));

		if (sameness == SAME_FUNCTION)
			link->ip = 0;
		else if (sameness == UNKNOWN_FUNCTION)
			*link = MISSING_FRAME;
		else if (in_same_function(context, chain_frame_pc(*link), chain_frame_pc(*saved)) ==
			 SAME_FUNCTION)
			saved->ip = 0;
	}
}

const char *stack_end_name(enum stack_end end)
{
	static const char *const names[STACK_END_COUNT] = {
		[STACK_END_UNKNOWN] = "unknown",
		[STACK_END_ROOT] = "root",
		[STACK_END_COPY_EXHAUSTED] = "stack_copy_exhausted",
		[STACK_END_DEPTH_LIMIT] = "depth_limit",
		[STACK_END_NO_UNWIND_INFO] = "no_unwind_info",
		[STACK_END_MISSING_FILE] = "missing_file",
		[STACK_END_BAD_FRAME] = "bad_frame",
		[STACK_END_OTHER_STACK] = "other_stack",
		[STACK_END_NO_USER_STACK] = "no_user_stack",
		[STACK_END_TRACE_START] = "trace_start",
		[STACK_END_ABSENT_PAGE] = "stack_page_absent",
		[STACK_END_GENERATED_CODE] = "generated_code",
		[STACK_END_JVM_CODE] = "jvm_code",
		[STACK_END_JVM_UNCHECKED] = "jvm_unchecked",
	};

	return names[end];
}
