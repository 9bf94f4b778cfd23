/* The call tree of one histogram entry. A node is expanded only when it is looked into. */
#pragma once

#include "analysis/histogram.h"

struct call_node {
	uint32_t function; /* NO_ID for the root, which stands for the entry */
	struct weight total;
	struct weight own;          /* of the paths that end here; set by call_tree_expand() */
	struct call_node *children; /* heaviest first; set by call_tree_expand() */
	uint32_t child_count;
	bool expanded;
	uint32_t first_walker;
};

/* All zeroes is empty. It can be begun again, which ends the former tree's nodes. */
struct call_tree {
	bool to_callers;
	struct call_node root;
	VEC(struct call_walker) walkers;
	VEC(uint32_t) child_by_function;
	VEC(struct call_node) found;
	struct arena nodes;
};

void call_tree_begin(struct call_tree *tree, bool to_callers);

/* Before any node is expanded. The path's function at `start` is a child of the root. */
void call_tree_add(struct call_tree *tree, const struct path *path, uint32_t start);

void call_tree_expand(struct call_tree *tree, struct call_node *node);
void call_tree_free(struct call_tree *tree);
