#include "record/bpf/kernel/kernel_stack.h"

enum { MOST_OWN_FRAMES = 6 };

__noinline int shape_fits(struct kernel_stacks *stacks, struct stack_shape *shape)
{
	if (!stacks || !shape || shape->first >= shape->count)
		return false;
	for (uint32_t i = 0; i < KERNEL_FRAMES && i < shape->count; i++) {
		uint64_t place = shape->places[i];

		if (i + 1 == shape->count)
			place = stacks->depth - place;
		if (i >= shape->first &&
		    (place >= stacks->depth ||
		     stacks->words[place % KERNEL_STACK_WORDS] != shape->frames[i]))
			return false;
	}
	return true;
}

__noinline int shape_digest(struct stack_shape *shape)
{
	if (!shape)
		return 0;
	shape->digest = 1;
	for (uint32_t i = 0; i < KERNEL_FRAMES && i < shape->count; i++)
		shape->digest = mix(shape->digest, shape->frames[i]);
	return 0;
}

/* Returns whether the last frame has its place now. */
__noinline int shape_try_place(struct kernel_stacks *stacks, struct stack_shape *shape,
			       uint32_t place)
{
	if (!stacks || !shape)
		return false;
	uint64_t i = stacks->next_frame;

	barrier_var(i);
	if (i >= KERNEL_FRAMES || place >= stacks->depth ||
	    stacks->words[place % KERNEL_STACK_WORDS] != shape->frames[i])
		return false;
	bool is_last = i + 1 == shape->count;

	shape->places[i] = is_last ? stacks->depth - place : place;
	stacks->next_frame = i + 1;
	return is_last;
}

__noinline int shape_find_places(struct kernel_stacks *stacks, struct stack_shape *shape)
{
	for (uint32_t place = 0; stacks && place < KERNEL_STACK_WORDS && place < stacks->depth;
	     place++)
		if (shape_try_place(stacks, shape, place))
			return true;
	return false;
}

/* How many frames lie below the arguments depends on what the kernel's compiler inlined. */
__noinline int shape_learn(struct kernel_stacks *stacks, struct stack_shape *shape)
{
	for (uint32_t first = 0; stacks && shape && first <= MOST_OWN_FRAMES; first++) {
		stacks->next_frame = first;
		if (shape_find_places(stacks, shape)) {
			shape->first = first;
			break;
		}
	}
	return 0;
}
