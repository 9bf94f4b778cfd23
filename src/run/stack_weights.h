/* The weight of each stack, for each kind of event that has it. All zeroes is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "run/weight.h"

struct stack_weight {
	uint32_t kind, stack;
	struct weight weight; /* zero in a slot that is not in use */
};

/* Most stacks are of one kind, which needs no look-up. */
struct stack_weights {
	VEC(struct stack_weight) first; /* by stack */
	VEC(struct stack_weight) others;
	struct map other_ids; /* by kind and stack; plus one */
};

struct weight *stack_weights_other(struct stack_weights *weights, uint32_t kind, uint32_t stack);

/* It lasts until the next call. */
static inline struct weight *stack_weights_slot(struct stack_weights *weights, uint32_t kind,
						uint32_t stack)
{
	struct stack_weight *first = vec_slot(&weights->first, stack);

	if (UNLIKELY(weight_is_zero(first->weight)))
		*first = (struct stack_weight){.kind = kind, .stack = stack};
	return LIKELY(first->kind == kind) ? &first->weight
					   : stack_weights_other(weights, kind, stack);
}

void stack_weights_free(struct stack_weights *weights);
