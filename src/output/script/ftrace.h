/* `sonde script` in the layout of `trace-cmd report`. */
#pragma once

#include "output/script/script.h"

struct script_printer *script_ftrace_new(struct session *session,
					 const struct script_options *options, struct sink *sink);
