/* Multiplexed, hybrid and repeated counts from given readings, against figures worked by hand. */
#include <linux/perf_event.h>

#include "output/stat.h"
#include "unit.h"

#define MS NS_PER_MS

static struct counts counts;
static struct stat_table table;
static struct buf out;

static int set_up(void **state)
{
	counts = (struct counts){.elapsed_ns = 1000 * MS};
	table = (struct stat_table){0};
	out = (struct buf){0};
	return 0;
}

static int tear_down(void **state)
{
	counts_free(&counts);
	stat_table_free(&table);
	buf_free(&out);
	return 0;
}

static struct counted_event *event(const char *name, uint64_t config)
{
	vec_push(&counts.events,
		 (struct counted_event){name, .scale = 1, .type = PERF_TYPE_HARDWARE,
					.config = config});
	return vec_last(&counts.events);
}

/* Of the latest event. */
static void reading(int32_t cpu, uint64_t value, uint64_t running_ms)
{
	vec_push(&counts.readings,
		 (struct count_reading){(uint32_t)counts.events.count - 1, cpu, -1, .value = value,
					1000 * MS, running_ms * MS});
}

static void count(const char *name, uint64_t config, uint64_t value, uint64_t running_ms)
{
	event(name, config);
	reading(-1, value, running_ms);
}

static void count_on_kind(const char *name, uint64_t config, uint64_t value, uint64_t running_ms)
{
	count(name, config, value, running_ms);
	counts.core_kinds = 2;
	vec_last(&counts.events)->is_confined = true;
	vec_last(&counts.events)->core_kind =
		starts_with(name, "cpu_core") ? "cpu_core" : "cpu_atom";
}

static const char *written(struct stat_layout layout)
{
	if (!out.size) {
		stat_table_add(&table, &counts);
		stat_table_finish(&table);
	}
	out.size = 0;
	layout.title = "'x'";
	stat_write(&out, &table, &layout, false);
	return buf_string(&out);
}

#define CSV() written((struct stat_layout){.separator = ","})
#define TEXT() written((struct stat_layout){.separator = NULL})
#define JSON() written((struct stat_layout){.json = true})

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no\n%s\nin\n%s", part, text);
}

FIXTURE_TEST(multiplexed_counts_are_scaled_and_marked)
{
	count("cycles", PERF_COUNT_HW_CPU_CYCLES, 1500000000, 500);
	count("instructions", PERF_COUNT_HW_INSTRUCTIONS, 1500000000, 250);
	count("branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 2000000, 1000);
	count("branch-misses", PERF_COUNT_HW_BRANCH_MISSES, 50000, 1000);
	assert_has(
		TEXT(),
		"        3000000000  cycles                           #    3.000 GHz                      (50.00%)\n"
		"        6000000000  instructions                     #    2.00  insn per cycle           (25.00%)\n"
		"           2000000  branches                         #    2.000 M/sec\n"
		"             50000  branch-misses                    #    2.50% of all branches\n");
	assert_has(TEXT(), "# cycles, instructions: shared the hardware counters: an estimate");
	assert_has(CSV(), "3000000000,,cycles,500000000,50.00,3.000,GHz\n");
	assert_has(JSON(), "\"pcnt-running\": 25.00, \"scaled\": true, \"metric-value\": 2.0");
}

FIXTURE_TEST(unscaled_counts_stay_as_read)
{
	table.unscaled = true;
	count("cycles", PERF_COUNT_HW_CPU_CYCLES, 1500000000, 500);
	assert_string_equal(CSV(), "1500000000,,cycles,500000000,50.00,3.000,GHz\n");
	assert_has(TEXT(), "not scaled");
}

FIXTURE_TEST(a_starved_counter_is_no_zero_and_no_divisor)
{
	count("cycles", PERF_COUNT_HW_CPU_CYCLES, 0, 0);
	count("instructions", PERF_COUNT_HW_INSTRUCTIONS, 7, 1000);
	assert_string_equal(CSV(), "<not counted>,,cycles,0,0.00,,it never got a hardware counter\n"
				   "7,,instructions,1000000000,100.00,,\n");
}

FIXTURE_TEST(each_cpu_is_scaled_by_its_own_time)
{
	event("cycles", PERF_COUNT_HW_CPU_CYCLES);
	reading(0, 1000, 100);
	reading(1, 1000, 1000);
	assert_has(CSV(), "11000,,cycles,1100000000,55.00,");
}

FIXTURE_TEST(rows_by_cpu_take_ratios_within_their_cpu)
{
	table.split = STAT_BY_CPU;
	event("instructions", PERF_COUNT_HW_INSTRUCTIONS);
	reading(1, 300, 1000);
	reading(0, 100, 1000);
	event("cycles", PERF_COUNT_HW_CPU_CYCLES);
	reading(0, 200, 1000);
	reading(1, 100, 1000);
	assert_has(CSV(), "CPU0,100,,instructions,1000000000,100.00,0.50,insn per cycle\n"
			  "CPU1,300,,instructions,1000000000,100.00,3.00,insn per cycle\n"
			  "CPU0,200,,cycles,");
	assert_has(JSON(), "{\"cpu\": \"1\", \"counter-value\": \"300.000000\"");
}

FIXTURE_TEST(time_on_another_kind_of_core_is_not_scaled_for)
{
	count_on_kind("cpu_atom/cycles/", PERF_COUNT_HW_CPU_CYCLES, 200000000, 100);
	count_on_kind("cpu_core/cycles/", PERF_COUNT_HW_CPU_CYCLES, 3600000000, 900);
	count_on_kind("cpu_atom/instructions/", PERF_COUNT_HW_INSTRUCTIONS, 50000000, 50);
	count_on_kind("cpu_core/instructions/", PERF_COUNT_HW_INSTRUCTIONS, 3600000000, 450);
	count_on_kind("cpu_atom/branches/", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0, 0);
	count_on_kind("cpu_core/branches/", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 9, 1000);
	assert_string_equal(
		CSV(), "200000000,,cpu_atom/cycles/,100000000,10.00,2.000,GHz\n"
		       "3600000000,,cpu_core/cycles/,900000000,90.00,4.000,GHz\n"
		       "100000000,,cpu_atom/instructions/,50000000,5.00,0.50,insn per cycle\n"
		       "7200000000,,cpu_core/instructions/,450000000,45.00,2.00,insn per cycle\n"
		       "0,,cpu_atom/branches/,0,0.00,,\n"
		       "9,,cpu_core/branches/,1000000000,100.00,9.000,/sec\n");
}

FIXTURE_TEST(an_event_that_is_given_twice_is_still_scaled)
{
	for (int i = 0; i < 2; i++) {
		count_on_kind("cpu_atom/cycles/", PERF_COUNT_HW_CPU_CYCLES, 100, 100);
		count_on_kind("cpu_core/cycles/", PERF_COUNT_HW_CPU_CYCLES, 400, 400);
	}
	assert_has(CSV(), "\n800,,cpu_core/cycles/,400000000,40.00,0.000,GHz\n200,,cpu_atom");
}

FIXTURE_TEST(ratios_need_the_same_modes)
{
	event("cycles:u", PERF_COUNT_HW_CPU_CYCLES)->left_out = 2;
	reading(-1, 100, 1000);
	count("instructions", PERF_COUNT_HW_INSTRUCTIONS, 900, 1000);
	assert_has(CSV(), "900,,instructions,1000000000,100.00,,\n");
}

FIXTURE_TEST(stalls_get_a_second_line)
{
	count("cycles", PERF_COUNT_HW_CPU_CYCLES, 1000, 1000);
	count("stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 400, 1000);
	count("instructions", PERF_COUNT_HW_INSTRUCTIONS, 800, 1000);
	assert_has(CSV(), ",40.00,backend cycles idle\n");
	assert_has(CSV(), ",0.80,insn per cycle\n,,,,,0.50,stalled cycles per insn\n");
}

FIXTURE_TEST(runs_give_a_mean_and_its_standard_error)
{
	count("ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES, 90, 1000);
	stat_table_add(&table, &counts);
	counts.readings.items[0].value = 110;
	counts.elapsed_ns = 3000 * MS;
	assert_has(TEXT(), "for 'x' (2 runs):\n\n               100  ref-cycles");
	assert_has(TEXT(), "( +- 10.00% )");
	assert_has(TEXT(), " 2.00 +- 1.00 seconds time elapsed  ( +- 50.00% )");
}
