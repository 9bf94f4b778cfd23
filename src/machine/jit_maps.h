/*
 * Names of generated code that come without times: perf maps, and jitdumps on another clock than
 * the recording's. An address that has had two names has both. All zeroes is empty.
 */
#pragma once

#include "base/intern.h"
#include "event/event.h"
#include "machine/space.h"

/* Add all its functions, and then ask. */
struct jit_map {
	struct jit_maps *all;
	VEC(struct listed_function) functions;
	struct intern *names;      /* NULL while there are none */
	range_map lowest, highest; /* at each address, by the ids of the names */
};

/* One process's. The second is for what the first does not name, and is read only then. */
struct process_maps {
	struct jit_map first, second;
	bool has_read_first, has_read_second;
	struct process_facts facts;
};

struct jit_maps {
	struct map by_pid;
	struct intern pairs;
	VEC(const struct code_name *) of_pairs;
	struct arena arena;
};

struct process_maps *jit_maps_of(struct jit_maps *maps, int32_t pid);
void jit_maps_free(struct jit_maps *maps);

/* A jit_function_fn for a struct jit_map. */
void jit_map_add(void *context, const struct jit_function *function);

/* NULL if it has none. */
const struct code_name *jit_map_find(struct jit_map *map, uint64_t address);

/* The name of code that may be either. Each may be NULL. */
const struct code_name *jit_maps_either(struct jit_maps *maps, const struct code_name *one,
					const struct code_name *other);
