/*
 * Tells the current task's kernel stacks apart. On x86_64 a walk of one costs more than all else at
 * a switch. But where the return addresses of an earlier walk lie in the same places, it would find
 * the same, so their places are kept.
 */
#pragma once

#include "record/bpf/kernel/mappings.h"

enum { KERNEL_FRAMES = 48, KERNEL_STACK_WORDS = 512, SHAPES_KEPT = 32 };

struct stack_shape {
	uint64_t digest;
	uint32_t first, count; /* the frames before the first are the program's own */
	uint64_t frames[KERNEL_FRAMES];

	/* From the bottom; the last frame's from the top, as a random gap lies before it. */
	uint16_t places[KERNEL_FRAMES];
};

/* One CPU's. */
struct kernel_stacks {
	uint64_t depth, next_frame;
	uint64_t words[KERNEL_STACK_WORDS];
	struct stack_shape shapes[SHAPES_KEPT];
};

int shape_fits(struct kernel_stacks *stacks, struct stack_shape *shape);
int shape_digest(struct stack_shape *shape);
int shape_learn(struct kernel_stacks *stacks, struct stack_shape *shape);

/* A tracepoint's arguments lie on the task's stack, below all frames but the program's. */
static __always_inline bool read_kernel_stack(struct kernel_stacks *stacks, void *context)
{
	stacks->depth = (uint64_t)context;
	barrier();
	uint64_t bottom = stacks->depth;

	stacks->depth = bpf_task_pt_regs(bpf_get_current_task_btf());
	barrier();
	uint64_t size = stacks->depth - bottom;

	stacks->depth = size / 8;
	barrier_var(size);
	return size <= sizeof(stacks->words) &&
	       !bpf_probe_read_kernel(stacks->words, size, (void *)bottom);
}

/* 0 if the stack is too deep to tell. The same `hint` should mostly come with the same stack. */
static __always_inline uint64_t kernel_stack_digest(struct kernel_stacks *stacks, void *context,
						    uint64_t hint)
{
	struct stack_shape *shape = &stacks->shapes[(hint >> 32) % SHAPES_KEPT];
	bool is_read = !settings.cpu.has_link && read_kernel_stack(stacks, context);

	if (is_read && shape_fits(stacks, shape))
		return shape->digest;
	long size = bpf_get_stack(context, shape->frames, sizeof(shape->frames), 0);

	shape->first = KERNEL_FRAMES;
	if (size <= 0 || size == sizeof(shape->frames))
		return 0;
	shape->count = (uint64_t)size / 8;
	shape_digest(shape);
	if (is_read)
		shape_learn(stacks, shape);
	return shape->digest;
}
