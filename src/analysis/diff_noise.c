#include "analysis/diff_noise.h"

#include <math.h>

/*
 * The period that one independent sample stands for. Where periods vary, a few heavy samples hold
 * less evidence than their sum suggests (Kish's effective sample size).
 */
static double unit_of(struct diff_tally tally)
{
	return tally.weight.period ? tally.squares / (double)tally.weight.period : 1;
}

static double g_term(double expected, double excess)
{
	double observed = expected + excess;

	return observed > 0 && expected > 0 ? 2 * observed * log(observed / expected) : 0;
}

double diff_noise_p_value(const struct diff_tally parts[2], const struct diff_tally totals[2],
			  bool absolute)
{
	double hits[2], trials[2];

	for (int side = 0; side < 2; side++) {
		double unit = fmax(unit_of(parts[side]), unit_of(totals[side]));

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
