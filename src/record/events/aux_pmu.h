/* The PMUs that write hardware trace: their usual settings, and what a decoder must know. */
#pragma once

#include "auxtrace/info_format.h"
#include "base/buf.h"
#include "record/events/event_list.h"

/* 0 for NULL, and for a PMU that writes no trace. */
enum trace_type aux_pmu_type(const struct pmu *pmu);

/* Call before the user's terms are applied. Does nothing to other events. */
void aux_pmu_set_defaults(struct event_spec *spec);

/* Arm SPE samples one operation in so many. The others trace everything. */
uint64_t aux_pmu_usual_period(const struct pmu *pmu);

/* CoreSight's term @NAME. */
bool aux_pmu_choose_sink(struct event_spec *spec, const char *name, struct error *err);

struct aux_setup {
	const struct event_spec *spec;
	const struct perf_event_mmap_page *page; /* gives the clock */
	bool takes_snapshots, is_cpu_wide;
};

/* Appends the records TIME_CONV and AUXTRACE_INFO. */
bool aux_pmu_describe(const struct aux_setup *setup, struct buf *records, struct error *err);

/* The `reference` of trace that is read now. */
uint64_t aux_pmu_reference(void);
