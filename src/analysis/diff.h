/* How each function changed between two profiles, and whether chance alone explains that. */
#pragma once

#include "analysis/flame.h"

/* The chance that any change of one comparison is called real, when none is. */
#define DIFF_FALSE_ALARM_RATE 0.01

/* Arrays of two are indexed by enum flame_side. */
struct diff_input {
	const struct profile *profiles[2]; /* of one session */
	uint32_t kinds[2];
	bool absolute; /* compare event counts, not shares of the totals */
};

struct diff_tally {
	struct weight weight;
	double squares; /* the sum of the squared periods */
};

struct diff_measure {
	struct diff_tally tallies[2];
	double percent[2]; /* of each side's total; if absolute, both of the old one */
	double p_value;    /* for this measure alone */
	bool is_real;      /* beyond noise, given how many are tested */
};

static inline double diff_change(const struct diff_measure *measure)
{
	return measure->percent[FLAME_NEW] - measure->percent[FLAME_OLD];
}

struct diff_row {
	const char *name;
	const char *dso; /* NULL if the name is in several on one side */
	struct diff_measure self, children;
};

struct diff {
	struct diff_input input;
	VEC(struct diff_row) rows; /* real changes first, then by size */
	struct diff_tally totals[2];
	bool has_chains; /* on both sides; otherwise `children` is not tested */
	size_t test_count;
	struct intern names;
};

void diff_build(struct diff *diff, const struct diff_input *input);
void diff_free(struct diff *diff);

/* The stacks of both sides under the names of the rows, weighed by period. */
void diff_add_to_flame(const struct diff *diff, struct flame *flame);

/* The same test for any two sums of periods, as one of `test_count` tests. */
bool diff_is_real(const struct diff *diff, const uint64_t periods[2], size_t test_count);
