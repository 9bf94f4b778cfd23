/* What the commands that show spans share: their options, and the choice of spans by those. */
#pragma once

#include "cli/reading.h"
#include "output/spans/span_rows.h"

/* The tables point into this struct, so it must not move. */
struct span_flags {
	struct span_view view;
	struct option row_options[3], summary_options[3];
};

void span_flags_init(struct span_flags *flags, struct sink *out);

/* Call it before opening. It takes over the filters that would part a begin from its end. */
void span_flags_prepare(struct span_flags *flags, struct reading *reading);

/* As reading_next(). While a pipe is silent, it shows the spans that need wait no longer. */
bool span_reading_next(struct reading *reading, struct pairing *pairing,
		       struct resolved_event *resolved);

void span_flags_warn_of_hidden(const struct span_flags *flags);

/* Warns of what the spans cannot show, then does as reading_finish(). */
int span_flags_finish(const struct span_flags *flags, struct reading *reading);
