/*
 * Whose record does the frame pointer point at, in code that has no rule? Code that never sets the
 * register inherits an older frame's. That record is as valid as any, and skips the callers
 * between.
 */
#pragma once

#include "unwind/step.h"

enum frame_owner {
	OWNER_SELF,
	OWNER_CALLER_OR_SELF, /* the code keeps records, but may be in a prologue or an epilogue */
	OWNER_UNKNOWN,
	OWNER_NEEDLESS, /* there is a rule after all */
};

/* For the last frame. `rule` is set with OWNER_NEEDLESS. */
enum frame_owner frame_owner_judge(struct walk *walk, struct rule *rule);
