/* Runs compiled expressions on one record. There are no loops, so every run ends. */
#pragma once

#include "tracefmt/node.h"

struct run {
	struct kernel *kernel;
	struct bytes record, literals;
	struct value *locals;
	struct buf scratch;
	unsigned unknowns; /* values that were printed as such */
};

struct value evaluate_node(struct run *run, const struct node *node);

/* Most nodes are fields or constants, which need no call. */
static inline struct value evaluate(struct run *run, const struct node *node)
{
	if (node->kind == NODE_CONSTANT)
		return node->value;
	if (node->kind != NODE_FIELD)
		return evaluate_node(run, node);

	size_t size = node->width / 8;

	if (UNLIKELY(node->offset + size > run->record.size))
		return value_unknown();

	uint64_t bits =
		load_uint(run->record.data + node->offset, size, run->kernel->target.big_endian);

	return value_number(wrap_bits(bits, node->width, node->is_signed));
}

static inline bool evaluate_number(struct run *run, const struct node *node, uint64_t *number)
{
	struct value value = evaluate(run, node);

	*number = value.bits;
	return value.kind == VALUE_NUMBER;
}

enum truth { TRUTH_NO, TRUTH_YES, TRUTH_UNKNOWN };

static inline enum truth value_truth(struct value value)
{
	if (value.kind == VALUE_NUMBER)
		return value.bits ? TRUTH_YES : TRUTH_NO;
	return value_is_object(value) ? TRUTH_YES : TRUTH_UNKNOWN;
}

/* The bytes from a pointer to the end of its object. They last until the next evaluation. */
bool run_memory(const struct run *run, struct value pointer, struct bytes *bytes);

/* The string at a pointer, which may be an address in printk_formats. */
bool run_string(struct run *run, struct value pointer, struct bytes *text);

/* Appends to the scratch text, unless that would grow beyond anything that the kernel holds. */
bool run_add_scratch(struct run *run, struct bytes text);
