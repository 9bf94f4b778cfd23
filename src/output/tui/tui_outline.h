/* The callers and callees below a row of the browser's table, as far as they are opened. */
#pragma once

#include "output/tui/tui_state.h"

enum outline_kind {
	OUTLINE_ROW,
	OUTLINE_HEADING,
	OUTLINE_BRANCH,
	OUTLINE_SEQUEL, /* the only caller or callee of the line above, in all its samples */
};

struct outline_line {
	enum outline_kind kind;
	uint64_t identity; /* survives a change of the profile */
	uint32_t row, function, depth;
	const char *heading;
	struct weight weight;
	bool can_open, is_open;
};

struct outline {
	const struct tui *tui;
	VEC(struct outline_line) lines;
	struct map choices; /* by identity: whether the user opened or closed the line */
	uint64_t unfolding; /* a line to open with all that is heavy below it, or 0 */
	struct call_tree tree;
};

/* `function` is NO_ID for a row that is not one function. */
void outline_add_row(struct outline *outline, const struct histogram_entry *entry,
		     struct outline_line row);
void outline_free(struct outline *outline);
