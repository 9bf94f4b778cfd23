/*
 * When events may be missing. A ring tells of a loss only when it has room again, so the loss lies
 * anywhere from that CPU's last sample to the report. All zeroes is empty.
 */
#pragma once

#include "event/event.h"
#include "event/recording.h"

struct loss_window {
	uint64_t after, until;
};

struct loss_windows {
	VEC(struct loss_window) windows; /* by their starts */
	size_t passed;                   /* so many began before the latest question's end... */
	uint64_t blind_until;            /* ...and this is when the last of them ended */
};

/* Works the windows out from one recording's events. */
struct loss_tracker {
	struct loss_windows losses;
	VEC(struct cpu_account) cpus;
	struct map cpu_numbers; /* from a CPU to its index in `cpus`, plus one */
	struct map threads;     /* the time of each one's last sample, where CPUs are not told */
	uint64_t latest;

	/* No later report reaches back before `heard_until`. The `quietest` CPU holds it. */
	uint64_t heard_until;
	size_t quietest;
};

/* Whether it is a gap in which samples may be missing, and not one in hardware trace. */
bool event_loses_samples(const struct event *event);

/* The time up to which events may be missing by this gap; TIME_UNKNOWN if up to the end. */
uint64_t loss_last_moment(const struct event *gap, const struct recording *recording);

void loss_windows_add(struct loss_windows *losses, struct loss_window window);
void loss_windows_add_all(struct loss_windows *losses, const struct loss_windows *more);

/* Whether any CPU may have lost events between the two times. `end` must never go back. */
bool loss_windows_meet(struct loss_windows *losses, uint64_t start, uint64_t end);

void loss_windows_free(struct loss_windows *losses);

/* Takes the events in time order. */
void loss_tracker_observe(struct loss_tracker *tracker, const struct event *event,
			  const struct recording *recording);

/* Of the event's CPU, or without one of its thread; 0 if there was none. */
uint64_t loss_tracker_last_sample(struct loss_tracker *tracker, const struct event *event);

/* Stops waiting for the samples that would show when the losses that were told of ended. */
void loss_tracker_close(struct loss_tracker *tracker);

void loss_tracker_free(struct loss_tracker *tracker);
