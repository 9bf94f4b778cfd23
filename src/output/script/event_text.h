/* Parts of `sonde script`'s text: a sample's further fields, and the other events. */
#pragma once

#include "output/script/script.h"

/* A tracepoint's message, or with `raw` its fields, escaped and on one line. */
void event_text_put_message(const struct resolved_event *resolved, bool raw, struct buf *out);

/* Such as "12 short waits, woken by cat 7/7"; nothing for a wait of which no more is known. */
void event_text_put_wait(const struct session *session, const struct resolved_event *resolved,
			 struct buf *out);

/* The fields that perf prints before the sample's address. `fields` holds enum script_field. */
void event_text_put_data_access(const struct resolved_event *resolved, uint32_t fields,
				struct buf *out);

/* And those that it prints after. */
void event_text_put_details(struct locations *locations, const struct resolved_event *resolved,
			    uint32_t fields, struct buf *out);

bool event_text_is_shown(const struct script_options *options, const struct event *event);

/* Such as "PERF_RECORD_COMM: ls:7/7", for an event that is shown. */
void event_text_put_record(const struct event *event, struct buf *out);

/* The time column of a sample that has ticks. */
void event_text_put_ticks(const struct event *event, struct buf *out);
