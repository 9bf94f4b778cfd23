/* The option for how language frames are shown, for the commands that read and for `top`. */
#pragma once

#include "cli/options.h"
#include "stack/weave.h"

/* Fits OPT_CALLBACK, with an enum weave_view. */
static inline bool show_native_frames(void *view, const char *none, struct error *err)
{
	(void)none, (void)err;
	*(enum weave_view *)view = WEAVE_NATIVE;
	return true;
}

#define OPT_NATIVE_FRAMES(view)                                                                  \
	OPT_CALLBACK(0, "native-frames", show_native_frames, TYPED(enum weave_view, view), NULL, \
		     "Keep the run time's frames among Python, Java or JavaScript")
