#include "auxtrace/metadata.h"

enum {
	ETM3_WORDS_IN_VERSION_0 = 4,
	TIME_SOURCE_VIRTUAL = 1,
	TRACE_ID_MASK = 0x7f,
	MOST_UNITS = 1 << 13,
};

static bool read_unit(struct cursor *body, uint64_t version, bool trusts_time,
		      struct etm_unit *unit)
{
	*unit = (struct etm_unit){.magic = cursor_u64(body)};
	unit->cpu = (int32_t)cursor_u64(body);
	uint64_t count = unit->magic == ETM3_MAGIC ? ETM3_WORDS_IN_VERSION_0 : ETM4_TIME_SOURCE;

	if (version)
		count = cursor_u64(body);
	struct cursor words = cursor_over(cursor_array(body, count, 8), body->big_endian);

	for (size_t i = 0; i < ETM_WORD_COUNT; i++)
		unit->words[i] = (uint32_t)cursor_u64(&words);
	uint32_t source =
		unit->words[unit->magic == ETE_MAGIC ? ETE_TIME_SOURCE : ETM4_TIME_SOURCE];

	unit->has_time = unit->words[ETM_CONFIG] & ETM_CONFIG_TIMESTAMPS &&
			 (trusts_time || source == TIME_SOURCE_VIRTUAL);
	unit->trace_id = unit->words[ETM_TRACE_ID] & TRACE_ID_MASK;
	return !body->failed;
}

/* These three return the PMU's type. */
static uint64_t read_coresight(struct trace_metadata *metadata, struct cursor *body,
			       bool trusts_time)
{
	uint64_t version = cursor_u64(body), type_and_count = cursor_u64(body);
	struct etm_unit unit;

	cursor_skip(body, 8);
	while (metadata->units.count < MIN((uint32_t)type_and_count, MOST_UNITS) &&
	       read_unit(body, version, trusts_time, &unit))
		vec_push(&metadata->units, unit);
	metadata->pmu = "cs_etm";
	return type_and_count >> 32;
}

static uint64_t read_spe(struct trace_metadata *metadata, struct cursor *body)
{
	/* The first layout has two words. Later ones start with their version and size. */
	if (cursor_left(body) > 16)
		cursor_skip(body, 16);
	metadata->pmu = "arm_spe";
	return cursor_u64(body);
}

static uint64_t read_intel_pt(struct trace_metadata *metadata, struct cursor *body)
{
	uint64_t *words = metadata->pt;

	for (size_t i = 0; i < PT_WORD_COUNT; i++)
		words[i] = cursor_u64(body);
	metadata->clock = (struct time_conversion){.known = words[PT_HAS_TIME_ZERO] != 0,
						   .shift = words[PT_TIME_SHIFT],
						   .multiplier = words[PT_TIME_MULTIPLIER],
						   .zero = words[PT_TIME_ZERO]};
	metadata->pmu = "intel_pt";
	return words[PT_PMU_TYPE];
}

void trace_metadata_read(struct trace_metadata *metadata, const struct recording *recording,
			 const struct itrace_options *options)
{
	struct cursor body = cursor_over(recording->aux_info, recording->big_endian);
	uint64_t pmu_type = UINT64_MAX;

	*metadata = (struct trace_metadata){
		.type = cursor_u32(&body), .pmu = "", .clock = recording->time_conversion};
	cursor_skip(&body, 4);
	if (metadata->type == TRACE_CORESIGHT)
		pmu_type = read_coresight(metadata, &body, options->wanted & ITRACE_TRUST_TIME);
	else if (metadata->type == TRACE_SPE)
		pmu_type = read_spe(metadata, &body);
	else if (metadata->type == TRACE_INTEL_PT)
		pmu_type = read_intel_pt(metadata, &body);
	vec_each(desc, &recording->events)
		if ((*desc)->type == pmu_type && !metadata->desc)
			metadata->desc = *desc;
	vec_each(fact, &recording->facts)
		if (streq(fact->name, "cpu id"))
			metadata->cpuid = fact->value;
	if (options->wanted & ITRACE_TIMELESS || options->listener || metadata->clock.shift >= 64 ||
	    !metadata->clock.multiplier)
		metadata->clock.known = false;
}

void trace_metadata_set_hardware_id(struct trace_metadata *metadata, const struct event *event)
{
	uint64_t id = event->aux_hardware_id;
	uint64_t major_version = id >> 60, minor_version = id >> 56 & 0xf;

	vec_each(unit, &metadata->units) {
		if (unit->cpu != event->cpu || major_version)
			continue;
		unit->trace_id = id & TRACE_ID_MASK;
		unit->id_is_from_kernel = true;
		unit->sink = minor_version ? (uint32_t)(id >> 8) : 0;
	}
}

const struct etm_unit *trace_metadata_unit_of_cpu(const struct trace_metadata *metadata,
						  int32_t cpu)
{
	vec_each(unit, &metadata->units)
		if (unit->cpu == cpu || cpu == ID_UNKNOWN)
			return unit;
	return NULL;
}

const struct etm_unit *trace_metadata_unit_of_id(const struct trace_metadata *metadata, int32_t cpu,
						 uint8_t trace_id)
{
	const struct etm_unit *own =
		cpu == ID_UNKNOWN ? NULL : trace_metadata_unit_of_cpu(metadata, cpu);
	const struct etm_unit *by_header = NULL;

	vec_each(unit, &metadata->units) {
		if (unit->trace_id != trace_id)
			continue;
		if (!unit->id_is_from_kernel)
			by_header = by_header && unit != own ? by_header : unit;
		else if (!own || !own->id_is_from_kernel || own->sink == unit->sink)
			return unit;
	}
	return by_header;
}
