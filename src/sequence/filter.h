/* The filters that all reading commands share. An empty list lets everything pass. */
#pragma once

#include "base/parse.h"
#include "event/source.h"

struct time_range {
	uint64_t first, last;
	bool is_relative; /* in millionths of the recording's length */
};

typedef VEC(struct time_range) time_ranges;

struct filter {
	string_list comms, dsos;
	string_list symbols; /* each may be several names, with commas between */
	number_list pids, tids, cpus;
	time_ranges times;
	const struct filter *deferred; /* all but the times, if a command applies those itself */

	/* The times of gaps that began in a range and were told after it. A pipe's are unknown. */
	struct map late_gaps;
	bool has_unknown_gaps;
};

/* Adds perf's "START,STOP" in seconds, "A%-B%" or "N%/SLICE"; several are separated by spaces. */
bool filter_add_times(struct filter *filter, const char *text, struct error *err);

bool filter_has_relative_times(const struct filter *filter);

/* Whether it asks where a sample was taken, for which the sample needs a stack. */
static inline bool filter_chooses_code(const struct filter *filter)
{
	return filter->dsos.count || filter->symbols.count;
}

/* Makes relative times absolute, given those of the first and the last sample. */
void filter_anchor_times(struct filter *filter, uint64_t first, uint64_t last);

/* Looks ahead in a recording for the gaps that reach into the chosen times, which are absolute. */
void filter_find_late_gaps(struct filter *filter, const struct source *source);

/* What a filter must know of a sample, in words for a message. */
struct filter_need {
	const char *flag, *fact, *record_flag;
};

/* NULL if the event's samples tell all that the filter asks about. */
const struct filter_need *filter_unmet_need(const struct filter *filter,
					    const struct event_desc *desc);

/* Fails if nothing in the recording can tell what the filter asks about. */
bool filter_fits_recording(const struct filter *filter, const struct recording *recording,
			   struct error *err);

/* By time and CPU. What the event does not tell passes, so that no gap is hidden. */
bool filter_passes_moment(const struct filter *filter, const struct event *event);

/* By process and thread; the second, by name too. */
bool filter_passes_ids(const struct filter *filter, const struct event *event);
bool filter_passes_task(const struct filter *filter, const struct event *event, const char *comm);

void filter_free(struct filter *filter);
