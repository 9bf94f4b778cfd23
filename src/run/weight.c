/* The weight of each stack, for each kind of event that has it. All zeroes is empty. */
#include "run/weight.h"

struct weight *stack_weights_other(struct stack_weights *weights, uint32_t kind, uint32_t stack)
{
	union map_value *id = map_slot(&weights->other_ids, map_key_pair(kind, stack));

	if (!id->number) {
		vec_push(&weights->others, (struct stack_weight){.kind = kind, .stack = stack});
		id->number = weights->others.count;
	}
	return &weights->others.items[id->number - 1].weight;
}

void stack_weights_free(struct stack_weights *weights)
{
	vec_free(&weights->first);
	vec_free(&weights->met);
	vec_free(&weights->others);
	map_free(&weights->other_ids);
}
