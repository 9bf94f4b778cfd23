#include "analysis/decay.h"

enum {
	SCALE = 1024,            /* what a fresh sample weighs */
	LEAST_KEPT = SCALE / 64, /* a row that has faded below this is forgotten */
	SHORT_PERIOD = 100000,   /* in nanoseconds or cycles */
};

static bool is_key(const struct sort_column *column, const char *name)
{
	return column->key->name && streq(column->key->name, name);
}

/* The low half of such a value is an id among the session's names. */
static bool holds_name(const struct sort_column *column)
{
	return is_key(column, "comm") || is_key(column, "pid") || is_key(column, "tid");
}

bool decay_check_keys(const struct sort_keys *keys, struct error *err)
{
	vec_each(column, keys)
		if (column->key->of_sample && !holds_name(column) && !is_key(column, "cpu"))
			return error_usage(
				err,
				"--sort: '%s' is none of comm, pid, tid, cpu, dso, symbol, srcline and srcfile",
				column->key->name ? column->key->name : column->field);
	return true;
}

/* The result holds the rows, and has no keys to free. */
static struct profile take_rows(struct profile *profile)
{
	struct profile rows = *profile;

	*profile = (struct profile){.keys = rows.keys, .scale = rows.scale};
	rows.keys = (struct sort_keys){.sample_count = rows.keys.sample_count};
	return rows;
}

static void add_scaled(struct profile *to, const struct profile *from, double factor)
{
	for (uint32_t i = 0; i < profile_row_count(from); i++) {
		struct profile_row row = profile_row(from, i);
		bool has_samples = row.weight.samples;

		row.weight.samples = (uint64_t)((double)row.weight.samples * factor);
		row.weight.period = (uint64_t)((double)row.weight.period * factor);
		/* Unsampled time has no count to go by. */
		if (row.weight.samples >= LEAST_KEPT ||
		    (!has_samples && row.weight.period / SHORT_PERIOD >= LEAST_KEPT))
			profile_add_row(to, row);
	}
}

void decay_advance(struct decay_profile *decay, double keep)
{
	SCOPED(profile_free) struct profile old = take_rows(&decay->shown);
	SCOPED(profile_free) struct profile fresh = take_rows(&decay->fresh);

	decay->shown.scale = SCALE;
	add_scaled(&decay->shown, &old, keep);
	add_scaled(&decay->shown, &fresh, SCALE);
}

void decay_carry(struct decay_profile *decay, struct compaction *compaction)
{
	SCOPED(profile_free) struct profile old = take_rows(&decay->shown);
	struct sort_keys *keys = &decay->shown.keys;
	uint64_t values[MOST_SORT_KEYS];

	intern_free(&keys->texts);
	for (uint32_t i = 0; i < profile_row_count(&old); i++) {
		struct profile_row row = profile_row(&old, i);

		memcpy(values, row.values, keys->sample_count * sizeof(*values));
		vec_each(column, keys) {
			uint64_t *value = &values[column->slot];

			if (holds_name(column))
				*value = *value >> 32 << 32 |
					 compaction_carry_name(compaction, (uint32_t)*value);
		}
		row.values = values;
		row.stack = compaction_carry_stack(compaction, row.stack);
		profile_add_row(&decay->shown, row);
	}
}

void decay_free(struct decay_profile *decay)
{
	profile_free(&decay->fresh);
	profile_free(&decay->shown);
}
