#include "language/v8/frames.h"

/* In words below the frame pointer. The last three are those of an unoptimized function. */
enum slot { MARKER = 1, CLOSURE, ARGUMENT_COUNT, BYTECODE, BYTECODE_OFFSET, VECTOR };

/* 0 if it has not been pushed yet, or lies beyond the copy. */
static uint64_t slot_of(const struct foreign_frame *frame, uint64_t fp, enum slot slot)
{
	uint64_t address = fp - slot * sizeof(uint64_t), value;

	return address >= frame->regs[frame->arch->sp] && foreign_word(frame, address, &value)
		       ? value
		       : 0;
}

static v8_tagged if_pointer(v8_tagged word)
{
	return v8_is_pointer(word) ? word : 0;
}

static void read_slots(const struct v8_layout *layout, const struct foreign_frame *from,
		       struct v8_frame *frame)
{
	v8_tagged offset = slot_of(from, frame->fp, BYTECODE_OFFSET);

	frame->marker = slot_of(from, frame->fp, MARKER);
	if (!v8_is_pointer(frame->marker))
		return;
	frame->clues.closure = if_pointer(slot_of(from, frame->fp, CLOSURE));
	frame->clues.slot = frame->fp - CLOSURE * sizeof(uint64_t);
	frame->bytecode = if_pointer(slot_of(from, frame->fp, BYTECODE));
	/* It is two less than the array's head at the entry, before the first bytecode. */
	if (frame->bytecode && v8_is_smi(offset) && v8_smi(offset) >= layout->bytecode_data - 2)
		frame->bytecode_offset = (uint32_t)v8_smi(offset);
	/* Before it had a slot of its own, baseline code kept it in place of the offset. */
	frame->clues.vector = if_pointer(
		layout->version.has_vector_slot ? slot_of(from, frame->fp, VECTOR) : offset);
}

/* V8 numbers registers as instructions do. 0 if it is not known. */
static uint64_t register_of(const struct foreign_frame *frame, uint8_t number)
{
	static const uint8_t x86_slots[] = {0, 2, 1, 3, 7, 6, 4, 5};
	bool is_renumbered = frame->arch == &arch_x86_64 && number < COUNT_OF(x86_slots);
	uint8_t slot = is_renumbered ? x86_slots[number] : number;
	uint64_t value;

	return slot < SLOT_COUNT && foreign_register(frame, slot, &value) ? value : 0;
}

/* A frame whose caller has the same frame pointer had none of its own, and those are not its slots.
 */
static void settle_callee(struct v8_frames *frames, size_t seen, uint64_t fp)
{
	struct v8_frame *callee = frames->list.count ? vec_last(&frames->list) : NULL;

	if (callee && callee->index + 1 == seen && callee->fp == fp)
		*callee = (struct v8_frame){callee->index, callee->frame, callee->is_generated,
					    .clues.callee = callee->clues.callee};
}

struct v8_frame *v8_frames_note(struct v8_frames *frames, const struct v8_layout *layout,
				const struct foreign_frame *from)
{
	struct v8_frame frame = {from->index, from->frame, .is_generated = from->is_generated};
	bool has_fp = foreign_register(from, from->arch->fp, &frame.fp);

	if (!from->index) {
		frames->list.count = 0;
		frames->function_register = register_of(from, layout->function_register);
		frames->bytecode_register = register_of(from, layout->bytecode_register);
		frames->offset_register = register_of(from, layout->offset_register);
	} else if (has_fp) {
		settle_callee(frames, frames->seen, frame.fp);
	}
	frames->seen = from->index + 1;
	if (!from->lacks_cfi)
		return NULL;
	frame.clues.callee = frame.index <= 1 ? frames->function_register : 0;
	if (has_fp)
		read_slots(layout, from, &frame);
	vec_push(&frames->list, frame);
	return vec_last(&frames->list);
}
