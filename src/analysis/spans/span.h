/*
 * Pairs begin and end events into spans, and knows when a pair cannot be trusted. Its users decide
 * what begins and ends a span: see latency.h, reclaim.h and lock.h.
 */
#pragma once

#include "analysis/spans/span_events.h"
#include "base/map.h"
#include "base/sink.h"
#include "event/span_plan.h"
#include "run/compaction.h"
#include "source/loss_windows.h"

enum span_status {
	SPAN_OK,
	SPAN_NO_BEGIN,
	SPAN_NO_END,
	SPAN_CROSSES_GAP, /* events are missing, so this end may be that of another begin */
	SPAN_UNTIMED,     /* it has both ends, but only in ticks of an unknown length */
	SPAN_STATUS_COUNT,
};

extern const char *const span_status_names[SPAN_STATUS_COUNT];

/* Who and where are those of its first event, unless its user knows better. */
struct span {
	uint64_t start, end; /* either may be TIME_UNKNOWN */
	uint64_t listed_at;  /* its end, or else the latest sample before it was given up */
	int32_t cpu, pid, tid;
	uint32_t comm;   /* an id in session.names */
	uint32_t stack;  /* NO_ID without a call chain */
	uint32_t origin; /* the stack even then, which holds where the event fired */
	uint32_t stream; /* an index in session.streams */
	enum span_status status;
	bool leaves_scope; /* it is not whole because its true end may be outside the recording */
};

/* TIME_UNKNOWN unless the span is whole. */
static inline uint64_t span_duration(const struct span *span)
{
	return span->status == SPAN_OK ? span->end - span->start : TIME_UNKNOWN;
}

/* Whether the span's first event passes the filter. */
bool span_passes(const struct span *span, const struct filter *filter,
		 const struct session *session);

/* Which spans are shown, and what a user must be told of those that are not whole. */
struct span_choice {
	struct filter filter; /* for a span's first event; borrowed, and empty in a live view */
	uint64_t min_latency;
	uint64_t too_short, hidden_incomplete;
	uint64_t out_of_scope; /* spans whose true end may be outside the recording */
};

bool span_choose(struct span_choice *choice, const struct session *session,
		 const struct span *span);

static inline bool sample_passes(const struct resolved_event *resolved, const struct filter *filter,
				 const struct session *session)
{
	return filter_passes_sample(filter, resolved->event, session_comm(session, resolved->comm),
				    session_locations(session), resolved->stack);
}

/* The open spans of one owner nest, and their tags tell them apart. */
struct span_key {
	uint64_t owner, tag;
};

/* The event's thread as an owner. All idle tasks have the id 0, so they go by their CPUs. */
static inline uint64_t span_thread(const struct event *event)
{
	return map_key_pair(event->tid > 0 ? 0 : (uint32_t)event->cpu + 1, (uint32_t)event->tid);
}

struct pairing_options {
	const struct session *session;
	size_t span_size; /* of the user's struct, which starts with a struct span */
	bool by_thread;   /* owners come from span_thread(), so an exit ends their spans */

	/*
	 * Gets each span once, in the order in which they were finished, and in a pipe some time
	 * after that. It must not open, close or look for any.
	 */
	void (*deliver)(void *context, struct span *span);
	void *context;
};

struct pairing *pairing_new(const struct pairing_options *options);
void pairing_free(struct pairing *pairing);

/* Call it first, with every event of the session. True for a sample with a time or ticks. */
bool pairing_observe(struct pairing *pairing, const struct resolved_event *resolved);

/* Opens a span, zeroed but for its struct span, inside those that its owner has open. */
struct span *pairing_begin(struct pairing *pairing, const struct resolved_event *resolved,
			   struct span_key key);

/* The same for a span that is first met after its begin. */
struct span *pairing_join(struct pairing *pairing, const struct resolved_event *resolved,
			  struct span_key key);

/* These return open spans, or NULL. */
struct span *pairing_find(const struct pairing *pairing, struct span_key key);
struct span *pairing_innermost(const struct pairing *pairing, uint64_t owner);
struct span *span_outer(const struct span *span);

/*
 * Ends an open span at this event and delivers it. Returns span_duration() as far as is known now:
 * a loss that is told of later spoils this span and all that are around it.
 */
uint64_t pairing_end(struct pairing *pairing, struct span *span,
		     const struct resolved_event *resolved);

/* Delivers the span of that key, if there is one, without an end. */
void pairing_abandon(struct pairing *pairing, struct span_key key);

/* Abandons all, oldest first, and delivers those that were held back. */
void pairing_finish(struct pairing *pairing);

/* Whether finished spans wait to be delivered, as they do in a pipe. */
bool pairing_is_holding(const struct pairing *pairing);

/* The reader calls these around a wait for input, which may let such spans go. */
void pairing_begin_wait(struct pairing *pairing);
void pairing_end_wait(struct pairing *pairing);

/* Renews the ids of all spans that are open or wait. */
void pairing_carry(struct pairing *pairing, struct compaction *compaction);

/* Visits all those too. An open one gets the owner that `renew` returns for it. */
void pairing_renew(struct pairing *pairing, uint64_t (*renew)(void *context, struct span *span),
		   void *context);

/* Takes the sink's text from `start` on, and puts it back after the spans that wait. */
void pairing_defer_text(struct pairing *pairing, struct sink *sink, size_t start);
