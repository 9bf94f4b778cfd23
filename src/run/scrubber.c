#include "run/scrubber.h"

enum {
	SMALL_NUMBER = 1 << 16, /* CFI expressions may load a size, and two bytes tell nothing */
	STACK_REACH = 64 << 20,
	NARROWEST_ADDRESS = 36, /* in bits; arm64's signatures fill those above */
	WIDEST_ADDRESS = 52,
};

/* What one copy's words are held against. */
struct surroundings {
	const struct arch *arch; /* of the task */
	const range_map *code;
	uint64_t sp;
	bool big_endian;
};

void scrubber_free(struct scrubber *scrubber)
{
	buf_free(&scrubber->record);
}

static bool find_sp(const struct arch *arch, const struct sample_regs *regs, uint64_t *sp)
{
	size_t at = 0;

	for (uint64_t mask = regs->mask; mask && at < regs->values.count; mask &= mask - 1, at++) {
		size_t number = (size_t)__builtin_ctzll(mask);

		if (number < arch->perf_regs.count && arch->perf_regs.slots[number] == arch->sp) {
			*sp = words_at(regs->values, at);
			*sp = arch->word_size == 4 ? (uint32_t)*sp : *sp;
			return true;
		}
	}
	return false;
}

static bool is_signed_return(const range_map *code, uint64_t word)
{
	static const uint8_t widths[] = {48, WIDEST_ADDRESS, 47, 42, 39, NARROWEST_ADDRESS};

	for (size_t i = 0; i < COUNT_OF(widths); i++)
		if (range_map_find(code, word & ((UINT64_C(1) << widths[i]) - 1)))
			return true;
	return false;
}

static bool unwinding_may_need(const struct surroundings *around, uint64_t word)
{
	if (word < SMALL_NUMBER || word - around->sp < STACK_REACH)
		return true;
	return around->arch->signs_returns ? is_signed_return(around->code, word)
					   : range_map_find(around->code, word) != NULL;
}

/* Whether each byte is below DEL. */
static bool is_ascii(uint64_t word)
{
	const uint64_t ones = UINT64_MAX / 0xff;

	return !((word | (word + ones)) & 0x80 * ones);
}

/* Nearly every word could be an address, so each is looked up. */
static void scrub_32(const struct surroundings *around, uint8_t *at, const uint8_t *end)
{
	for (; at < end; at += 4)
		if (!unwinding_may_need(around, load_u32(at, around->big_endian)))
			memset(at, 0, 4);
}

/* Text is too wide for an address, except in the word where it ends. Nothing else is looked up. */
static void scrub_64(const struct surroundings *around, uint8_t *at, const uint8_t *end)
{
	const unsigned address_bits = around->sp >> 48 ? 56 : 48;
	bool is_data = true; /* of the latest word */

	for (; at < end; at += 8) {
		uint64_t word = load_u64(at, around->big_endian);

		if (word >> address_bits)
			is_data = !around->arch->signs_returns ||
				  !is_signed_return(around->code, word);
		else
			is_data = is_data && is_ascii(word) && !unwinding_may_need(around, word);
		if (is_data)
			memset(at, 0, 8);
	}
}

static void scrub(const struct surroundings *around, uint8_t *copy, size_t size)
{
	size_t word_size = around->arch->word_size;
	size_t first = MIN(-around->sp % word_size, size);
	size_t end = size - (size - first) % word_size;

	memset(copy, 0, first);
	(word_size == 4 ? scrub_32 : scrub_64)(around, copy + first, copy + end);
	memset(copy + end, 0, size - end);
}

static const struct arch *arch_of_task(struct scrubber *scrubber, const struct recording *recording,
				       const struct sample *sample)
{
	if (!scrubber->arch && recording->arch)
		scrubber->arch = arch_by_name(recording->arch);
	const struct arch *arch = scrubber->arch;

	if (!arch || !(sample->has & SAMPLE_USER_REGS))
		return NULL;
	return sample->user_regs.is_32_bit && arch->word_size == 8 ? arch->compat : arch;
}

const struct event *scrubber_run(struct scrubber *scrubber, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct sample *sample = &event->sample;

	if (event->type != EVENT_SAMPLE || !(sample->has & SAMPLE_USER_STACK))
		return event;
	const struct recording *recording = resolved->stream->recording;
	struct surroundings around = {.arch = arch_of_task(scrubber, recording, sample),
				      .code = &resolved->thread->process->space->images,
				      .big_endian = recording->big_endian};
	size_t used = sample->user_stack.size;
	size_t reserved = load_u64(sample->user_stack.data - sizeof(uint64_t), around.big_endian);

	scrubber->record.size = 0;
	buf_put_bytes(&scrubber->record, event->record);
	uint8_t *record = (uint8_t *)scrubber->record.data;
	uint8_t *copy = record + (sample->user_stack.data - event->record.data);

	/* The kernel skips what it does not fill, and that part of its ring held other copies. */
	memset(copy + used, 0, reserved - used);
	if (around.arch && find_sp(around.arch, &sample->user_regs, &around.sp))
		scrub(&around, copy, used);
	scrubber->event = *event;
	scrubber->event.record.data = record;
	scrubber->event.sample.user_stack.data = copy;
	if (sample->has & SAMPLE_CALLCHAIN)
		scrubber->event.sample.callchain.data =
			record + (sample->callchain.data - event->record.data);
	return &scrubber->event;
}
