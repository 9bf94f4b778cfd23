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
