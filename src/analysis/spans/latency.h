/* Spans between any two events, paired by thread or by the values of fields. */
#pragma once

#include "analysis/spans/scope_check.h"
#include "analysis/spans/span.h"

/* All of it is borrowed. */
struct latency_query {
	const char *begin, *end;          /* "system:event", or the event alone */
	string_list begin_keys, end_keys; /* as many of each; fields, "tid", "pid" or "cpu" */
	bool nests;                       /* a second begin is inside the first */
};

struct latency_span {
	struct span span;
	const char *key; /* its values with commas, for as long as the `latency`; or NULL */
	struct firing begin;
};

typedef void latency_fn(void *context, const struct latency_span *span);

/* It adds to the session's names those of the tasks that events speak of. */
struct latency *latency_new(struct session *session, const struct latency_query *query,
			    latency_fn *deliver, void *context);
void latency_free(struct latency *latency);

struct pairing *latency_pairing(struct latency *latency);

/* Takes every event of the session. Fails if an event lacks a field of the key. */
bool latency_feed(struct latency *latency, const struct resolved_event *resolved,
		  struct error *err);

/* Fails if no recording has the events. Call it before feeding too, to fail early where it can. */
bool latency_check(const struct latency *latency, bool has_ended, struct error *err);

/* Fails if the key names a field that the event lacks. `format` may be NULL. */
bool latency_check_key(const struct trace_format *format, const char *event, const string_list *key,
		       struct error *err);

/* These two keep memory steady, for a user that keeps no span and no key. */
void latency_carry(struct latency *latency, struct compaction *compaction);
void latency_forget_keys(struct latency *latency);

/* Completes a plan whose rules have only their events. The query must have their full names. */
void latency_plan(struct span_plan *plan, const struct latency_query *query, uint64_t min_latency,
		  bool has_all_tasks);
