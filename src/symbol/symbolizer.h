/*
 * Turns a place in an image into the functions and lines that a person knows. Results last as long
 * as the symbolizer. Any thread may ask at any time.
 */
#pragma once

#include "base/vec.h"
#include "object/image.h"

enum symbol_detail {
	SYMBOL_INLINES = 1 << 0,
	SYMBOL_LINES = 1 << 1,
	SYMBOL_MANGLED = 1 << 2, /* leave names as the linker has them */
	SYMBOL_FOLDS = 1 << 3,   /* even without the first two, DWARF may tell what was folded */
};

struct source_frame {
	const char *function; /* NULL when unknown */
	const char *file;     /* NULL when unknown or not asked for */
	uint32_t line;        /* 0 when unknown */
	bool inlined;
	uint32_t declared_at; /* an inlined function's line, to tell it from namesakes */
};

struct symbol_result {
	/* Innermost first. There is always one; the last is the real function, not inlined. */
	const struct source_frame *frames;
	uint32_t frame_count;
	uint64_t start, size; /* of the real function, in offsets, if it is known */
};

/* `detail` is a set of enum symbol_detail. */
struct symbolizer *symbolizer_new(unsigned detail);
void symbolizer_free(struct symbolizer *symbolizer);

/* Not cached: the caller asks once for each distinct location. */
struct symbol_result symbolizer_lookup(struct symbolizer *symbolizer, struct image *image,
				       uint64_t offset);

/*
 * The functions that were folded into the one at `offset` (symbol/fold.h), or NULL. They count from
 * 1, and member 0 is any of them: it has all their names, and no lines or inlined frames.
 */
const struct fold *symbolizer_find_fold(struct symbolizer *symbolizer, struct image *image,
					uint64_t offset);

struct symbol_result symbolizer_lookup_member(struct symbolizer *symbolizer, struct image *image,
					      uint64_t offset, uint32_t member);

/* Whether the image has DWARF, and inlined frames or lines are wanted. */
bool symbolizer_has_source(struct symbolizer *symbolizer, struct image *image);

/* What DWARF says of a call or jump. All zeroes is nothing. */
struct source_call {
	const char *name; /* of its target, mangled if DWARF has that */
	uint64_t address; /* of its target, at link time */
	bool is_no_tail_call;
};

/* For a question whose answer is the same in all the members of a fold. */
#define ANY_MEMBER UINT32_MAX

/* Of the instruction at `offset`. Nothing, unless inlined frames or lines are wanted. */
struct source_call symbolizer_find_call(struct symbolizer *symbolizer, struct image *image,
					uint64_t offset, uint64_t size, uint32_t member);
