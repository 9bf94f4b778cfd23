/*
 * Tells the current task's kernel stacks apart. On x86_64 a walk of one costs more than all else at
 * a switch, so the shapes of earlier ones are kept.
 */
#pragma once

#include "record/bpf/kernel/mappings.h"
#include "record/bpf/kernel/stack_shapes.h"

enum { SHAPES_KEPT = 32 };

/* One CPU's. */
struct kernel_stacks {
	struct stack_words words;
	struct stack_shape shapes[SHAPES_KEPT];
};

/* A tracepoint's arguments lie on the task's stack, below all frames but the program's. */
static __always_inline bool read_kernel_stack(struct stack_words *words, void *context)
{
	words->count = (uint64_t)context;
	barrier();
	uint64_t bottom = words->count;

	words->count = bpf_task_pt_regs(bpf_get_current_task_btf());
	barrier();
	uint64_t size = words->count - bottom;

	words->count = size / 8;
	barrier_var(size);
	return size <= sizeof(words->items) &&
	       !bpf_probe_read_kernel(words->items, size, (void *)bottom);
}

/* Returns whether the digest is new. */
__weak __noinline int shape_digest(struct stack_shape *shape)
{
	if (!shape)
		return false;
	uint64_t before = shape->digest;

	shape->digest = 1;
	for (uint32_t i = 0; i < KERNEL_FRAMES && i < shape->frame_count; i++)
		shape->digest = mix(shape->digest, shape->frames[i]);
	return shape->digest != before;
}

/* 0 if the stack is too deep to tell. The same `hint` should mostly come with the same stack. */
static __always_inline uint64_t kernel_stack_digest(struct kernel_stacks *stacks, void *context,
						    uint64_t hint)
{
	struct stack_shape *shape = &stacks->shapes[(hint >> 32) % SHAPES_KEPT];
	bool is_read = !settings.cpu.has_link && read_kernel_stack(&stacks->words, context);

	if (is_read && shape_fits(shape, &stacks->words))
		return shape->digest;
	long size = bpf_get_stack(context, shape->frames, sizeof(shape->frames), 0);

	if (size <= 0 || size == sizeof(shape->frames)) {
		shape_forget(shape);
		return shape->digest = 0;
	}
	shape->frame_count = (uint64_t)size / 8;
	/* Stacks that take turns in one place are not worth learning. */
	if (shape_digest(shape))
		shape_forget(shape);
	else if (is_read)
		shape_learn(shape, &stacks->words);
	return shape->digest;
}
