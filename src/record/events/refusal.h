/* Why the kernel refused an event, and what to do about it. Its errno alone rarely tells. */
#pragma once

#include "record/events/event_list.h"

struct refusal {
	const struct event_spec *spec;
	const struct pmu_set *pmus;
	int32_t tid; /* -1 for a CPU-wide event */
	int system_error;
};

/* Sets `err` and returns false. */
bool refusal_explain(const struct refusal *refusal, struct error *err);

/* Whether the error says that the machine lacks the event, whoever asks. */
bool refusal_is_unsupported(int system_error);
