/* What one recording holds, counted from its events as they were recorded. */
#pragma once

#include "analysis/language_census.h"
#include "analysis/profile.h"

struct aux_counts {
	uint64_t records, truncated, partial, collision, overwrite;
};

/* All zeroes is empty. */
struct inventory {
	uint64_t samples;
	uint64_t unwound_in_kernel, unwound_by_recorder; /* by `sonde record` */
	VEC(struct weight) by_event;                     /* by event_desc.index */
	uint64_t first_time, last_time;                  /* of samples; 0 when there are none */
	uint64_t cpu_ns; /* that the kernel accounted; 0 when unknown */
	struct gap_total gaps[GAP_CAUSE_COUNT];
	struct language_census languages;
	struct aux_counts aux;
	const struct aux_stats *trace; /* the caller sets it to have the fragments listed */
	struct intern image_keys;
	VEC(struct recorded_build_id) build_ids; /* of the mappings and of the header, each once */
};

void inventory_add(struct inventory *inventory, const struct resolved_event *resolved);

/* Call after the recording's last event. */
void inventory_finish(struct inventory *inventory, const struct recording *recording);

void inventory_free(struct inventory *inventory);
