/* The verdict of `sonde diff --fail-above`. */
#include <inttypes.h>
#include <math.h>

#include "analysis/diff_noise.h"

enum {
	MOST_FAILURES_NAMED = 5,

	/*
	 * In points. To demand that a growth of just the threshold can be seen would fail most runs
	 * of a second, and all with a threshold of 0. A gross one must not be able to hide.
	 */
	GROSS_EXCESS = 15,
	COARSEST_RESOLUTION = 30,
};

struct gate {
	double threshold;
	string_list *verdicts;
	size_t failures;
};

static bool fails(const struct gate *gate, const struct diff_measure *measure)
{
	return measure->is_real && diff_change(measure) - measure->doubt > gate->threshold;
}

static void judge_row(struct gate *gate, const struct diff_row *row)
{
	bool is_self = fails(gate, &row->self);
	const struct diff_measure *measure = is_self ? &row->self : &row->children;
	bool count_grew = measure->tallies[FLAME_NEW].weight.period >
			  measure->tallies[FLAME_OLD].weight.period;

	if (fails(gate, measure) && gate->failures++ < MOST_FAILURES_NAMED)
		string_list_printf(
			gate->verdicts, "%s grew from %.2f%% to %.2f%% (%s): more than %g points%s",
			row->name, measure->percent[FLAME_OLD], measure->percent[FLAME_NEW],
			is_self ? "self" : "children", gate->threshold,
			count_grew ? "" : "; only its share did, so see --absolute");
}

static bool suffices(const struct gate *gate, double evidence, double other_evidence)
{
	return diff_noise_resolution(evidence, other_evidence) <=
	       fmin(gate->threshold + GROSS_EXCESS, COARSEST_RESOLUTION);
}

/* An event that is rare in both files says nothing about either, and others may be judged. */
static bool has_enough(struct gate *gate, const struct diff *diff, bool may_be_rare)
{
	struct diff_tally totals[2];
	double evidence[2];

	for (enum flame_side side = 0; side < 2; side++) {
		totals[side] = diff_side(diff, side)->total;
		evidence[side] = diff_noise_evidence(&totals[side]);
	}
	enum flame_side poorer = evidence[FLAME_OLD] < evidence[FLAME_NEW] ? FLAME_OLD : FLAME_NEW;
	const char *event = diff_event(diff, poorer);
	double resolution = diff_noise_resolution(evidence[0], evidence[1]);
	uint64_t samples = totals[poorer].weight.samples;

	if (suffices(gate, evidence[0], evidence[1])) {
		if (resolution > gate->threshold && !gate->failures)
			string_list_printf(
				gate->verdicts,
				"note: with this number of samples of '%s', a large function may grow by %.1f points or more unseen",
				event, resolution);
		return true;
	}
	bool is_rare = may_be_rare && !suffices(gate, evidence[!poorer], evidence[!poorer]);

	string_list_printf(gate->verdicts,
			   "%s%s has too few samples of '%s' to judge (%" PRIu64
			   "%s); record for longer, or at a higher rate",
			   is_rare ? "warning: " : "", diff_path(diff, poorer), event, samples,
			   evidence[poorer] * 2 < (double)samples ? ", of very unequal weight"
								  : "");
	return is_rare;
}

/* Judges the events that both files have, and just one has samples of: no table shows those. */
static bool silent_events_pass(struct gate *gate, struct comparison *of, bool may_be_rare)
{
	SCOPED_FREE bool(*is_recorded)[2] =
		xcalloc(session_kinds(of->session)->count, sizeof(*is_recorded));
	bool ok = true;

	for (enum flame_side side = 0; side < 2; side++)
		vec_each(kind, &session_stream(of->session, side == FLAME_NEW)->kinds)
			is_recorded[*kind][side] = true;
	for (uint32_t kind = 0; kind < session_kinds(of->session)->count; kind++)
		if (is_recorded[kind][0] && is_recorded[kind][1] &&
		    diff_profile_has_kind(&of->profiles[0], kind) !=
			    diff_profile_has_kind(&of->profiles[1], kind))
			ok &= has_enough(gate, &(struct diff){.of = of, .kinds = {kind, kind}},
					 may_be_rare);
	return ok;
}

bool diff_gate(struct comparison *comparison, double threshold, string_list *verdicts)
{
	struct gate gate = {.threshold = threshold, .verdicts = verdicts};
	bool judges_any = false, ok = true;

	vec_each(diff, &comparison->diffs) {
		judges_any |= suffices(&gate, diff_noise_evidence(&diff->totals[0]),
				       diff_noise_evidence(&diff->totals[1]));
		vec_each(row, &diff->rows)
			judge_row(&gate, row);
	}
	if (gate.failures > MOST_FAILURES_NAMED)
		string_list_printf(verdicts, "and so did %zu more",
				   gate.failures - MOST_FAILURES_NAMED);
	vec_each(diff, &comparison->diffs)
		ok &= has_enough(&gate, diff, judges_any);
	return silent_events_pass(&gate, comparison, judges_any) && ok && !gate.failures;
}
