#include "analysis/diff_profile.h"

void diff_tally_add(struct diff_tally *to, const struct diff_tally *more)
{
	weight_add(&to->weight, more->weight);
	to->sampled += more->sampled;
	to->waited += more->waited;
	to->squares += more->squares;
}

void diff_profile_add(struct diff_profile *profile, const struct resolved_event *resolved)
{
	if (resolved->event->type != EVENT_SAMPLE)
		return;
	union map_value *slot =
		map_slot(&profile->numbers, map_key_pair(resolved->kind, resolved->stack));
	struct diff_kind *kind = vec_slot(&profile->kinds, resolved->kind);
	struct diff_tally tally = {.weight = weight_of_sample(resolved)};

	if (tally.weight.samples)
		*(resolved->event->sample.has & SAMPLE_WAIT ? &tally.waited : &tally.sampled) =
			resolved->period;
	tally.squares = (double)tally.sampled * (double)tally.sampled;
	if (!slot->number) {
		vec_push(&kind->stacks, (struct diff_stack){.stack = resolved->stack});
		slot->number = kind->stacks.count;
	}
	diff_tally_add(&kind->stacks.items[slot->number - 1].tally, &tally);
	diff_tally_add(&kind->total, &tally);
}

const struct diff_kind *diff_profile_kind(const struct diff_profile *profile, uint32_t kind)
{
	static const struct diff_kind empty;

	return kind < profile->kinds.count ? &profile->kinds.items[kind] : &empty;
}

void diff_profile_free(struct diff_profile *profile)
{
	vec_each(kind, &profile->kinds)
		vec_free(&kind->stacks);
	vec_free(&profile->kinds);
	map_free(&profile->numbers);
}
