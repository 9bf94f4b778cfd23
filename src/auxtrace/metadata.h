/* How the trace hardware was set up, as the recording tells it. */
#pragma once

#include "auxtrace/info_format.h"
#include "auxtrace/itrace.h"
#include "event/event.h"
#include "event/recording.h"

/* The CoreSight trace unit of one CPU. */
struct etm_unit {
	uint64_t magic;
	int32_t cpu;
	uint32_t words[ETM_WORD_COUNT];
	bool has_time; /* its timestamps are of the kernel's clock */

	uint8_t trace_id;
	bool id_is_from_kernel;
	uint32_t sink; /* trace ids are unique only within one */
};

struct trace_metadata {
	enum trace_type type;          /* or any other number */
	const char *pmu;               /* "" for a type that sonde does not know */
	const struct event_desc *desc; /* the event that traced, or NULL */
	struct time_conversion clock;  /* not `known` if the trace's times are of no use */
	VEC(struct etm_unit) units;
	uint64_t pt[PT_WORD_COUNT];
	const char *cpuid; /* or NULL */
};

/* Takes what it can from damaged metadata: trace that it leaves undescribed becomes a gap. */
void trace_metadata_read(struct trace_metadata *metadata, const struct recording *recording,
			 const struct itrace_options *options);

/* Takes in an EVENT_AUX_HARDWARE_ID. */
void trace_metadata_set_hardware_id(struct trace_metadata *metadata, const struct event *event);

/* The first unit stands in for an unknown CPU. NULL if there is none. */
const struct etm_unit *trace_metadata_unit_of_cpu(const struct trace_metadata *metadata,
						  int32_t cpu);

/* The unit that has `trace_id` in the sink that `cpu` writes to, or NULL. */
const struct etm_unit *trace_metadata_unit_of_id(const struct trace_metadata *metadata, int32_t cpu,
						 uint8_t trace_id);
