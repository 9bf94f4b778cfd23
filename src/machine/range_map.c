/*
 * An AVL tree whose nodes count their users and are copied on write. Every function that returns a
 * tree consumes the references that it is given.
 */
#include "machine/range_map.h"

#include "base/alloc.h"

enum side { BELOW, ABOVE };

struct range_node {
	struct range_node *child[2];
	struct range range;
	uint32_t users; /* parents and maps */
	int32_t height;
};

const struct range *range_map_from(const range_map *map, uint64_t address)
{
	const struct range *first = NULL;

	for (const struct range_node *node = map->root; node;) {
		if (node->range.end <= address) {
			node = node->child[ABOVE];
			continue;
		}
		first = &node->range;
		if (first->start <= address)
			break;
		node = node->child[BELOW];
	}
	return first;
}

const struct range *range_map_find(const range_map *map, uint64_t address)
{
	const struct range *range = range_map_from(map, address);

	return range && range->start <= address ? range : NULL;
}

static struct range_node *new_node(struct range range)
{
	struct range_node *node = xmalloc(sizeof(*node));

	*node = (struct range_node){.range = range, .users = 1, .height = 1};
	return node;
}

static struct range_node *share(struct range_node *node)
{
	if (node)
		node->users++;
	return node;
}

static void release(struct range_node *node)
{
	if (!node || --node->users)
		return;
	release(node->child[BELOW]);
	release(node->child[ABOVE]);
	free(node);
}

/* The same tree with a root that may be written to. */
static struct range_node *unshare(struct range_node *node)
{
	if (node->users == 1)
		return node;
	struct range_node *copy = new_node(node->range);

	copy->child[BELOW] = share(node->child[BELOW]);
	copy->child[ABOVE] = share(node->child[ABOVE]);
	copy->height = node->height;
	node->users--;
	return copy;
}

static int height(const struct range_node *node)
{
	return node ? node->height : 0;
}

static struct range_node *measure(struct range_node *node)
{
	node->height = 1 + MAX(height(node->child[BELOW]), height(node->child[ABOVE]));
	return node;
}

/* The child on `side` becomes the root. */
static struct range_node *rotate(struct range_node *node, enum side side)
{
	struct range_node *root = unshare(node->child[side]);

	node->child[side] = root->child[!side];
	root->child[!side] = measure(node);
	return measure(root);
}

/* Balances an unshared node whose children are balanced, but may be of any heights. */
static struct range_node *balance(struct range_node *node)
{
	enum side tall = height(node->child[ABOVE]) > height(node->child[BELOW]) ? ABOVE : BELOW;

	if (height(node->child[tall]) <= height(node->child[!tall]) + 1)
		return measure(node);
	/* The node sinks along the inner edge of its taller child, to where the heights match. */
	struct range_node *root = unshare(node->child[tall]);

	node->child[tall] = root->child[!tall];
	root->child[!tall] = node = balance(node);
	if (height(node) <= height(root->child[tall]) + 1)
		return measure(root);
	if (height(node->child[tall]) > height(node->child[!tall]))
		root->child[!tall] = rotate(node, tall);
	return rotate(root, !tall);
}

static bool reaches(struct range range, enum side side, uint64_t address)
{
	return side == BELOW ? range.start < address : range.end > address;
}

/* What the tree has on one side of `address`. */
static struct range_node *keep(struct range_node *node, enum side side, uint64_t address)
{
	if (!node)
		return NULL;
	if (!reaches(node->range, side, address)) {
		struct range_node *rest = share(node->child[side]);

		release(node);
		return keep(rest, side, address);
	}
	node = unshare(node);
	if (side == BELOW)
		node->range.end = MIN(node->range.end, address);
	else
		node->range.start = MAX(node->range.start, address);
	node->child[!side] = keep(node->child[!side], side, address);
	return balance(node);
}

/* What the child on `side`, and the node's own range, have on that side of `address`. */
static struct range_node *keep_beside(const struct range_node *node, enum side side,
				      uint64_t address)
{
	struct range_node *half = new_node(node->range);

	half->child[side] = node->child[side];
	return keep(half, side, address);
}

static struct range_node *remove_root(struct range_node *node)
{
	const struct range *next = range_map_from(&(range_map){node->child[ABOVE]}, 0);

	if (!next) {
		struct range_node *rest = node->child[BELOW];

		free(node);
		return rest;
	}
	node->range = *next;
	node->child[ABOVE] = keep(node->child[ABOVE], ABOVE, node->range.end);
	return balance(node);
}

static struct range_node *set(struct range_node *node, const struct range *range)
{
	if (!node)
		return range->owner ? new_node(*range) : NULL;
	node = unshare(node);
	if (range->end <= node->range.start || range->start >= node->range.end) {
		enum side side = range->start >= node->range.end ? ABOVE : BELOW;

		node->child[side] = set(node->child[side], range);
		return balance(node);
	}
	node->child[BELOW] = keep_beside(node, BELOW, range->start);
	node->child[ABOVE] = keep_beside(node, ABOVE, range->end);
	node->range = *range;
	return range->owner ? balance(node) : remove_root(node);
}

void range_map_set(range_map *map, struct range range)
{
	if (range.start < range.end)
		map->root = set(map->root, &range);
}

range_map range_map_copy(const range_map *map)
{
	return (range_map){share(map->root)};
}

void range_map_free(range_map *map)
{
	release(map->root);
	map->root = NULL;
}

void range_map_move_owners(range_map *map, void *(*moved)(void *context, void *owner),
			   void *context, struct map *seen)
{
	struct range_node *node = map->root;

	if (!node || (node->users > 1 && map_slot(seen, (uintptr_t)node)->number++))
		return;
	node->range.owner = moved(context, node->range.owner);
	range_map_move_owners(&(range_map){node->child[BELOW]}, moved, context, seen);
	range_map_move_owners(&(range_map){node->child[ABOVE]}, moved, context, seen);
}
