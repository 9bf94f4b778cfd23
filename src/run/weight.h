/* How much of an event something stands for. Shares are always of the period. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* Unsampled time has a period and no samples. */
struct weight {
	uint64_t samples, period;
};

static inline void weight_add(struct weight *to, struct weight more)
{
	to->samples += more.samples;
	to->period += more.period;
}

static inline bool weight_is_zero(struct weight weight)
{
	return !weight.samples && !weight.period;
}

static inline double weight_percent(struct weight part, struct weight whole)
{
	return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

struct stack_weight {
	uint32_t kind, stack;
	struct weight weight; /* it may be zero */
};

/* By stack and kind of event. Most stacks are of one kind, which needs no look-up. */
struct stack_weights {                  /* all zeroes is empty */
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
