/* How many samples have the frames of each language, and why some lack a part of them. */
#pragma once

#include "base/parse.h"
#include "machine/machine.h"

struct language_count {
	const char *name; /* borrowed from the machine */
	uint64_t samples;
	uint64_t last_sample; /* that counted, so that each counts once */
};

struct language_tally {
	struct language_count all, with_gaps;
	VEC(struct language_count) gaps; /* by reason, in order of appearance */
};

/* All zeroes is empty. */
struct language_census {
	VEC(struct language_tally) languages;
	uint64_t samples;
	struct intern names;
	struct map gap_numbers; /* by the ids of a language's name and a reason; an index + 1 */
	struct intern reasons;
};

void language_census_add(struct language_census *census, const struct machine *machine,
			 struct words frames);
void language_census_free(struct language_census *census);

/* Adds what the recorder said of the run times that gave no frames, unless the list has it. */
void language_troubles_list(const struct recording *recording, string_list *notes);
