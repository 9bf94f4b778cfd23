/* Which code of a file is the eval loop, _PyEval_EvalFrameDefault. Addresses are link-time. */
#pragma once

#include "language/cpython/layout.h"
#include "object/elf_file.h"

struct code_range {
	uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

struct cpython_eval_loop {
	VEC(struct code_range) parts; /* the function, and what the compiler split off as cold */

	/* In a tail-calling interpreter the loop calls one of these, and each jumps to the next. */
	VEC(struct code_range) handlers;

	/* The usual ways from its start to linking a frame, and from unlinking to its end. */
	VEC(uint64_t) idle;
};

/* False if the file does not export it. */
bool cpython_eval_loop_find(struct cpython_eval_loop *loop, struct elf_file *file,
			    const struct cpython_layout *layout);
void cpython_eval_loop_free(struct cpython_eval_loop *loop);

/*
 * 3.11 and 3.12 link a new cframe some instructions before they give it a frame. There, a walk must
 * start from the previous one. Empty for the other versions.
 */
struct code_range cpython_find_linking(const struct elf_file *file,
				       const struct cpython_layout *layout);

bool cpython_is_in_loop(const struct cpython_eval_loop *loop, uint64_t address);
bool cpython_is_idle_at(const struct cpython_eval_loop *loop, uint64_t address);
bool cpython_is_in_handler(const struct cpython_eval_loop *loop, uint64_t address);

/* Whether it is so near the loop's start that the loop may not have linked its frame yet. */
bool cpython_is_in_prologue(const struct cpython_eval_loop *loop, uint64_t address);
