/*
 * The frames of a language with a run time of its own, such as Python. They lie beside a sample's
 * call chain, which stays as perf knows it. Each names its *carrier*: the native frame that was
 * running it, an interpreter's loop or a JIT's code.
 */
#pragma once

#include "event/sample.h"

/* Recordings hold these numbers. */
enum language_role {
	LANGUAGE_FUNCTION, /* of the program */
	LANGUAGE_STUB,     /* code that the run time made for itself */
	LANGUAGE_GAP,      /* frames that could not be had. Its name says why, as a clause */
	LANGUAGE_ROLE_COUNT,
};

struct language_function {
	enum language_role role;
	const char *name;
	const char *file;    /* "" when unknown */
	uint32_t first_line; /* tells it from namesakes in that file; may be 0 */

	/* A provider leaves the rest out. */
	const char *language; /* "python" */
	const char *runtime;  /* the path of the program or library that is the run time */
	uint64_t digest;      /* of all the above; frames refer to it by this */
};

enum language_frame_flag {
	LANGUAGE_FRAME_INLINED = 1 << 0, /* in the next one */
	LANGUAGE_FRAME_VAGUE =
		1 << 1, /* it may be running a callee that was inlined, and is not known */
};

/* A sample has them leaf first, and so their carriers never fall. */
struct language_frame {
	uint64_t function; /* its digest */
	uint32_t line;     /* 0 when unknown */

	/*
	 * Counts the user's frames of the chain from the leaf, without its markers and missing
	 * frames. Beyond the last, it is in the part that the chain lacks.
	 */
	uint16_t carrier;
	uint16_t flags; /* enum language_frame_flag */
};

enum { LANGUAGE_FRAME_WORDS = 2 };

static inline struct language_frame language_frame_at(struct words frames, size_t index)
{
	uint64_t rest = words_at(frames, LANGUAGE_FRAME_WORDS * index + 1);

	return (struct language_frame){words_at(frames, LANGUAGE_FRAME_WORDS * index),
				       (uint32_t)(rest >> 32), (uint16_t)(rest >> 16),
				       (uint16_t)rest};
}

static inline void language_frame_store(struct language_frame frame,
					uint64_t words[LANGUAGE_FRAME_WORDS])
{
	words[0] = frame.function;
	words[1] = (uint64_t)frame.line << 32 | (uint32_t)frame.carrier << 16 | frame.flags;
}
