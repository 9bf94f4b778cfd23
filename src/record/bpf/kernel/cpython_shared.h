/* What the programs that read CPython's frames and the recorder tell each other. */
#pragma once

#include <stdint.h>

#include "language/cpython/layout.h"

enum {
	MOST_CPYTHON_FILES = 1024,
	MOST_CODE_SEGMENTS = 4,
	MOST_CPYTHON_FRAMES = 1024,
};

struct code_segment {
	uint64_t end;   /* as an offset in the file */
	uint64_t shift; /* a link-time address in it, less its offset */
};

/* A file that is a known CPython. Addresses are link-time. */
struct cpython_file {
	struct cpython_layout layout;
	uint32_t frame_bytes; /* to read of a frame: the page after it may be absent */
	uint64_t runtime, code_type;
	uint64_t linking_start, linking_end; /* see cpython_find_linking() */
	struct code_segment segments[MOST_CODE_SEGMENTS];
};

/*
 * A hint is an address where a process may have CPython's code, for a walk that does not get there.
 * A forked child has its parent's. Strangers may share one, so it is checked at each use.
 */
enum { HINT_BITS = 12 };

static inline uint32_t hint_index(uint64_t start_code, uint64_t start_stack)
{
	return (uint32_t)(cpython_mix(cpython_mix(0, start_code), start_stack) >> (64 - HINT_BITS));
}

/* A record in the ring of descriptions. Its texts and its line table follow. */
struct code_record {
	uint64_t key;
	struct cpython_code code;
};

/* The programs send a description again after this long, if they still meet its code. */
enum { DESCRIPTION_NS_BITS = 33 };
