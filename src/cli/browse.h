/* The browser of `sonde report`. */
#pragma once

#include "cli/reading.h"
#include "output/report/report_text.h"
#include "output/tui/tui.h"

/* Whether to open it when the user asked for neither it nor text. */
bool browser_is_default(void);

/* Returns when the user leaves. Sets `failed` and the error if there is no usable terminal. */
void browse(struct reading *reading, struct profile *profile, const struct report_options *text,
	    const struct annotate_options *annotate);
