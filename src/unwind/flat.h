/*
 * Flat rules for whole ranges of a file's code, for an unwinder that cannot ask for each address.
 * Where they differ from FLAT_BY_ADDRESS and FLAT_NONE, they lead to the caller that rule_find()
 * leads to. Places are file offsets.
 */
#pragma once

#include "unwind/binary.h"
#include "unwind/flat_rule.h"

/* It holds up to the start of the next. A return address is looked up less one. */
struct flat_range {
	uint64_t start;
	struct flat_rule rule;
};

typedef VEC(struct flat_range) flat_ranges;

/* Appends the ranges that cover `start` to `end`, in order. Neighbours differ. */
void flat_ranges_compile(struct binary *binary, uint64_t start, uint64_t end, flat_ranges *ranges);

/* Never FLAT_BY_ADDRESS. `offset` is that of chain_frame_pc(). */
struct flat_rule flat_rule_compile(struct binary *binary, uint64_t offset, bool is_return);
