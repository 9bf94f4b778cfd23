/* How each function changed between two profiles, and whether chance alone explains that. */
#pragma once

#include "analysis/diff_names.h"
#include "analysis/diff_profile.h"
#include "analysis/flame.h"

/* The chance that any change of one comparison is called real, when none is. */
#define DIFF_FALSE_ALARM_RATE 0.01

/* Zero it, and set the first three. Arrays of two are indexed by enum flame_side. */
struct comparison {
	const struct session *session; /* of the old file, and then the new one */
	const char *paths[2];          /* as the user gave them */
	bool absolute;                 /* compare event counts, not shares of the totals */

	struct diff_profile profiles[2];
	struct diff_names naming;
	VEC(struct diff) diffs;
	string_list warnings;
};

struct diff_measure {
	struct diff_tally tallies[2];
	double percent[2]; /* of each side's total; if absolute, both of the old one */
	double doubt;      /* the points of the change that may be of the profiles' making */
	double p_value;    /* for this measure alone */
	bool is_real;      /* beyond noise, given how many are tested */
};

static inline double diff_change(const struct diff_measure *measure)
{
	return measure->percent[FLAME_NEW] - measure->percent[FLAME_OLD];
}

static inline bool diff_measure_is_empty(const struct diff_measure *measure)
{
	return diff_tally_is_empty(&measure->tallies[0]) &&
	       diff_tally_is_empty(&measure->tallies[1]);
}

struct diff_row {
	const char *name;
	const char *dso; /* NULL if the name is in several on one side */
	struct diff_measure self, children;
};

/* One event of each side. */
struct diff {
	struct comparison *of;
	uint32_t kinds[2];
	VEC(struct diff_row) rows; /* real changes first, then by size */
	struct diff_tally totals[2];
	bool has_chains; /* on both sides; otherwise `children` is not tested */
	size_t test_count;
	struct intern names;
};

static inline const struct diff_kind *diff_side(const struct diff *diff, enum flame_side side)
{
	return diff_profile_kind(&diff->of->profiles[side], diff->kinds[side]);
}

static inline const char *diff_event(const struct diff *diff, enum flame_side side)
{
	return session_kind(diff->of->session, diff->kinds[side])->name;
}

static inline const char *diff_path(const struct diff *diff, enum flame_side side)
{
	return session_stream(diff->of->session, side == FLAME_NEW)->recording->path;
}

/* Makes `diffs`: one for each event that both have, or one if each has only one event. */
bool comparison_finish(struct comparison *self, struct error *err);
void comparison_free(struct comparison *self);

/* The stacks of both sides under the names of the rows, weighed by period. */
struct diff_flame {
	struct flame flame;
	const struct diff *diff;
	VEC(struct diff_measure) measures; /* by node */
	struct map nodes;                  /* by the hash of their two weights */
};

void diff_flame_build(struct diff_flame *graph, const struct diff *diff);
void diff_flame_free(struct diff_flame *graph);

/* Whether a change is beyond noise. The weights are a node's, or a sum over several nodes. */
bool diff_flame_is_real(const struct diff_flame *graph, const uint64_t weight[2]);

/*
 * Whether the samples suffice to judge, and no function grew by more than `threshold` points.
 * Appends what the user should be told.
 */
bool diff_gate(struct comparison *comparison, double threshold, string_list *verdicts);
