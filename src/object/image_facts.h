/* What a recorder learnt from an image's code and wrote down, for a reader without the file. */
#pragma once

#include "object/image.h"

/* The first byte of a fact. docs/file-format.md has the rest. */
enum fact_kind {
	FACT_FOLDED_NAME = 1, /* at a function's start */
	FACT_TAIL_CALLS = 2,  /* at a return address */
	FACT_ADA_UNIT = 3,    /* at offset 0 */
};

struct image_fact {
	struct bytes data;
	const struct image_fact *earlier; /* at the same offset */
};

void image_store_add_fact(struct image_store *store, const char *path,
			  const struct build_id *build_id, uint64_t offset, struct bytes data);

/* The latest fact at `offset`, or NULL. It lasts as long as the store. */
const struct image_fact *image_find_facts(struct image *image, uint64_t offset);

/* Whether the recorder wrote the facts of the frames that it saw, so that none means none. */
static inline bool image_has_all_facts(struct image *image)
{
	return image_recorded_code_hash(image); /* recorders began to write both together */
}

/* A quick test for "no", so far. */
bool image_may_have_facts(const struct image *image, uint64_t offset);
