/* A profile's samples by function, and within each by address: what an annotation is made from. */
#pragma once

#include "analysis/histogram.h"

struct site {
	uint32_t location;
	uint64_t offset; /* of a call: its last byte */
	bool is_return;
	struct weight self;  /* taken here */
	struct weight calls; /* taken in what was called from here */
};

/* One stretch of code. Functions that only share a name are apart, and so are builds. */
struct sampled_function {
	const struct function *function;
	struct image *image; /* may be NULL */
	const char *symbol;  /* as the linker has it */
	bool is_member;      /* it was folded with others, and is known to be the one that ran */
	uint32_t order;      /* of first appearance */
	uint64_t start, size;
	uint64_t recorded_at;      /* by the wall clock, at the latest */
	struct weight self, calls; /* recursion counts once, at the innermost call */
	struct weight unplaced;    /* the part of `calls` that has no site */
	VEC(struct site) sites;
};

struct sampled_functions {
	struct locations *locations;
	VEC(struct sampled_function) functions; /* heaviest first */
};

/* Of the rows that `rows` chooses by its kind and its filter. */
void sampled_functions_collect(struct sampled_functions *all, struct profile *profile,
			       const struct histogram_options *rows);
void sampled_functions_free(struct sampled_functions *all);

enum name_match {
	NAME_DIFFERS,
	NAME_INLINED, /* a sample fell in an inlined copy of a function of that name */
	NAME_MATCHES, /* overloads and the compiler's clones do too */
};

enum name_match sampled_function_match(const struct sampled_functions *all,
				       const struct sampled_function *sampled, const char *name);
