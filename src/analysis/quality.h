/* What is missing from a result: how much, why, and what to do about it. */
#pragma once

#include "pipeline/session.h"

/* Appends one sentence for each thing that is missing from what the session delivered. */
void quality_describe(struct session *session, string_list *notes);

/* Whether a recording has lost data, a gap or damage: what --strict asks. */
bool quality_has_loss(const struct session *session);
