/*
 * Follows a call, and the jumps that come after it, to the function of the next frame. The
 * functions that every such way leads through were left by tail calls.
 */
#pragma once

#include "stack/locations.h"
#include "unwind/routine.h"

enum { MOST_TAIL_FRAMES = 256 };

struct tail_frame {
	struct image *image;
	uint64_t offset; /* of its jump; or of its start, if it is not placed */
	bool is_placed;
	uint32_t member; /* of a folded function, or 0 */
};

struct tail_path {
	VEC(struct tail_frame) frames; /* outermost first */
	uint32_t callee_member;
	bool is_airtight;      /* nothing on any way makes a call, so no frame can lie between */
	bool asked_for_images; /* another process may give another answer */
};

typedef VEC(struct image *) image_list;

struct tail_question {
	const struct location *caller; /* a return address */
	const struct location *callee;

	/* The files that the process has mapped. */
	const image_list *(*list_images)(void *context);
	void *context;
};

struct tail_finder *tail_finder_new(struct symbolizer *symbolizer);
void tail_finder_free(struct tail_finder *finder);

/* What a return address alone tells, which settles most calls. */
struct call_outlook {
	bool has_code;        /* otherwise there is no more to tell */
	bool is_blind;        /* nothing is known of its target */
	uint64_t start, size; /* offsets of the function that it calls directly, unless folded */
};

struct call_outlook tail_finder_look(struct tail_finder *finder, const struct location *caller);

/* The result lasts until the next call. */
const struct tail_path *tail_finder_run(struct tail_finder *finder,
					const struct tail_question *question);

/* tail_facts.c: as a recording carries them, FACT_TAIL_CALLS at the return address. */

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
