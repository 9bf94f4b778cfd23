/* The weight of each stack, for each kind of event that has it. All zeroes is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "run/weight.h"

struct stack_weight {
	uint32_t kind, stack;
	struct weight weight; /* it may be zero */
};

/* Most stacks are of one kind, which needs no look-up. */
struct stack_weights {
	VEC(struct stack_weight) first; /* by stack */
	VEC(uint32_t) met;              /* the stacks but the empty one, 0, as they came */
	VEC(struct stack_weight) others;
	struct map other_ids; /* by kind and stack; plus one */
};

struct weight *stack_weights_other(struct stack_weights *weights, uint32_t kind, uint32_t stack);

/* It lasts until the next call. */
static inline struct weight *stack_weights_slot(struct stack_weights *weights, uint32_t kind,
						uint32_t stack)
{
	struct stack_weight *first = vec_slot(&weights->first, stack);

	if (UNLIKELY(weight_is_zero(first->weight))) {
		if (first->stack != stack)
			vec_push(&weights->met, stack);
		*first = (struct stack_weight){.kind = kind, .stack = stack};
	}
	return LIKELY(first->kind == kind) ? &first->weight
					   : stack_weights_other(weights, kind, stack);
}

static inline void stack_weights_prefetch(const struct stack_weights *weights, uint32_t stack)
{
	if (stack < weights->first.count)
		__builtin_prefetch(&weights->first.items[stack], 1);
}

void stack_weights_free(struct stack_weights *weights);
