/*
 * Which functions of a language are the same in two recordings. An edit moves their lines, and a
 * deployment their folders, so a function is known by its name and by what lasts of its file's
 * path.
 */
#pragma once

#include "base/map.h"
#include "stack/locations.h"

/* All zeroes is empty. */
struct diff_places {
	VEC(struct placed_function) functions;
	struct map numbers; /* by the address of a function; an index + 1 */
	struct intern paths, names;
	VEC(struct placed_file) files; /* by id in `paths` */
	struct arena arena;
};

/* `name` is what lasts of the function's. `side` is 0 or 1. */
void diff_places_add(struct diff_places *places, const struct function *function, const char *name,
		     unsigned side);

/* Call it once, when all are added. */
void diff_places_match(struct diff_places *places);

/* The same for functions that match, and for no others of that language. */
const char *diff_places_label(const struct diff_places *places, const struct function *function);

void diff_places_free(struct diff_places *places);
