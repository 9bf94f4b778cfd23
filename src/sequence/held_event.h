/* Events that outlive their source's next call, and threads that outlive the machine's changes. */
#pragma once

#include "machine/machine.h"

struct held_event {
	struct event event;
	struct arena storage;
};

struct held_event *held_event_new(const struct event *event);
void held_event_free(struct held_event *held);

/* The sample that a thread left the CPU with, and the thread then. Its waits have that stack. */
struct switch_out {
	struct held_event held;
	struct snapshot snapshot;
	uint32_t users;
};

/* What lies in `lasting` is not copied. */
struct switch_out *switch_out_new(const struct event *event, const struct thread *thread,
				  struct bytes lasting);
void switch_out_release(struct switch_out *switch_out); /* it may be NULL */

/* Holds many, until it is cleared. Any thread may read them; the sequencer's does all else. */
struct event_store {
	struct arena arena;
	VEC(struct snapshot *) snapshots;
	VEC(struct switch_out *) switch_outs;
	struct recent_snapshot {
		int32_t pid, tid;
		uint64_t version; /* the machine's, plus 1 */
		struct thread *thread;
	} recent[256];
};

/* Makes all that the event points to last. */
void event_store_hold(struct event_store *store, struct event *event, struct bytes lasting);

/* The thread as it is now. */
struct thread *event_store_snapshot(struct event_store *store, const struct machine *machine,
				    const struct thread *thread);

/* NULL unless one was taken at this version of the machine. */
static inline struct thread *event_store_recent(const struct event_store *store, uint64_t version,
						int32_t pid, int32_t tid)
{
	const struct recent_snapshot *recent =
		&store->recent[(uint32_t)tid % COUNT_OF(store->recent)];

	return recent->tid == tid && recent->pid == pid && recent->version == version + 1
		       ? recent->thread
		       : NULL;
}

void event_store_clear(struct event_store *store);
void event_store_free(struct event_store *store);
