/* The sources of events that a kernel offers, as sysfs describes them. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/parse.h"

/* Where a term such as "umask" goes in the attr. */
struct pmu_format {
	const char *name;
	unsigned word; /* 0 for config, 1 for config1, ... */
	uint64_t mask; /* the value's bits are spread over these, lowest first */
};

/* An event that the PMU names, such as "cache-misses". */
struct pmu_alias {
	const char *name;
	const char *terms; /* "event=0x2e,umask=0x41" */
	const char *unit;  /* or NULL */
	double scale;
};

struct pmu {
	const char *name, *folder;
	uint32_t type;
	bool is_core;     /* counts the generic hardware events */
	bool is_uncore;   /* counts for a whole package, never for a task */
	number_list cpus; /* where its events can be opened; empty for everywhere */

	/* Filled by pmu_load_events(). */
	bool loaded;
	VEC(struct pmu_format) formats;
	VEC(struct pmu_alias) aliases;
};

/* Owns its PMUs and their strings; they never move. */
struct pmu_set {
	VEC(struct pmu) all; /* sorted by name */
	size_t core_count;   /* 0 in most virtual machines, 2 or more on hybrid CPUs */
	struct arena arena;
};

/* `sysfs` is where sysfs is mounted. NULL means $SYSFS_PATH, as for perf, or else /sys. */
void pmu_set_load(struct pmu_set *set, const char *sysfs);
void pmu_set_free(struct pmu_set *set);

/* Reads the formats and aliases, once. Servers have hundreds of PMUs, so this is not done ahead. */
void pmu_load_events(struct pmu_set *set, struct pmu *pmu);

/* Whether `pattern` is the PMU's name, a glob for it, or its name without "uncore_" and "_N". */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/* NULL if there is none. Aliases are found whatever their case. */
const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name);
const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name);

/* Sets a term's bits. Fails if the value is too wide for them. */
bool pmu_format_apply(const struct pmu_format *format, uint64_t value, struct perf_event_attr *attr,
		      struct error *err);
