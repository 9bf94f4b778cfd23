/* Finds the Code object of an address, by the header that lies before its instructions. */
#pragma once

#include "language/v8/heap.h"

/* All zeroes is empty. */
struct v8_code_search {
	struct map barren_pages; /* when each was found to have no header in or before it */
};

/* Kinds of code, counted from that of baseline code. */
enum { V8_BASELINE, V8_MAGLEV, V8_TURBOFAN };

struct v8_code {
	struct v8_object stream, object;
	uint64_t start, size; /* of its instructions */
	unsigned kind;
};

/* False if there is none now. */
bool v8_code_find(struct v8_code_search *search, struct v8_heap *heap, uint64_t pc, uint64_t now,
		  struct v8_code *code);

/* Whether a search has just shown that no Code object is anywhere near. */
bool v8_code_is_absent(const struct v8_code_search *search, uint64_t pc, uint64_t now);

void v8_code_search_free(struct v8_code_search *search);
