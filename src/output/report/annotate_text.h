/* An annotation as lines of text, for `sonde annotate` and the browser. */
#pragma once

#include "analysis/annotate.h"
#include "output/terminal_colour.h"

struct listing_style {
	bool hides_source; /* no source lines between the instructions */
	bool shows_counts; /* samples in place of percentages */
};

struct listing_line {
	const char *text; /* escaped */
	enum colour colour;
	uint32_t instruction; /* the one that it shows, or a source line's hottest; or NO_ID */
	bool is_instruction;
};

struct listing {
	VEC(struct listing_line) lines;
	size_t gutter; /* the column of the mark on jump targets */
	struct arena arena;
};

/* `whole` is the weight of all samples. */
void listing_build(struct listing *listing, const struct annotation *annotation,
		   struct weight whole, struct listing_style style);
void listing_free(struct listing *listing);
