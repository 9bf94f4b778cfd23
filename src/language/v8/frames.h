/* The frames of V8's code in one sample, with their slots as its copy of the stack has them. */
#pragma once

#include "base/vec.h"
#include "language/v8/cache.h"
#include "unwind/foreign.h"

struct v8_frame {
	size_t index; /* in the chain */
	struct chain_frame frame;
	bool is_generated; /* or else it is a builtin, which lies in V8's file */
	uint64_t fp;

	/* These are zero for code that has no frame of its own at the moment. */
	uint64_t marker; /* twice the frame's type, or for JavaScript its context */
	v8_tagged bytecode;
	uint64_t bytecode_offset; /* from that pointer, while it is being interpreted */
	struct v8_clues clues;
};

/* All zeroes is empty. */
struct v8_frames {
	VEC(struct v8_frame) list;
	size_t seen; /* how many of the chain's frames were stepped from */

	/* The leaf's, as far as they are known. */
	v8_tagged function_register, bytecode_register;
	uint64_t offset_register;
};

/* Takes each frame of the chain in turn. Returns it, or NULL if a C++ compiler made its code. */
struct v8_frame *v8_frames_note(struct v8_frames *frames, const struct v8_layout *layout,
				const struct foreign_frame *from);

static inline bool v8_frame_is_javascript(const struct v8_frame *frame)
{
	return frame->clues.closure;
}

static inline bool v8_frame_is_wasm(const struct v8_frame *frame, const struct v8_layout *layout)
{
	return frame->is_generated && frame->marker == 2u * layout->wasm_frame;
}
