#include "language/hotspot/cpu.h"

enum { X9 = 9, X12 = 12, X13 = 13, X19 = 19, X20 = 20, X22 = 22, LR = 30, SP = 31 };
enum { LONGEST_RESTORE = 4 };

static const uint32_t link_frame = 0x910143fd;   /* add x29, sp, #80 */
static const uint32_t store_sender = 0xa90403ff; /* stp xzr, any, [sp, #64] */
static const uint32_t second_register = 0x7c00;  /* of such a pair */
static const uint32_t drop_frame = 0x910003bf;   /* mov sp, x29 */
static const uint32_t pop_record = 0xa8c17bfd;   /* ldp x29, x30, [sp], #16 */
static const uint32_t take_sender = 0xaa0903f4;  /* mov x20, x9 */
static const uint32_t restore_sp = 0x9100029f;   /* mov sp, x20 */
static const uint32_t realign_sp = 0x927cee9f;   /* and sp, x20, #-16 */

/* 0 beyond its end. */
static uint32_t word_at(const struct machine_code *code, uint64_t address)
{
	struct cursor in = cursor_over(code_from(code, address), false);

	return cursor_u32(&in);
}

static bool find_entry(const struct machine_code *codelet, stretch_list *stretches)
{
	const uint64_t end = codelet->address + codelet->bytes.size;
	uint64_t link = codelet->address;

	while (link < end && word_at(codelet, link) != link_frame)
		link += 4;
	uint64_t store = link;

	while (store < end && (word_at(codelet, store) & ~second_register) != store_sender)
		store += 4;
	if (store >= end)
		return false;
	stretch_add(stretches, codelet->address, link + 4, STRETCH_ENTRY);
	stretch_add(stretches, link + 4, store + 4, STRETCH_LINKED);
	return true;
}

/* After the record is popped, the stack pointer is set from x20, which may be set from x9. */
static void take_exit(const struct machine_code *codelet, uint64_t pop, stretch_list *stretches)
{
	uint64_t restore = pop + 4;
	uint8_t sender_sp = X20;

	for (int i = 0;
	     word_at(codelet, restore) != restore_sp && word_at(codelet, restore) != realign_sp;
	     i++, restore += 4) {
		if (i == LONGEST_RESTORE)
			return;
		if (word_at(codelet, restore) == take_sender)
			sender_sp = X9;
	}
	uint64_t end = stretch_end(codelet, restore + 4);

	vec_push(stretches, (struct stretch){pop, pop + 4, STRETCH_EXIT, NO_SLOT, sender_sp});
	vec_push(stretches, (struct stretch){pop + 4, restore + 4, STRETCH_EXIT, LR, sender_sp});
	vec_push(stretches, (struct stretch){restore + 4, end, STRETCH_EXIT, LR, SP});
}

static void find_exits(const struct machine_code *codelet, stretch_list *stretches)
{
	for (uint64_t at = codelet->address; at - codelet->address < codelet->bytes.size; at += 4)
		if (word_at(codelet, at) == drop_frame && word_at(codelet, at + 4) == pop_record)
			take_exit(codelet, at + 4, stretches);
}

const struct hotspot_cpu hotspot_arm64 = {
	.arch = &arch_arm64,
	.method = X12,
	.bcp = X22,
	.sender_sp = X19,
	.sender_sp_in_17 = X13,
	.held_return = LR,
	.bcp_at = -72,
	.find_entry = find_entry,
	.find_exits = find_exits,
};
