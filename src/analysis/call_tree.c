#include "analysis/call_tree.h"

/* One path on its way down the tree. Those at the same node form a list. */
struct call_walker {
	const uint32_t *functions;
	uint32_t count, at; /* the next function; beyond the path at either end when it is done */
	struct weight weight;
	uint32_t next;
};

void call_tree_begin(struct call_tree *tree, bool to_callers)
{
	arena_free(&tree->nodes);
	tree->to_callers = to_callers;
	tree->walkers.count = 0;
	tree->root = (struct call_node){.function = NO_ID, .first_walker = NO_ID};
}

void call_tree_add(struct call_tree *tree, const struct path *path, uint32_t start)
{
	vec_push(&tree->walkers, (struct call_walker){path->functions, path->count, start,
						      path->weight, tree->root.first_walker});
	tree->root.first_walker = (uint32_t)tree->walkers.count - 1;
	weight_add(&tree->root.total, path->weight);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct call_node *a = left, *b = right;

	return a->total.period != b->total.period ? COMPARE(b->total.period, a->total.period)
						  : COMPARE(a->function, b->function);
}

static struct call_node *child_for(struct call_tree *tree, uint32_t function)
{
	uint32_t *number = vec_slot(&tree->child_by_function, function);

	if (!*number) {
		vec_push(&tree->found,
			 (struct call_node){.function = function, .first_walker = NO_ID});
		*number = (uint32_t)tree->found.count;
	}
	return &tree->found.items[*number - 1];
}

void call_tree_expand(struct call_tree *tree, struct call_node *node)
{
	uint32_t step = tree->to_callers ? 1 : (uint32_t)-1;

	if (node->expanded)
		return;
	tree->found.count = 0;
	for (uint32_t index = node->first_walker, next; index != NO_ID; index = next) {
		struct call_walker *walker = &tree->walkers.items[index];

		next = walker->next;
		if (walker->at >= walker->count) {
			weight_add(&node->own, walker->weight);
			continue;
		}
		struct call_node *child = child_for(tree, walker->functions[walker->at]);

		weight_add(&child->total, walker->weight);
		walker->at += step;
		walker->next = child->first_walker;
		child->first_walker = index;
	}
	vec_each(child, &tree->found)
		tree->child_by_function.items[child->function] = 0;
	vec_sort(&tree->found, heaviest_first);
	node->children =
		arena_copy(&tree->nodes, tree->found.items, tree->found.count * sizeof(*node));
	node->child_count = (uint32_t)tree->found.count;
	node->expanded = true;
}

void call_tree_free(struct call_tree *tree)
{
	vec_free(&tree->walkers);
	vec_free(&tree->child_by_function);
	vec_free(&tree->found);
	arena_free(&tree->nodes);
}
