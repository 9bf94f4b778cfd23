/* Names generated code in a live session, from the files that its JIT is still writing. */
#pragma once

#include "pipeline/session.h"
#include "record/file/jit_follower.h"

/* Gives the sample a stack with the names that are known by now. */
void jit_name_sample(struct jit_follower *follower, struct session *session,
		     struct resolved_event *resolved);
