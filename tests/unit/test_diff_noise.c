#include "analysis/diff_noise.h"
#include "base/clock.h"
#include "unit.h"

enum { PART, REST };

static void add(struct diff_profile *profile, uint32_t kind, uint32_t has, unsigned count,
		uint64_t period)
{
	struct event event = {.type = EVENT_SAMPLE, .sample.has = has};
	struct resolved_event resolved = {.event = &event,
					  .kind = kind,
					  .period = period,
					  .samples = !event_is_unsampled(&event)};

	while (count--)
		diff_profile_add(profile, &resolved);
}

/* Of the part, beside 200 samples of a millisecond. Frees the profiles. */
static double p_value(struct diff_profile profiles[2], bool absolute)
{
	struct diff_tally parts[2], totals[2];

	for (int side = 0; side < 2; side++) {
		add(&profiles[side], REST, 0, 200, NS_PER_MS);
		parts[side] = diff_profile_kind(&profiles[side], PART)->total;
		totals[side] = diff_profile_kind(&profiles[side], REST)->total;
		diff_tally_add(&totals[side], &parts[side]);
		diff_profile_free(&profiles[side]);
	}
	return diff_noise_p_value(parts, totals, absolute);
}

static double p_value_of_one(uint32_t has, uint64_t old, uint64_t new, bool absolute)
{
	struct diff_profile profiles[2] = {0};

	add(&profiles[0], PART, has, 1, old);
	add(&profiles[1], PART, has, 1, new);
	return p_value(profiles, absolute);
}

UNIT_TEST(unsampled_time_is_as_noisy_as_samples_of_its_weight)
{
	for (int absolute = 0; absolute < 2; absolute++) {
		struct diff_profile profiles[2] = {0};

		add(&profiles[0], PART, 0, 50, NS_PER_MS);
		add(&profiles[1], PART, 0, 80, NS_PER_MS);
		double expected = p_value(profiles, absolute);

		assert_true(expected > 0.001 && expected < 0.1);
		assert_float_equal(
			p_value_of_one(SAMPLE_UNSAMPLED, 50 * NS_PER_MS, 80 * NS_PER_MS, absolute),
			expected, 1e-6);
	}
}

UNIT_TEST(unsampled_time_is_no_evidence_about_functions)
{
	struct diff_profile profile = {0};

	add(&profile, PART, 0, 2, NS_PER_MS);
	add(&profile, PART, SAMPLE_UNSAMPLED, 1000, NS_PER_MS);
	struct diff_tally total = diff_profile_kind(&profile, PART)->total;

	assert_float_equal(diff_noise_evidence(&total), 2, 1e-6);
	diff_profile_free(&profile);
}

UNIT_TEST(only_unsampled_time_may_have_been_left_out)
{
	const struct diff_tally none = {0}, unsampled = {.weight.period = 500};
	const struct diff_tally few = {{100, 100}, .sampled = 100, .squares = 100};
	const struct diff_tally many = {{40000, 40000}, .sampled = 40000, .squares = 40000};

	assert_float_equal(diff_noise_left_out(&none, &unsampled, &few), 3, 1e-6);
	assert_float_equal(diff_noise_left_out(&none, &unsampled, &many), 400, 1e-6);
	assert_float_equal(diff_noise_left_out(&none, &few, &many), 0, 1e-6);
	assert_float_equal(diff_noise_left_out(&unsampled, &unsampled, &many), 0, 1e-6);
}

UNIT_TEST(a_wait_that_grows_a_hundredfold_is_no_noise)
{
	for (int absolute = 0; absolute < 2; absolute++)
		for (uint64_t wait = 20000; wait < 10 * NS_PER_SEC; wait *= 10) {
			assert_true(p_value_of_one(SAMPLE_WAIT, wait, 100 * wait, absolute) < 1e-6);
			assert_true(p_value_of_one(SAMPLE_WAIT, wait, wait + 60000, absolute) >
				    0.1);
		}
}
