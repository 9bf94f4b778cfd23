#include "record/bpf/cpu_facts.h"

#include "perfdata/format.h"
#include "record/host/host.h"

/* The start of the kernel's struct pt_regs, which ptrace shows and so cannot change. */
static const struct {
	const struct arch *arch;
	struct register_places places;
	uint8_t words, status_word, argument_word;
	uint64_t status_mask, user_status;
} pt_regs[] = {
	{&arch_x86_64, {.pc = 16, .sp = 19, .fp = 4}, 21, 17, 14, 0xffff, 0x33}, /* cs */
	{&arch_arm64, {32, 31, 29, 30}, 34, 33, 34, 0x1f, 0},                    /* pstate's mode */
	{&arch_riscv64, {0, 2, 8, 1}, 33, 32, 35, 0x300000100, 0x200000000},     /* UXL and SPP */
};

static uint8_t word_of_slot(struct register_layout layout, uint8_t slot)
{
	const uint8_t *found = memchr(layout.slots, slot, layout.count);

	return found ? (uint8_t)(found - layout.slots) : 0;
}

/* Stacks lie at the top of the addresses that a process gets without asking for more. */
static uint64_t address_mask(void)
{
	return UINT64_MAX >> __builtin_clzll((uintptr_t)__builtin_frame_address(0));
}

bool cpu_facts_of_host(struct cpu_facts *facts)
{
	const struct arch *arch = host_arch();
	size_t i = 0;

	while (i < COUNT_OF(pt_regs) && pt_regs[i].arch != arch)
		i++;
	if (i == COUNT_OF(pt_regs) || host_is_big_endian())
		return false;
	struct register_layout signal = arch->signal_regs;

	*facts = (struct cpu_facts){
		.in_pt_regs = pt_regs[i].places,
		.in_signal_frame = {word_of_slot(signal, SLOT_PC), word_of_slot(signal, arch->sp),
				    word_of_slot(signal, arch->fp), word_of_slot(signal, arch->ra)},
		.pt_regs_words = pt_regs[i].words,
		.signal_frame_words = (uint8_t)signal.count,
		.status_word = pt_regs[i].status_word,
		.argument_word = pt_regs[i].argument_word,
		.status_mask = pt_regs[i].status_mask,
		.user_status = pt_regs[i].user_status,
		.address_mask = arch->signs_returns ? address_mask() : UINT64_MAX,
		.has_link = arch->has_link,
		.record_floats = arch->record_floats,
		.record_fp = arch->record_fp,
		.record_ra = arch->record_ra,
		.record_cfa = arch->record_cfa,
	};
	return true;
}
