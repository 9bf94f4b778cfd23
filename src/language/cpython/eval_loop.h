/* Which code of a file is the eval loop, _PyEval_EvalFrameDefault. Addresses are link-time. */
#pragma once

#include "language/cpython/layout.h"
#include "object/elf_file.h"

struct code_range {
	uint64_t start, end;
};

struct cpython_eval_loop {
	VEC(struct code_range) parts; /* the function, and what the compiler split off as cold */

	/* In a tail-calling interpreter the loop calls one of these, and each jumps to the next. */
	VEC(struct code_range) handlers;

	/* 3.9: the usual ways from its start to linking its frame, and from unlinking it to its
	 * end. */
	VEC(uint64_t) idle;
};

/* False if the file does not export it. */
bool cpython_eval_loop_find(struct cpython_eval_loop *loop, struct elf_file *file,
			    const struct cpython_layout *layout);
void cpython_eval_loop_free(struct cpython_eval_loop *loop);

bool cpython_is_in_loop(const struct cpython_eval_loop *loop, uint64_t address);
bool cpython_is_idle_at(const struct cpython_eval_loop *loop, uint64_t address);
bool cpython_is_in_handler(const struct cpython_eval_loop *loop, uint64_t address);

/* Whether it is so near the loop's start that the loop may not have linked its frame yet. */
bool cpython_is_in_prologue(const struct cpython_eval_loop *loop, uint64_t address);
