#include "analysis/stat_metrics.h"

#include <linux/perf_event.h>

#define HARDWARE(name) PERF_COUNT_HW_##name
#define CACHE(name) PERF_COUNT_HW_CACHE_##name
#define MISSES (PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

static const struct share {
	uint32_t type;
	uint64_t part, whole;
	const char *unit;
} shares[] = {
	{PERF_TYPE_HARDWARE, HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS),
	 "of all branches"},
	{PERF_TYPE_HARDWARE, HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES),
	 "of all cache refs"},
	{PERF_TYPE_HARDWARE, HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES),
	 "frontend cycles idle"},
	{PERF_TYPE_HARDWARE, HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES),
	 "backend cycles idle"},
	{PERF_TYPE_HW_CACHE, CACHE(L1D) | MISSES, CACHE(L1D), "of all L1-dcache accesses"},
	{PERF_TYPE_HW_CACHE, CACHE(L1I) | MISSES, CACHE(L1I), "of all L1-icache accesses"},
	{PERF_TYPE_HW_CACHE, CACHE(LL) | MISSES, CACHE(LL), "of all LL-cache accesses"},
	{PERF_TYPE_HW_CACHE, CACHE(DTLB) | MISSES, CACHE(DTLB), "of all dTLB cache accesses"},
	{PERF_TYPE_HW_CACHE, CACHE(ITLB) | MISSES, CACHE(ITLB), "of all iTLB cache accesses"},
};

struct neighbours {
	const struct stat_row *items;
	size_t count;
};

static bool is_event(const struct stat_row *row, uint32_t type, uint64_t config)
{
	return row->event.type == type && row->event.config == config;
}

static bool same_core_kind(const struct counted_event *a, const struct counted_event *b)
{
	return a->core_kind && b->core_kind ? streq(a->core_kind, b->core_kind)
					    : a->core_kind == b->core_kind;
}

/* The count of another event of `row`'s type, in the same modes on the same cores; or 0. */
static double partner(struct neighbours all, const struct stat_row *row, uint64_t config)
{
	vec_each(other, &all)
		if (is_event(other, row->event.type, config) &&
		    other->event.state == COUNT_MEASURED &&
		    other->event.left_out == row->event.left_out &&
		    same_core_kind(&other->event, &row->event))
			return other->count.value;
	return 0;
}

/* No metric if there is nothing to divide by. */
static struct stat_metric ratio(double above, double below, const char *unit, int digits)
{
	return below > 0 ? (struct stat_metric){above / below, unit, digits, false}
			 : (struct stat_metric){0};
}

static struct stat_metric rate(const struct stat_row *row)
{
	static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
	struct stat_metric metric =
		ratio(row->count.value * 1e9, row->covered_ns.value, units[0], 3);

	for (size_t i = 1; i < COUNT_OF(units) && metric.value >= 1000; i++) {
		metric.value /= 1000;
		metric.unit = units[i];
	}
	return metric;
}

static struct stat_metric first_metric(struct neighbours all, const struct stat_row *row,
				       double elapsed_ns)
{
	double count = row->count.value;

	if (is_event(row, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
	    is_event(row, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK))
		return ratio(count / row->event.scale, elapsed_ns, "CPUs utilized", 3);
	if (is_event(row, PERF_TYPE_HARDWARE, HARDWARE(CPU_CYCLES)))
		return ratio(count, row->covered_ns.value, "GHz", 3);
	if (is_event(row, PERF_TYPE_HARDWARE, HARDWARE(INSTRUCTIONS)))
		return ratio(count, partner(all, row, HARDWARE(CPU_CYCLES)), "insn per cycle", 2);
	for (const struct share *share = shares; share < shares + COUNT_OF(shares); share++) {
		if (is_event(row, share->type, share->part)) {
			struct stat_metric metric =
				ratio(100 * count, partner(all, row, share->whole), share->unit, 2);

			metric.is_percent = true;
			return metric;
		}
	}
	return row->event.unit ? (struct stat_metric){0} : rate(row);
}

static struct stat_metric stalls_per_instruction(struct neighbours all, const struct stat_row *row)
{
	double front = partner(all, row, HARDWARE(STALLED_CYCLES_FRONTEND));
	double back = partner(all, row, HARDWARE(STALLED_CYCLES_BACKEND));

	if (front + back == 0)
		return (struct stat_metric){0};
	return ratio(MAX(front, back), row->count.value, "stalled cycles per insn", 2);
}

void stat_metrics_derive(struct stat_row *rows, size_t count, double elapsed_ns)
{
	struct neighbours all = {rows, count};

	for (struct stat_row *row = rows; row < rows + count; row++) {
		if (row->event.state != COUNT_MEASURED)
			continue;
		row->metrics[0] = first_metric(all, row, elapsed_ns);
		if (is_event(row, PERF_TYPE_HARDWARE, HARDWARE(INSTRUCTIONS)))
			row->metrics[1] = stalls_per_instruction(all, row);
	}
}
