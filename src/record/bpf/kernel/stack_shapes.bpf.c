#include "record/bpf/kernel/stack_shapes.h"

#ifdef __bpf__ /* a unit test includes this too */
#include "record/bpf/kernel/types.h"
#endif

/* How many frames lie below the arguments depends on what the kernel's compiler inlined. */
enum { MOST_OWN_FRAMES = 6 };

static __always_inline bool holds(const struct stack_shape *shape, const struct stack_words *words,
				  uint64_t place, uint64_t frame)
{
	barrier_var(place);
	barrier_var(frame);
	return place < KERNEL_STACK_WORDS && frame < KERNEL_FRAMES && place < words->count &&
	       words->items[place] == shape->frames[frame];
}

/* The last frame is the top word. It has no pin, as a gap of random size lies below it. */
static __always_inline bool holds_last(const struct stack_shape *shape,
				       const struct stack_words *words)
{
	return holds(shape, words, words->count - 1, shape->frame_count - 1);
}

__noinline int shape_fits(struct stack_shape *shape, struct stack_words *words)
{
	if (!shape || !words || !shape->is_whole)
		return false;
	for (uint32_t i = 0; i < MOST_PINS && i < shape->pin_count; i++)
		if (!holds(shape, words, shape->pins[i].place, shape->pins[i].frame))
			return false;
	return holds_last(shape, words);
}

/* Adds the pin if it holds. Those that find no room are counted. */
__noinline int shape_try_pin(struct stack_shape *shape, struct stack_words *words, uint32_t place,
			     uint32_t frame)
{
	if (!shape || !words || !holds(shape, words, place, frame))
		return 0;
	uint64_t at = shape->pin_count++;

	barrier_var(at);
	if (at < MOST_PINS)
		shape->pins[at] = (struct pin){(uint16_t)place, (uint16_t)frame};
	shape->pinned_frames |= UINT64_C(1) << frame;
	return 0;
}

__noinline int shape_pin_word(struct stack_shape *shape, struct stack_words *words, uint32_t place)
{
	if (!shape || !words)
		return 0;
	uint64_t word = words->items[place % KERNEL_STACK_WORDS];

	for (uint32_t frame = 0; frame < KERNEL_FRAMES && frame + 1 < shape->frame_count; frame++)
		if (shape->frames[frame] == word)
			shape_try_pin(shape, words, place, frame);
	return 0;
}

/* Only the innermost frames may lack a pin. A return probe, for one, takes another off the stack.
 */
static __always_inline bool has_all_pins(const struct stack_shape *shape)
{
	uint64_t first = shape->pinned_frames & -shape->pinned_frames;

	return first <= 1 << MOST_OWN_FRAMES &&
	       shape->pinned_frames + first == UINT64_C(1) << (shape->frame_count - 1);
}

__noinline int shape_learn(struct stack_shape *shape, struct stack_words *words)
{
	if (!shape || !words)
		return 0;
	uint64_t before = shape->pin_count;

	shape->pin_count = shape->pinned_frames = 0;
	if (before)
		for (uint32_t i = 0; i < MOST_PINS && i < before; i++)
			shape_try_pin(shape, words, shape->pins[i].place, shape->pins[i].frame);
	else
		for (uint32_t place = 0; place < KERNEL_STACK_WORDS && place < words->count;
		     place++)
			shape_pin_word(shape, words, place);
	shape->is_whole = has_all_pins(shape);
	if (shape->pin_count > MOST_PINS || (!shape->is_whole && shape->pin_count == before))
		shape_forget(shape);
	return 0;
}
