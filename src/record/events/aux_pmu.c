#include "record/events/aux_pmu.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/encode.h"

enum {
	CORESIGHT_HEADER_VERSION = 1, /* perf 6.1 reads no later one */
	ETE_ARCHITECTURE = 0x5a13,
	FIRST_TRACE_ID = 0x10,
	USUAL_PT_PERIOD = 3,
	USUAL_SPE_PERIOD = 4096,
	PT_TASK_SWITCHES = 2,
	PT_CPU_WIDE_SWITCHES = 3,
};

typedef VEC(uint64_t) word_list;

enum trace_type aux_pmu_type(const struct pmu *pmu)
{
	if (!pmu)
		return 0;
	if (streq(pmu->name, "cs_etm"))
		return TRACE_CORESIGHT;
	if (starts_with(pmu->name, "arm_spe"))
		return TRACE_SPE;
	return streq(pmu->name, "intel_pt") ? TRACE_INTEL_PT : 0;
}

static char *read_text(const char *folder, const char *name)
{
	SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);

	return file_read_line(path);
}

/* 0 if the file is absent. */
static uint64_t read_number(const char *folder, const char *name, int base)
{
	SCOPED_FREE char *text = read_text(folder, name);

	return text ? strtoull(text, NULL, base) : 0;
}

/* Where the PMU has the term. */
static void set_term(struct event_spec *spec, const char *name, uint64_t value)
{
	const struct pmu_format *format = pmu_find_format(spec->pmu, name);
	struct error ignored;

	if (format)
		pmu_format_apply(format, value, &spec->attr, &ignored);
}

/* The capability has a bit for each period that the CPU offers. */
static void set_pt_period(struct event_spec *spec, const char *term, const char *capability)
{
	uint64_t offered = read_number(spec->pmu->folder, capability, 16);
	uint64_t up_to_usual = offered & ((2U << USUAL_PT_PERIOD) - 1);

	if (offered)
		set_term(spec, term,
			 up_to_usual ? 63 - __builtin_clzll(up_to_usual)
				     : __builtin_ctzll(offered));
}

static void set_pt_defaults(struct event_spec *spec)
{
	set_term(spec, "tsc", 1);
	if (pmu_find_format(spec->pmu, "pt")) {
		set_term(spec, "pt", 1);
		set_term(spec, "branch", 1);
	}
	if (read_number(spec->pmu->folder, "caps/mtc", 16)) {
		set_term(spec, "mtc", 1);
		set_pt_period(spec, "mtc_period", "caps/mtc_periods");
	}
	if (read_number(spec->pmu->folder, "caps/psb_cyc", 16))
		set_pt_period(spec, "psb_period", "caps/psb_periods");
}

void aux_pmu_set_defaults(struct event_spec *spec)
{
	enum trace_type type = aux_pmu_type(spec->pmu);

	if (type == TRACE_INTEL_PT) {
		set_pt_defaults(spec);
	} else if (type == TRACE_SPE) {
		set_term(spec, "ts_enable", 1);
	} else if (type == TRACE_CORESIGHT) {
		set_term(spec, "timestamp", 1);
		set_term(spec, "contextid", 1);
	}
}

uint64_t aux_pmu_usual_period(const struct pmu *pmu)
{
	uint64_t shortest = read_number(pmu->folder, "caps/min_interval", 10);

	return aux_pmu_type(pmu) == TRACE_SPE ? MAX(shortest, USUAL_SPE_PERIOD) : 1;
}

bool aux_pmu_choose_sink(struct event_spec *spec, const char *name, struct error *err)
{
	SCOPED_FREE char *folder = xasprintf("%s/sinks", spec->pmu->folder);
	uint64_t id = read_number(folder, name, 16);

	spec->attr.config2 |= (uint32_t)id;
	return id || error_usage(err, "there is no sink '%s'; %s lists them", name, folder);
}

/* What the driver makes of the event's config. The bits on the left are the same in all kernels. */
static uint64_t etm_config(uint64_t config)
{
	static const struct {
		unsigned bit;
		uint32_t sets;
	} options[] = {
		{8, ETM_CONFIG_BRANCH_BROADCAST},
		{12, ETM_CONFIG_CYCLE_COUNTS},
		{14, ETM_CONFIG_CONTEXT_ID},
		{15, ETM_CONFIG_VMID | ETM_CONFIG_VMID_IS_CONTEXT},
		{28, ETM_CONFIG_TIMESTAMPS},
		{29, ETM_CONFIG_RETURN_STACK},
	};
	uint64_t value = 0;

	for (size_t i = 0; i < COUNT_OF(options); i++)
		value |= config >> options[i].bit & 1 ? options[i].sets : 0;
	return value;
}

/* False for a CPU without an ETMv4 or ETE unit. */
static bool add_etm_unit(const struct event_spec *spec, uint32_t cpu, word_list *words)
{
	SCOPED_FREE char *folder = xasprintf("%s/cpu%u", spec->pmu->folder, cpu);
	SCOPED_FREE char *time_source = read_text(folder, "ts_source");
	uint64_t device = read_number(folder, "mgmt/trcdevarch", 16);
	bool is_ete = (device & 0xffff) == ETE_ARCHITECTURE;
	size_t count = (is_ete ? ETE_TIME_SOURCE : ETM4_TIME_SOURCE) + 1;
	uint64_t registers[ETM_WORD_COUNT] = {
		[ETM_CONFIG] = etm_config(spec->attr.config),
		/* A kernel that chooses other ids tells them in records of their own. */
		[ETM_TRACE_ID] = (FIRST_TRACE_ID + 2 * cpu) & 0x7f,
		[ETM_ID0] = read_number(folder, "trcidr/trcidr0", 16),
		[ETM_ID1] = read_number(folder, "trcidr/trcidr1", 16),
		[ETM_ID2] = read_number(folder, "trcidr/trcidr2", 16),
		[ETM_ID8] = read_number(folder, "trcidr/trcidr8", 16),
		[ETM_AUTH_STATUS] = read_number(folder, "mgmt/trcauthstatus", 16),
		[ETE_DEVICE_ARCH] = device,
	};

	if (!registers[ETM_ID0])
		return false;
	registers[count - 1] = time_source ? (uint64_t)strtoll(time_source, NULL, 10) : UINT64_MAX;
	vec_push(words, is_ete ? ETE_MAGIC : ETM4_MAGIC);
	vec_push(words, cpu);
	vec_push(words, count);
	for (size_t i = 0; i < count; i++)
		vec_push(words, registers[i]);
	return true;
}

/* All CPUs are described, since those that share a sink write into each other's buffers. */
static bool describe_coresight(const struct aux_setup *setup, word_list *words, struct error *err)
{
	const struct pmu *pmu = setup->spec->pmu;
	uint32_t units = 0, cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);

	vec_push(words, CORESIGHT_HEADER_VERSION);
	vec_push(words, (uint64_t)pmu->type << 32);
	vec_push(words, setup->takes_snapshots);
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		units += add_etm_unit(setup->spec, cpu, words);
	words->items[1] |= units;
	return units ||
	       error_set(err, "%s describes no ETMv4 or ETE unit, and sonde records no other",
			 pmu->folder);
}

static uint64_t term_mask(const struct pmu *pmu, const char *name)
{
	const struct pmu_format *format = pmu_find_format(pmu, name);

	return format ? format->mask : 0;
}

static void describe_intel_pt(const struct aux_setup *setup, word_list *words)
{
	const struct pmu *pmu = setup->spec->pmu;
	SCOPED_FREE char *ratio = read_text(pmu->folder, "tsc_art_ratio");
	const char *colon = ratio ? strchr(ratio, ':') : NULL;
	const uint64_t values[PT_WORD_COUNT] = {
		[PT_PMU_TYPE] = pmu->type,
		[PT_TIME_SHIFT] = setup->page->time_shift,
		[PT_TIME_MULTIPLIER] = setup->page->time_mult,
		[PT_TIME_ZERO] = setup->page->time_zero,
		[PT_HAS_TIME_ZERO] = setup->page->cap_user_time_zero,
		[PT_TSC_MASK] = term_mask(pmu, "tsc"),
		[PT_NO_RETURN_COMPRESSION_MASK] = term_mask(pmu, "noretcomp"),
		[PT_SWITCH_RECORDS] = setup->is_cpu_wide ? PT_CPU_WIDE_SWITCHES : PT_TASK_SWITCHES,
		[PT_SNAPSHOT] = setup->takes_snapshots,
		[PT_PER_CPU] = true,
		[PT_MTC_MASK] = term_mask(pmu, "mtc"),
		[PT_MTC_PERIOD_MASK] = term_mask(pmu, "mtc_period"),
		[PT_TSC_RATIO_NUMERATOR] = colon ? strtoull(ratio, NULL, 10) : 0,
		[PT_TSC_RATIO_DENOMINATOR] = colon ? strtoull(colon + 1, NULL, 10) : 0,
		[PT_CYC_MASK] = term_mask(pmu, "cyc"),
		[PT_NOMINAL_RATIO] = read_number(pmu->folder, "max_nonturbo_ratio", 10),
	};

	for (size_t i = 0; i < PT_WORD_COUNT; i++)
		vec_push(words, values[i]);
}

static void put_time_conversion(struct encoder to, const struct perf_event_mmap_page *page)
{
	size_t start = encode_record_begin(to, RECORD_TIME_CONV, 0);

	encode_u64(to, page->time_shift);
	encode_u64(to, page->time_mult);
	encode_u64(to, page->time_zero);
	encode_u64(to, page->time_cycles);
	encode_u64(to, page->time_mask);
	buf_putc(to.out, (char)page->cap_user_time_zero);
	buf_putc(to.out, (char)page->cap_user_time_short);
	encode_record_end(to, start);
}

static void put_info(struct encoder to, enum trace_type type, const word_list *words)
{
	size_t start = encode_record_begin(to, RECORD_AUXTRACE_INFO, 0);

	encode_u32(to, type);
	encode_u32(to, 0);
	vec_each(word, words)
		encode_u64(to, *word);
	encode_record_end(to, start);
}

bool aux_pmu_describe(const struct aux_setup *setup, struct buf *records, struct error *err)
{
	struct encoder to = {records, host_is_big_endian()};
	enum trace_type type = aux_pmu_type(setup->spec->pmu);
	SCOPED_VEC word_list words = {0};
	bool ok = true;

	if (type == TRACE_CORESIGHT) {
		ok = describe_coresight(setup, &words, err);
	} else if (type == TRACE_INTEL_PT) {
		describe_intel_pt(setup, &words);
	} else {
		vec_push(&words, setup->spec->pmu->type);
		vec_push(&words, true); /* a ring for each CPU */
	}
	if (words.count * sizeof(uint64_t) + 16 > RECORD_MAX_SIZE)
		ok = error_set(err,
			       "perf.data has no room to describe the trace units of so many CPUs");
	if (ok && setup->page->cap_user_time_zero)
		put_time_conversion(to, setup->page);
	if (ok)
		put_info(to, type, &words);
	return ok;
}

uint64_t aux_pmu_reference(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc(); /* gives the bits that Intel PT's timestamps lack */
#else
	return clock_now_ns();
#endif
}
