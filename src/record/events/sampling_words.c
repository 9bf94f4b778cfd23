/* The words that name kinds of branch and clocks. */
#include <strings.h>

#include "record/events/sampling.h"

struct named_number {
	const char *name;
	int number;
};

static bool find_number(const struct named_number *table, const char *name, int *number)
{
	for (; table->name; table++) {
		*number = table->number;
		if (strcasecmp(table->name, name) == 0)
			return true;
	}
	return false;
}

bool branch_types_parse(const char *text, uint64_t *types, struct error *err)
{
	static const struct named_number filters[] = {
		{"u", PERF_SAMPLE_BRANCH_USER},
		{"k", PERF_SAMPLE_BRANCH_KERNEL},
		{"hv", PERF_SAMPLE_BRANCH_HV},
		{"any", PERF_SAMPLE_BRANCH_ANY},
		{"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
		{"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
		{"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
		{"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
		{"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
		{"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
		{"cond", PERF_SAMPLE_BRANCH_COND},
		{"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
		{"call", PERF_SAMPLE_BRANCH_CALL},
		{"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
		{"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
		{"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
		{"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
		{0},
	};
	SCOPED_STRING_LIST names = {0};
	int type;

	string_list_split(&names, text, ",");
	vec_each(name, &names) {
		if (!find_number(filters, *name, &type))
			return error_usage(err,
					   "'%s' is no kind of branch; try any, any_call, any_ret, "
					   "ind_call, cond, u or k",
					   *name);
		*types |= (uint64_t)type;
	}
	if (!(*types & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*types |= PERF_SAMPLE_BRANCH_ANY;
	return true;
}

bool clock_parse(const char *text, clockid_t *clock, struct error *err)
{
	static const struct named_number clocks[] = {
		{"monotonic", CLOCK_MONOTONIC},
		{"mono", CLOCK_MONOTONIC},
		{"monotonic_raw", CLOCK_MONOTONIC_RAW},
		{"raw", CLOCK_MONOTONIC_RAW},
		{"realtime", CLOCK_REALTIME},
		{"real", CLOCK_REALTIME},
		{"boottime", CLOCK_BOOTTIME},
		{"boot", CLOCK_BOOTTIME},
		{"tai", CLOCK_TAI},
		{"perf", CLOCK_OF_PERF},
		{0},
	};
	uint64_t number;

	if (find_number(clocks, starts_with(text, "CLOCK_") ? text + strlen("CLOCK_") : text,
			clock))
		return true;
	for (const struct named_number *known = clocks; known->name; known++) {
		*clock = known->number;
		if (parse_u64(text, &number) && number == (uint64_t)known->number)
			return true;
	}
	return error_usage(err,
			   "'%s' is none of monotonic, monotonic_raw, realtime, boottime, tai "
			   "and perf",
			   text);
}
