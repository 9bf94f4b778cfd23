#include "analysis/diff_noise.h"

#include <math.h>

#include "sequence/cpu_balance.h"

/* A wait is measured, not sampled, but it ends no more exactly than a timer's usual slack. */
#define WAIT_UNIT_NS 50e3

/* The normal distribution's two-sided bound for DIFF_FALSE_ALARM_RATE. */
#define CRITICAL_Z 2.576

/*
 * The period that one independent sample stands for, or 0 without samples. Where periods vary, a
 * few heavy samples hold less evidence than their sum suggests (Kish's effective sample size).
 */
static double sample_unit(const struct diff_tally *tally)
{
	return tally->sampled ? tally->squares / (double)tally->sampled : 0;
}

static double ratio(double part, double whole)
{
	return whole > 0 ? fmin(part / whole, 1) : 0;
}

/*
 * How much of the noise in a comparison is that of waits, if nothing has changed. A share has that
 * of its part and of the rest, and mostly of the smaller one.
 */
static double weight_of_waits(const struct diff_tally parts[2], const struct diff_tally totals[2],
			      bool absolute)
{
	double part = 0, part_waited = 0, total = 0, total_waited = 0;

	for (int side = 0; side < 2; side++) {
		part += (double)parts[side].weight.period;
		part_waited += (double)parts[side].waited;
		total += (double)totals[side].weight.period;
		total_waited += (double)totals[side].waited;
	}
	double share = absolute ? 0 : ratio(part, total);

	return (1 - share) * ratio(part_waited, part) +
	       share * ratio(total_waited - part_waited, total - part);
}

/* Unsampled time is as noisy as samples of its weight would be. */
static double unit_of(const struct diff_tally *part, const struct diff_tally totals[2], int side,
		      double waits)
{
	double unit = fmax(sample_unit(part), sample_unit(&totals[side]));

	if (!unit)
		unit = sample_unit(&totals[!side]);
	if (!unit)
		unit = fmax(1, (double)(totals[side].weight.period - totals[side].waited));
	return (1 - waits) * unit + waits * WAIT_UNIT_NS;
}

static double g_term(double expected, double excess)
{
	double observed = expected + excess;

	return observed > 0 && expected > 0 ? 2 * observed * log(observed / expected) : 0;
}

double diff_noise_p_value(const struct diff_tally parts[2], const struct diff_tally totals[2],
			  bool absolute)
{
	double hits[2], trials[2], waits = weight_of_waits(parts, totals, absolute);

	for (int side = 0; side < 2; side++) {
		double unit = unit_of(&parts[side], totals, side, waits);

		hits[side] = (double)parts[side].weight.period / unit;
		trials[side] = (absolute ? 1 : (double)totals[side].weight.period) / unit;
	}
	double rate = (hits[0] + hits[1]) / (trials[0] + trials[1]);
	double excess = hits[0] - rate * trials[0];

	if (!(fabs(excess) > 0.5))
		return 1;
	excess -= copysign(0.5, excess);
	double g = g_term(rate * trials[0], excess) + g_term(rate * trials[1], -excess);

	if (!absolute)
		g += g_term((1 - rate) * trials[0], -excess) +
		     g_term((1 - rate) * trials[1], excess);
	return erfc(sqrt(fmax(g, 0) / 2));
}

double diff_noise_left_out(const struct diff_tally *part, const struct diff_tally *other,
			   const struct diff_tally *total)
{
	if (other->weight.samples || !diff_tally_is_empty(part) || diff_tally_is_empty(other))
		return 0;
	return cpu_balance_tolerance((double)total->sampled, total->squares);
}

double diff_noise_evidence(const struct diff_tally *total)
{
	double seen = (double)total->sampled + (double)total->waited;

	return seen > 0 ? seen * seen / (total->squares + (double)total->waited * WAIT_UNIT_NS) : 0;
}

double diff_noise_resolution(double evidence, double other_evidence)
{
	if (evidence <= 0 || other_evidence <= 0)
		return (double)INFINITY;
	return CRITICAL_Z * 50 * sqrt(1 / evidence + 1 / other_evidence);
}

static int least_likely_first(const void *left, const void *right)
{
	const struct diff_measure *const *a = left, *const *b = right;

	return COMPARE((*a)->p_value, (*b)->p_value);
}

void diff_noise_judge(struct diff_measure **measures, size_t count)
{
	if (count)
		qsort(measures, count, sizeof(*measures), least_likely_first);
	for (size_t i = 0;
	     i < count && measures[i]->p_value * (double)(count - i) <= DIFF_FALSE_ALARM_RATE; i++)
		measures[i]->is_real = true;
}
