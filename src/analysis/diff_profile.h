/* One side of a comparison: the weight of each stack, and how exactly that is known. */
#pragma once

#include "analysis/profile.h"
#include "base/map.h"

/* What is neither sampled nor waited is CPU time that no sample stands for. */
struct diff_tally {
	struct weight weight;
	uint64_t sampled, waited; /* parts of the period; waits are measured from end to end */
	double squares;           /* the sum of the samples' squared periods */
};

void diff_tally_add(struct diff_tally *to, const struct diff_tally *more);

static inline bool diff_tally_is_empty(const struct diff_tally *tally)
{
	return weight_is_zero(tally->weight);
}

struct diff_stack {
	uint32_t stack;
	struct diff_tally tally;
};

struct diff_kind {
	VEC(struct diff_stack) stacks;
	struct diff_tally total;
};

/* All zeroes is empty. */
struct diff_profile {
	VEC(struct diff_kind) kinds;
	struct map numbers; /* from a kind and a stack to an index + 1 */
};

/* Takes any event, and counts the samples. */
void diff_profile_add(struct diff_profile *profile, const struct resolved_event *resolved);

const struct diff_kind *diff_profile_kind(const struct diff_profile *profile, uint32_t kind);

static inline bool diff_profile_has_kind(const struct diff_profile *profile, uint32_t kind)
{
	return !diff_tally_is_empty(&diff_profile_kind(profile, kind)->total);
}

void diff_profile_free(struct diff_profile *profile);
