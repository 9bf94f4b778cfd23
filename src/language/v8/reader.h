/* What is known of one process. Its isolates, one for each worker, share its addresses. */
#pragma once

#include "language/provider.h"
#include "language/v8/frames.h"

/* What a frame was of, whose address lies in a builtin. */
enum v8_site {
	V8_SITE_UNKNOWN,
	V8_SITE_INTERPRETER,
	V8_SITE_NATIVE, /* a function that is a builtin, as forEach is */
};

struct v8_reader {
	struct v8_cache cache;
	struct v8_frames frames;
	struct map sites; /* enum v8_site, by return address */
};

static inline enum v8_site v8_site_at(const struct v8_reader *reader, uint64_t ip)
{
	const union map_value *site = map_find(&reader->sites, ip);

	return site ? (enum v8_site)site->number : V8_SITE_UNKNOWN;
}

/* In stepping.c. `frame` is what was noted of `from`. */
enum foreign_step v8_step(struct v8_reader *reader, const struct v8_frame *frame,
			  struct foreign_frame *from);

/* In naming.c: adds the functions of the frames that were noted. */
void v8_name_frames(struct v8_reader *self, struct language_sample *sample);
