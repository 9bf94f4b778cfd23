/* Which events a recording has for pairing, and the kernel's own counts of them. */
#pragma once

#include "run/session.h"

/*
 * Whether the event "system:name" was being recorded. A trace.dat does not say, so there it must
 * occur at least once.
 */
bool stream_has_event(const struct stream *stream, const char *name);

/* Whether its events are known before it is read. A pipe and a trace.dat name them as they come. */
static inline bool stream_lists_events(const struct stream *stream)
{
	return !stream->source->is_stream && !stream->source->lists_events_late &&
	       stream->kinds.count;
}

/*
 * Fails if a recording has none of the events that `sonde TOPIC record` records. Call it before
 * reading, to fail early where that is possible, and after.
 */
bool streams_have_events(const struct session *session, bool (*is_wanted)(const char *name),
			 const char *topic, bool has_ended, struct error *err);

/*
 * Whether only some occurrences of the event were recorded, given the period of a sample. If the
 * samples carry their period, as perf's do, the kernel ignores -c for a tracepoint and records all.
 */
static inline bool event_is_sampled(const struct event_desc *desc, uint64_t period)
{
	return desc->frequency || (desc->period > 1 && period >= desc->period);
}

/* /proc/vmstat, which a recording has from its start and its end. */
#define ATTACHMENT_VMSTAT_START "vmstat-start"
#define ATTACHMENT_VMSTAT_END "vmstat-end"

/* Summed over the zones and the recordings; UINT64_MAX unless every recording tells it. */
uint64_t vmstat_growth(const struct session *session, const char *counter);
