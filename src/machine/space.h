/* The code in one address space at one time. Fork shares a space; a change makes a copy. */
#pragma once

#include "base/arena.h"
#include "base/rights.h"
#include "event/jit_function.h"
#include "event/language_frame.h"
#include "machine/range_map.h"
#include "object/image.h"

/* The name of some generated code, and what else its JIT told: see struct jit_function. */
struct code_name {
	const char *name;
	uint64_t start, size;
	uint64_t since;
	struct bytes lines, eh_frame;
	uint64_t eh_frame_offset;
	int32_t pid; /* whose JIT announced it, or 0 */
	bool is_timed;
	bool ambiguous; /* several functions were here, and nothing says when */

	const struct language_function *function; /* if set, all else is only its name */
};

/* Copies all that the function points to. */
struct code_name *code_name_new(struct arena *arena, const struct jit_function *function);
struct jit_function code_name_function(const struct code_name *name);

static inline struct range code_name_range(struct code_name *name)
{
	return (struct range){name->start, name->start + name->size, name->start, name};
}

struct space {
	uint64_t id; /* never 0, and new after every change */
	uint32_t users;
	enum runtime runtime;
	bool has_owner;
	struct user owner; /* of the processes that have it */
	range_map images;  /* each owner is a struct image */
	range_map names;   /* each owner is a struct code_name, and each bias its start */
};

/* These two take the next id from the counter `*last_id`. */
struct space *space_new(uint64_t *last_id);

/* Makes `*space` private to the caller, who is about to change it, and returns it. */
struct space *space_edit(struct space **space, uint64_t *last_id);

/* Maps an image, which is the owner of the range, in a space that is being edited. */
void space_map(struct space *space, struct range range);

/* Gives it a new id if that is news, so that its images are found again. */
void space_set_owner(struct space **space, struct user owner, uint64_t *last_id);

struct space *space_share(struct space *space);
void space_release(struct space *space);
