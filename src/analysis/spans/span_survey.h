/*
 * What pairing needs to know ahead of the stream. A file is read a second time for it, but only
 * when an answer depends on that.
 */
#pragma once

#include "analysis/spans/loss_windows.h"
#include "run/session.h"

/* The source is borrowed. */
struct survey *survey_new(struct source *source);
void survey_free(struct survey *survey);

/* Adds all of the recording's losses. False for what can be read only once, such as a pipe. */
bool survey_find_losses(const struct survey *survey, struct loss_windows *losses);

/*
 * Whether the event "system:name" was being recorded. A trace.dat does not say, so there it must
 * occur at least once.
 */
bool survey_has_event(struct survey *survey, const char *name);

/* Whether its events are known before it is read. A pipe and a trace.dat name them as they come. */
static inline bool stream_lists_events(const struct stream *stream)
{
	return stream->source->bytes_total && stream->kinds.count &&
	       !streq(stream->recording->format, "trace.dat");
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
