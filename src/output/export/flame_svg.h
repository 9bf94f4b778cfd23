/* A flame graph as one SVG file. In a browser it zooms and searches; elsewhere it is a picture. */
#pragma once

#include "analysis/diff.h"
#include "base/sink.h"
#include "output/export/weighing.h"

/* Of the kind that the session shows. Adds the quality note to `notes`, and prints them below. */
void flame_svg_write_profile(const struct profile *profile, enum weighing weighing,
			     string_list *notes, struct sink *sink);

/*
 * Red where a frame's share grew, blue where it fell, and grey within noise. Its width is the mean
 * of both shares, so that what vanished is still seen.
 */
void flame_svg_write_diff(const struct diff *diff, const string_list *notes, struct sink *sink);
