/* Tail calls as a recording carries them: FACT_TAIL_CALLS, at the caller's return address. */
#pragma once

#include "base/buf.h"
#include "stack/tail_path.h"

/* The function that holds some code in an image. Tail calls lead to that. */
struct tail_callee {
	struct image *image;
	uint64_t offset, size;
};

struct tail_callee tail_callee_of(const struct code *code);

/* `run` is a part of a stack: a frame, the `count` restored ones below it, and their caller. */
void tail_facts_encode(struct buf *out, struct locations *locations, const uint32_t *run,
		       uint32_t count);

/* Fills `path`, which is empty, if the recording has an answer to this question. */
bool tail_facts_find(const struct tail_question *question, const struct tail_callee *callee,
		     struct tail_path *path);
