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

void build_id_index_free(struct build_id_index *index);

/* False if the mapping is of no use for naming code. The key borrows from the event. */
bool mapping_image_key(const struct event *event, struct build_id_index *index,
		       struct image_key *key);

/* The kernel of a recording that does not say where it was. */
struct image_key mapping_default_kernel(struct build_id_index *index);
