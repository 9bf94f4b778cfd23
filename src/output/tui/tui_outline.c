#include "output/tui/tui_outline.h"

#define LEAST_UNFOLDED_PERCENT 0.5

/* Adds the line, and returns whether it is open. Sets `*unfolds` for what is below it. */
static bool add_line(struct outline *outline, struct outline_line line, bool *unfolds)
{
	bool is_heavy = weight_percent(line.weight, outline->tui->whole) >= LEAST_UNFOLDED_PERCENT;

	*unfolds = line.identity == outline->unfolding || (*unfolds && is_heavy);
	if (*unfolds)
		map_slot(&outline->choices, line.identity)->number = true;
	const union map_value *choice = map_find(&outline->choices, line.identity);

	line.is_open = line.can_open && (choice ? choice->number : line.kind == OUTLINE_HEADING);
	vec_push(&outline->lines, line);
	return line.is_open;
}

static struct outline_line line_for(struct outline *outline, struct outline_line above,
				    struct call_node *node)
{
	call_tree_expand(&outline->tree, node);
	return (struct outline_line){
		.kind = OUTLINE_BRANCH,
		.identity = hash_pair(above.identity,
				      tui_function_identity(outline->tui, node->function)),
		.row = above.row,
		.function = node->function,
		.depth = above.depth + 1,
		.weight = node->total,
		.can_open = node->child_count > 0,
	};
}

static void add_children(struct outline *outline, struct outline_line above, struct call_node *node,
			 bool unfolds)
{
	while (above.kind != OUTLINE_HEADING && node->child_count == 1 &&
	       weight_is_zero(node->own)) {
		node = node->children;
		above = line_for(outline, above, node);
		above.kind = OUTLINE_SEQUEL;
		above.depth--;
		above.can_open = false;
		vec_push(&outline->lines, above);
	}
	for (struct call_node *child = node->children; child < node->children + node->child_count;
	     child++) {
		struct outline_line line = line_for(outline, above, child);
		bool child_unfolds = unfolds;

		if (add_line(outline, line, &child_unfolds))
			add_children(outline, line, child, child_unfolds);
	}
}

/* Just beyond the function: above its innermost call for callers, else below its outermost. */
static uint32_t start_in(const struct path *path, uint32_t function, bool to_callers)
{
	uint32_t step = to_callers ? 1 : (uint32_t)-1, first = to_callers ? 0 : path->count - 1;

	for (uint32_t at = first; at < path->count; at += step)
		if (path->functions[at] == function)
			return at + step;
	return first;
}

static void add_tree(struct outline *outline, const struct histogram_entry *entry,
		     struct outline_line row, bool to_callers, bool unfolds)
{
	static const char *const headings[2][2] = {
		{"stacks, from their roots", "stacks, from their leaves"}, {"calls", "called by"}};
	const struct histogram *histogram = &outline->tui->histogram;
	struct call_tree *tree = &outline->tree;
	struct call_node *root = &tree->root;

	call_tree_begin(tree, to_callers);
	vec_each(use, &entry->uses) {
		const struct path *path = &histogram->paths.items[use->path];

		call_tree_add(tree, path, start_in(path, row.function, to_callers));
	}
	call_tree_expand(tree, root);
	struct outline_line heading = {
		.kind = OUTLINE_HEADING,
		.identity = hash_pair(row.identity, to_callers),
		.row = row.row,
		.function = row.function,
		.depth = 1,
		.heading = headings[row.function != NO_ID][to_callers],
		.weight = root->total,
		.can_open = true,
	};

	if (root->child_count && add_line(outline, heading, &unfolds))
		add_children(outline, heading, root, unfolds);
}

void outline_add_row(struct outline *outline, const struct histogram_entry *entry,
		     struct outline_line row)
{
	bool unfolds = false;

	row.can_open = outline->tui->has_chains && entry->uses.count;
	if (!add_line(outline, row, &unfolds))
		return;
	add_tree(outline, entry, row, true, unfolds);
	add_tree(outline, entry, row, false, unfolds);
}

void outline_free(struct outline *outline)
{
	vec_free(&outline->lines);
	map_free(&outline->choices);
	call_tree_free(&outline->tree);
}
