/* Joins one recording's tracepoint formats with its kernel's types and symbols. */
#pragma once

#include "pipeline/session.h"

struct formats *formats_new(struct stream *stream, const struct session_options *options);
void formats_free(struct formats *formats);

struct trace_catalog *formats_catalog(struct formats *formats);

/* Why the kernel's types could not be read; NULL if they were, or were not needed. */
const char *formats_types_failure(const struct formats *formats);

/* The format of a tracepoint's sample, or NULL. The catalog learns what it can from the sample. */
const struct trace_format *formats_admit(struct formats *formats, const struct event *event);

/* Learns from records still to come, if the file can be read twice, so that early ones print whole.
 */
void formats_look_ahead(struct formats *formats, const struct trace_format *format);
