#include "analysis/profile.h"

#include "base/map.h"

/* The row that a stack last counted in. With one key that saves a look-up and its cache misses. */
struct recent_row {
	uint64_t value;
	uint32_t kind, row_plus_one;
};

static uint32_t add_row(struct profile *profile, uint32_t kind, const uint64_t *key)
{
	uint32_t count = profile_row_count(profile);
	uint32_t row =
		intern_add(&profile->rows, key, (1 + profile->keys.sample_count) * sizeof(*key));

	if (row == count) {
		number_list *rows = vec_slot(&profile->rows_by_kind, kind);

		vec_push(rows, row);
	}
	return row;
}

static uint32_t find_row(struct profile *profile, uint32_t kind, uint32_t stack,
			 const uint64_t *key)
{
	size_t count = profile->keys.sample_count;

	if (count > 1)
		return add_row(profile, kind, key);
	struct recent_row *recent = vec_slot(&profile->recent, stack);
	uint64_t value = count ? key[1] : 0;

	if (!recent->row_plus_one || recent->value != value || recent->kind != kind)
		*recent = (struct recent_row){value, kind, add_row(profile, kind, key) + 1};
	return recent->row_plus_one - 1;
}

/* A row's key is its kind and stack in one word, and then its values. */
static void add_subject(struct profile *profile, struct sort_subject subject, uint32_t stack,
			struct weight weight)
{
	struct sort_keys *keys = &profile->keys;
	uint64_t key[1 + MOST_SORT_KEYS];

	key[0] = map_key_pair(subject.resolved->kind, stack);
	vec_each(column, keys)
		if (column->key->of_sample)
			key[1 + column->slot] = column->key->of_sample(keys, column, subject);
	uint32_t row = find_row(profile, subject.resolved->kind, stack, key);

	weight_add(vec_slot(&profile->weights, row), weight);
}

static void add_branches(struct profile *profile, const struct resolved_event *resolved)
{
	const struct sample *sample = &resolved->event->sample;

	for (uint32_t i = 0; sample->has & SAMPLE_BRANCHES && i < sample->branch_count; i++) {
		const struct branch *branch = &sample->branches[i];

		/* Hardware fills the entries that it has not used yet with zeroes. */
		if (!branch->from && !branch->to)
			continue;
		uint32_t target = session_location(resolved, branch->to);
		uint32_t stack =
			locations_add_stack(session_locations(profile->keys.session),
					    (struct stack){.locations = &target, .count = 1});

		add_subject(profile, (struct sort_subject){resolved, branch}, stack,
			    (struct weight){1, 1});
	}
}

void profile_add(struct profile *profile, const struct resolved_event *resolved)
{
	if (resolved->kind == NO_ID)
		return;
	if (profile->keys.needs_branches)
		add_branches(profile, resolved);
	else
		add_subject(profile, (struct sort_subject){resolved, NULL}, resolved->stack,
			    weight_of_sample(resolved));
}

void profile_add_batch(struct profile *profile, struct resolved_events events)
{
	enum { DISTANCE = 8 };
	const struct sort_keys *keys = &profile->keys;

	if (!keys->needs_branches && keys->sample_count == sort_keys_has(keys, "comm"))
		session_add_up(keys->session);
	for (size_t i = 0; i < events.count; i++) {
		uint32_t far = events.items[MIN(i + 2 * DISTANCE, events.count - 1)].stack;
		uint32_t near = events.items[MIN(i + DISTANCE, events.count - 1)].stack;

		if (MAX(far, near) < profile->recent.count) {
			__builtin_prefetch(&profile->recent.items[far]);
			__builtin_prefetch(
				&profile->weights.items[profile->recent.items[near].row_plus_one]);
		}
		profile_add(profile, &events.items[i]);
	}
}

struct profile_row profile_row(const struct profile *profile, uint32_t index)
{
	const uint64_t *key = (const uint64_t *)intern_key(&profile->rows, index).data;

	return (struct profile_row){(uint32_t)(key[0] >> 32), (uint32_t)key[0], key + 1,
				    profile->weights.items[index]};
}

uint32_t profile_kind_row_count(const struct profile *profile, uint32_t kind)
{
	if (kind == ALL_KINDS)
		return profile_row_count(profile);
	return kind < profile->rows_by_kind.count
		       ? (uint32_t)profile->rows_by_kind.items[kind].count
		       : 0;
}

struct profile_row profile_kind_row(const struct profile *profile, uint32_t kind, uint32_t index)
{
	return profile_row(profile, kind == ALL_KINDS
					    ? index
					    : profile->rows_by_kind.items[kind].items[index]);
}

void profile_add_row(struct profile *profile, struct profile_row row)
{
	size_t count = profile->keys.sample_count;
	uint64_t key[1 + MOST_SORT_KEYS] = {map_key_pair(row.kind, row.stack)};

	memcpy(key + 1, row.values, count * sizeof(*key));
	uint32_t index = add_row(profile, row.kind, key);

	weight_add(vec_slot(&profile->weights, index), row.weight);
}

bool profile_has_chains(const struct profile *profile, uint32_t kind)
{
	const struct session *session = profile->keys.session;

	for (uint32_t i = 0; i < profile_kind_row_count(profile, kind); i++) {
		struct profile_row row = profile_kind_row(profile, kind, i);

		if (session_stack(session, row.stack).count > 1 ||
		    session_kind(session, row.kind)->desc->sample_fields & SAMPLE_CALLCHAIN)
			return !profile->keys.needs_branches;
	}
	return false;
}

void profile_free(struct profile *profile)
{
	sort_keys_free(&profile->keys);
	intern_free(&profile->rows);
	vec_free(&profile->weights);
	vec_each(rows, &profile->rows_by_kind)
		vec_free(rows);
	vec_free(&profile->rows_by_kind);
	vec_free(&profile->recent);
	id_set_free(&profile->locations);
}
