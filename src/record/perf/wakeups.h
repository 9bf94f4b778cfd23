/*
 * A task's own events miss the wake-ups that a timer, a device or another task causes, so those are
 * taken on every CPU. This keeps the ones of recorded threads, and drops the rest at once.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "record/bpf/kernel/waits.h"
#include "record/perf/counters.h"

struct wakeups {
	uint32_t event; /* an index in the event list; UINT32_MAX if wake-ups are not recorded */
	bool follows_threads, keeps_all;
	size_t raw_at;                                           /* in a sample */
	size_t woken_at, actor_at, comm_at, priority_at, cpu_at; /* in the raw data */
	size_t raw_size;
	uint16_t type;

	struct map threads; /* the tids of the recorded ones that have left a CPU */
	struct map tids;    /* in a pid namespace: from the kernel's own number of such a thread */
	bool renumbers;
	struct buf fresh, held; /* samples of this pass and of the one before */
	number_list exits, older_exits;
};

void wakeups_init(struct wakeups *wakeups, const struct event_list *events,
		  const struct counter_set *counters, const struct target *target);
void wakeups_free(struct wakeups *wakeups);

static inline bool wakeups_are_recorded(const struct wakeups *wakeups)
{
	return wakeups->event != UINT32_MAX;
}

/* Takes any record of the target that is no sample. */
void wakeups_note_record(struct wakeups *wakeups, struct bytes record);

/* Returns whether the sample is now in its care. */
bool wakeups_take_sample(struct wakeups *wakeups, const struct counter *counter,
			 struct bytes record);

/* Appends the tracepoint's data for a wake-up that a BPF program told of. */
void wakeups_put_data(const struct wakeups *wakeups, uint32_t tid, const struct wakeup *wakeup,
		      struct buf *out);

/* Appends the wake-ups to keep. Call it after each pass over the rings. */
void wakeups_release(struct wakeups *wakeups, struct buf *out);
