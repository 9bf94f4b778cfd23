/* What the code shows of the ways from one function to another. */
#pragma once

#include "unwind/module.h"

/* Counts the direct calls of `callee`, which may be NULL, and gives the last. */
size_t reach_count_calls(const struct function *caller, const struct function *callee,
			 uint64_t *return_address);

/* The name that the PLT stub at `address` leads to; empty if that is no stub. */
struct bytes reach_stub_name(const struct module *module, uint64_t address);

/* A function and its module. `function` is NULL if its bounds are unknown. */
struct located_function {
	struct module *module;
	const struct function *function;
};

/*
 * For a caller that does not call `callee` by name: whether a frame lies between the two, and not
 * just a pointer, a stub or a tail call.
 */
bool reach_needs_frame(struct located_function caller, struct located_function callee);

/*
 * The function that called `callee` after a call went to `called`, all in one module. That is
 * another than `called` only if it ends in jumps, and they leave no other that could have.
 */
const struct function *reach_find_caller(struct located_function called,
					 const struct function *callee);
