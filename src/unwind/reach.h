/* What the code shows of the ways from one function to another. */
#pragma once

#include "unwind/binary.h"

/* Counts the direct calls of `callee`, which may be NULL, and gives the last. */
size_t reach_count_calls(const struct procedure *caller, const struct procedure *callee,
			 uint64_t *return_address);

/* The name that the PLT stub at `address` leads to; empty if that is no stub. */
struct bytes reach_stub_name(const struct binary *binary, uint64_t address);

/* A function and its binary. Each is NULL if it is unknown. */
struct located_procedure {
	struct binary *binary;
	const struct procedure *function;
};

/*
 * For a caller that does not call `callee` by name: whether a frame lies between the two, and not
 * just a pointer, a stub or a tail call.
 */
bool reach_needs_frame(struct located_procedure caller, struct located_procedure callee);

/*
 * The function that called `callee` after a call went to `called`, all in one binary. That is
 * another than `called` only if it ends in jumps, and they leave no other that could have.
 */
const struct procedure *reach_find_caller(struct located_procedure called,
					  const struct procedure *callee);
