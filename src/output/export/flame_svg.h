/* A flame graph as one SVG file. In a browser it zooms and searches; elsewhere it is a picture. */
#pragma once

#include "analysis/flame.h"
#include "base/sink.h"

struct flame_svg_options {
	const char *title;
	const char *unit;         /* of the weights, such as "samples" */
	const string_list *notes; /* printed below the graph, or NULL */

	/*
	 * Red where a frame's share grew from FLAME_OLD to FLAME_NEW, blue where it fell. Its width
	 * is the mean of both shares, so that what vanished is still seen.
	 */
	bool differential;

	/* Whether a change is only noise, which stays grey. May be NULL. Weights are by side. */
	bool (*is_noise)(const void *context, const uint64_t weight[2], const uint64_t total[2]);
	const void *context;
};

void flame_svg_write(const struct flame *flame, const struct flame_svg_options *options,
		     struct sink *sink);
