/* perf's event syntax, on the sysfs tree of a hybrid CPU that the test lays out. */
#include <ftw.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "record/events/event_list.h"
#include "unit.h"

static const char *const tree[][2] = {
	{"cpu_atom/type", "10"},
	{"cpu_atom/cpus", "4-7"},
	{"cpu_atom/format/event", "config:0-7"},
	{"cpu_core/type", "4"},
	{"cpu_core/cpus", "0-3"},
	{"cpu_core/format/event", "config:0-7,32-35"},
	{"cpu_core/format/umask", "config:8-15"},
	{"cpu_core/format/edge", "config:18"},
	{"cpu_core/format/ldlat", "config1:0-15"},
	{"cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
	{"uncore_imc_0/type", "20"},
	{"uncore_imc_0/cpumask", "0"},
	{"uncore_imc_0/format/event", "config:0-7"},
	{"uncore_imc_0/events/reads", "event=4"},
	{"uncore_imc_0/events/reads.scale", "0.5"},
	{"uncore_imc_0/events/reads.unit", "MiB"},
	{"uncore_imc_1/type", "21"},
	{"uncore_imc_1/cpumask", "0"},
	{"uncore_imc_1/format/event", "config:0-7"},
};

static char root[32];
static struct event_list list;
static struct error err;

static int set_up(void **state)
{
	snprintf(root, sizeof(root), "/tmp/sonde-sysfs-XXXXXX");
	assert_non_null(mkdtemp(root));
	for (size_t i = 0; i < COUNT_OF(tree); i++) {
		SCOPED_FREE char *path =
			xasprintf("%s/bus/event_source/devices/%s", root, tree[i][0]);
		FILE *file;

		for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
			*slash = '\0';
			mkdir(path, 0700);
		}
		file = fopen(path, "w");
		fprintf(file, "%s\n", tree[i][1]);
		fclose(file);
	}
	event_list_init(&list, root);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int tear_down(void **state)
{
	event_list_free(&list);
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const struct event_spec *parse(const char *text, size_t count)
{
	list.specs.count = 0;
	if (!event_list_parse(&list, text, &err))
		fail_msg("%s", err.message);
	assert_int_equal(list.specs.count, count);
	return list.specs.items;
}

static void refused(const char *text, const char *message)
{
	list.specs.count = 0;
	assert_false(event_list_parse(&list, text, &err));
	assert_int_equal(list.specs.count, 0);
	if (!strstr(err.message, message))
		fail_msg("%s: %s", text, err.message);
}

FIXTURE_TEST(terms_fill_their_bits)
{
	const struct event_spec *spec =
		parse("cpu_core/event=0x1c2,umask=3,edge,period=9,name=mine/upp", 1);

	assert_int_equal(spec->attr.config, 0x1000403c2);
	assert_int_equal(spec->attr.sample_period, 9);
	assert_int_equal(spec->attr.precise_ip, 2);
	assert_true(spec->attr.exclude_kernel && !spec->attr.exclude_user);
	assert_string_equal(spec->name, "mine");
}

FIXTURE_TEST(aliases_are_found_and_overridden)
{
	const struct event_spec *specs = parse("mem-loads:P,cpu_core/mem-loads,ldlat=30/,reads", 3);

	assert_int_equal(specs[0].attr.config, 0x1cd);
	assert_int_equal(specs[0].attr.config1, 3);
	assert_true(specs[0].most_precise);
	assert_int_equal(specs[1].attr.config1, 30);
	assert_string_equal(specs[2].unit, "MiB");
	assert_true(specs[2].scale == 0.5 && specs[2].pmu->is_uncore);
	assert_int_equal(parse("imc/event=1/", 2)[1].attr.type, 21);
}

FIXTURE_TEST(generic_events_go_to_each_kind_of_core)
{
	const struct event_spec *specs = parse("instructions:k,dTLB-store-misses,r1a8,cs", 7);

	assert_string_equal(specs[0].name, "cpu_atom/instructions/k");
	assert_int_equal(specs[0].attr.config, UINT64_C(10) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(specs[3].attr.type, PERF_TYPE_HW_CACHE);
	assert_int_equal(specs[3].attr.config, UINT64_C(4) << 32 | 0x10103);
	assert_int_equal(specs[4].attr.type, 10);
	assert_int_equal(specs[4].attr.config, 0x1a8);
	assert_int_equal(specs[6].attr.config, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

FIXTURE_TEST(a_group_is_split_by_kind_of_core)
{
	const struct event_spec *specs = parse("{cycles,branches}:uS,faults", 5);
	const size_t leaders[] = {0, 0, 2, 2, 4};

	for (size_t i = 0; i < COUNT_OF(leaders); i++) {
		assert_int_equal(specs[i].leader, leaders[i]);
		assert_int_equal(specs[i].reads_group && specs[i].attr.exclude_kernel, i < 4);
	}
	assert_string_equal(specs[1].name, "cpu_atom/branches/");
}

FIXTURE_TEST(breakpoints)
{
	const struct event_spec *specs = parse("mem:0x1000/8:w:u,mem:4096", 2);

	assert_int_equal(specs[0].attr.bp_len, 8);
	assert_int_equal(specs[0].attr.bp_type, HW_BREAKPOINT_W);
	assert_true(specs[0].attr.exclude_kernel);
	assert_int_equal(specs[1].attr.bp_addr, 0x1000);
	assert_int_equal(specs[1].attr.bp_type, HW_BREAKPOINT_RW);
}

FIXTURE_TEST(mistakes_are_named)
{
	refused("cycles,mem-lods", "did you mean mem-loads?");
	refused("cpu_cor/event=1/", "did you mean cpu_core?");
	refused("cpu_core/umsk=1/", "did you mean umask?");
	refused("cpu_core/umask=256/", "the most is 0xff");
	refused("cpu_core/event=1", "closing '/'");
	refused("iTLB-stores", "did you mean dTLB-stores?");
	refused("cycles,,cs", "missing");
	refused("cycles}", "no '{'");
}
