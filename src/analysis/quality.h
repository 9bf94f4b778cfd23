/* What is missing from a result: how much, why, and what to do about it. */
#pragma once

#include "analysis/histogram.h"

/* Appends one sentence for each thing that is missing from what the session delivered. */
void quality_describe(struct session *session, string_list *notes);

/* The same, with the stacks of some rows of a profile in place of all that were delivered. */
void quality_describe_rows(const struct profile *profile, const struct histogram_options *rows,
			   string_list *notes);

/* For a result that shows one kind at a time. `by_kind` has a list for each of the session's. */
void quality_describe_by_kind(struct session *session, string_list *shared, string_list *by_kind);

/* The same for what the session's filter could not ask, or has left. */
void quality_describe_choice(const struct session *session, string_list *notes);

/* Whether a recording has lost data, a gap or damage: what --strict asks. */
bool quality_has_loss(const struct session *session);
