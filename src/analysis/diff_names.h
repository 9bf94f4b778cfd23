/* The names by which `sonde diff` knows a function again in another run or build. */
#pragma once

#include "analysis/diff_places.h"
#include "base/id_set.h"
#include "base/parse.h"
#include "stack/locations.h"

/* All zeroes is empty. */
struct diff_names {
	struct intern files;
	VEC(struct builds) builds; /* by id in `files` */
	VEC(uint8_t) roles, sides; /* by location */
	struct diff_places places;
	struct id_set functions; /* scratch for the comparison of one event */
};

/* Every stack of both sides must be added, and then `places` matched, before any is named. */
void diff_names_add(struct diff_names *names, struct locations *locations, struct stack stack,
		    unsigned side);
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
