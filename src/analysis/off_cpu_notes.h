/* What a wall-clock profile lacks, in words. */
#pragma once

#include "run/session.h"

/* Appends nothing for other recordings. */
void off_cpu_describe(const struct stream *stream, string_list *notes);
