/*
 * Knows a kernel stack again without a walk. A return address tells the size of its caller's frame,
 * so where all those of an earlier walk lie in the same places, a walk would find the same.
 *
 * The kernel's walk gives no places, and unused words hold stale return addresses that look alike.
 * So every word that may be one is pinned, and a pin goes only when the same stack is seen without
 * it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KERNEL_FRAMES = 48, KERNEL_STACK_WORDS = 512, MOST_PINS = 96 };

/* From the tracepoint's arguments up to the user's registers. */
struct stack_words {
	uint64_t count;
	uint64_t items[KERNEL_STACK_WORDS];
};

struct pin {
	uint16_t place, frame;
};

struct stack_shape {
	uint64_t digest;
	uint64_t frame_count, pin_count;
	uint64_t pinned_frames; /* a bit for each */
	bool is_whole;          /* the pins hold every frame that tells stacks apart */
	uint64_t frames[KERNEL_FRAMES];
	struct pin pins[MOST_PINS];
};

int shape_fits(struct stack_shape *shape, struct stack_words *words);

/* A walk of these words has found the shape's frames. */
int shape_learn(struct stack_shape *shape, struct stack_words *words);

static inline void shape_forget(struct stack_shape *shape)
{
	shape->pin_count = 0;
	shape->is_whole = false;
}
