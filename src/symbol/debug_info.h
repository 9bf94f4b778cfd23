/*
 * The inlined calls and source lines of one image, from its DWARF. Each unit and each function is
 * indexed once, when an address first falls in it.
 */
#pragma once

#include "symbol/namer.h"
#include "symbol/symbolizer.h"

typedef VEC(struct source_frame) source_frames;

/* NULL if the image has no DWARF. Without a namer, names stay mangled. */
struct debug_info *debug_info_open(struct image *image, struct namer *namer, bool with_lines);
void debug_info_close(struct debug_info *info);

/*
 * Appends the frames at a link-time address, innermost first: with `with_inlines` any inlined ones,
 * and always one for the real function, which is left without a name.
 */
void debug_info_find(struct debug_info *info, uint64_t address, bool with_inlines,
		     source_frames *frames);
