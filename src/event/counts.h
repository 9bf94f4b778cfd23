/* What counters read, free of the kernel's interface: record/ fills it and analysis/ sums it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum count_state {
	COUNT_MEASURED,
	COUNT_NOT_COUNTED,  /* the machine has the event, but there is no figure */
	COUNT_NOT_SUPPORTED /* the machine lacks it */
};

struct counted_event {
	const char *name;
	const char *unit; /* of the count times `scale`; or NULL */
	double scale;

	/* As for a perf_event_attr, without a hybrid CPU's PMU in the config. */
	uint32_t type;
	uint64_t config;
	unsigned left_out; /* a bit for each mode that is not counted; ratios need equal ones */

	enum count_state state;
	const char *reason; /* why it is not measured; or with `zero_is_blind`, why 0 is no count */
	bool zero_is_blind;

	const char *core_kind; /* its PMU on a hybrid CPU; or NULL */
	bool is_confined;      /* it follows tasks, but sees them on only some of the CPUs */
};

/* One counter. */
struct count_reading {
	uint32_t event;
	int32_t cpu, tid;   /* -1: any */
	const char *thread; /* "comm-tid", or NULL */
	uint64_t value;
	uint64_t enabled_ns, running_ns; /* it ran for less if it had to share the hardware */
	const char *failure;             /* why it has no value; or NULL */
};

/* Owns its strings. All zeroes is empty. */
struct counts {
	VEC(struct counted_event) events;
	VEC(struct count_reading) readings;
	size_t core_kinds; /* of the machine */
	uint64_t elapsed_ns;
	bool has_usage; /* of a command that has ended */
	uint64_t user_ns, system_ns;
	struct arena arena;
};

static inline void counts_free(struct counts *counts)
{
	vec_free(&counts->events);
	vec_free(&counts->readings);
	arena_free(&counts->arena);
}
