/* The names by which `sonde diff` knows a function again in another run or build. */
#pragma once

#include "base/id_set.h"
#include "base/parse.h"
#include "stack/locations.h"

struct diff_names {
	VEC(bool) has_one_build; /* by dso id: then its offsets mean the same on both sides */
	VEC(uint8_t) roles;      /* by location */
	struct id_set functions; /* scratch for the comparison of one event */
};

void diff_names_init(struct diff_names *names, struct locations *locations);
void diff_names_free(struct diff_names *names);

/*
 * The stack without the built-ins of V8 that JavaScript called: one tier calls what another holds
 * inline, so they are part of their caller. The result points into `kept`.
 */
struct stack diff_lasting_stack(const struct diff_names *names, struct stack stack,
				number_list *kept);

/* Replaces the text of `out`, and returns it. `function` is NULL for a sample without address. */
const char *diff_name(const struct diff_names *names, const struct function *function,
		      struct buf *out);
