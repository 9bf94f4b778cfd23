/* What kind of image an mmap event names. */
#pragma once

#include "base/intern.h"
#include "event/event.h"
#include "event/recording.h"
#include "object/image.h"

/* The recording's table of build ids, indexed by path as it grows. All zeroes but `recording`. */
struct build_id_index {
	const struct recording *recording;
	size_t indexed;
	struct intern paths;
	VEC(struct build_id) ids;
};

/* False if the mapping is of no use for naming code. The key borrows from the event. */
bool mapping_image_key(const struct event *event, struct build_id_index *index,
		       struct image_key *key);

extern const struct image_key mapping_anonymous_key;

/* Whether it is plain memory, whatever its name. */
bool mapping_is_anonymous(const struct mmap_event *mmap);

/* As that, or a file that may only ever have been memory, as on hugetlbfs. */
bool mapping_is_memory(const struct mmap_event *mmap);

/* Also true of a file that is no ELF file, or of which that cannot be told. */
bool mapping_may_be_generated(struct image *image);

/* The kernel of a recording that does not say where it was. */
struct image_key mapping_default_kernel(struct build_id_index *index);
