/*
 * A B+ tree whose nodes count their users and are copied on write. Nodes are split but never
 * joined, so its height follows the logarithm of the number of ranges that were ever set.
 */
#include "machine/range_map.h"

#include "base/alloc.h"

enum { WIDTH = 16 };

/* Above the leaves, an entry's `owner` is a child, and `start` and `end` enclose all of that. */
struct range_node {
	uint32_t users; /* parents and maps */
	uint16_t count; /* never 0 */
	bool is_leaf;
	struct range entries[WIDTH];
};

/* Of the first entry that ends after `address`. Loads that depend on no other are the fastest. */
static size_t index_from(const struct range_node *node, uint64_t address)
{
	size_t index = 0;

	for (size_t i = 0; i < node->count; i++)
		index += node->entries[i].end <= address;
	return index;
}

const struct range *range_map_from(const range_map *map, uint64_t address)
{
	for (const struct range_node *node = map->root; node;) {
		size_t index = index_from(node, address);

		if (index == node->count)
			break;
		if (node->is_leaf)
			return &node->entries[index];
		node = node->entries[index].owner;
	}
	return NULL;
}

const struct range *range_map_find(const range_map *map, uint64_t address)
{
	const struct range *range = range_map_from(map, address);

	return range && range->start <= address ? range : NULL;
}

static struct range_node *new_node(bool is_leaf, const struct range *entries, size_t count)
{
	struct range_node *node = xmalloc(sizeof(*node));

	node->users = 1;
	node->count = (uint16_t)count;
	node->is_leaf = is_leaf;
	memcpy(node->entries, entries, count * sizeof(*entries));
	return node;
}

static struct range entry_for(struct range_node *child)
{
	return (struct range){child->entries[0].start, child->entries[child->count - 1].end,
			      .owner = child};
}

static void release(struct range_node *node)
{
	if (--node->users)
		return;
	for (size_t i = 0; !node->is_leaf && i < node->count; i++)
		release(node->entries[i].owner);
	free(node);
}

/* Exchanges a reference for one to an equal node that may be written to. */
static struct range_node *unshare(struct range_node *node)
{
	if (node->users == 1)
		return node;
	node->users--;
	for (size_t i = 0; !node->is_leaf && i < node->count; i++)
		((struct range_node *)node->entries[i].owner)->users++;
	return new_node(node->is_leaf, node->entries, node->count);
}

/* Something must lie outside. A range that reaches beyond both ends keeps only its head. */
static struct range_node *clear(struct range_node *node, uint64_t start, uint64_t end)
{
	size_t kept = 0;

	node = unshare(node);
	for (size_t i = 0; i < node->count; i++) {
		struct range entry = node->entries[i];

		if (entry.start >= start && entry.end <= end) {
			if (!node->is_leaf)
				release(entry.owner);
			continue;
		}
		if (entry.start < end && entry.end > start) {
			if (!node->is_leaf)
				entry = entry_for(clear(entry.owner, start, end));
			else if (entry.start < start)
				entry.end = start;
			else
				entry.start = end;
		}
		node->entries[kept++] = entry;
	}
	node->count = (uint16_t)kept;
	return node;
}

/* Returns the node's new right neighbour if it was full, and otherwise NULL. */
static struct range_node *add_entry(struct range_node *node, size_t index, struct range entry)
{
	struct range_node *right = NULL;

	if (node->count == WIDTH) {
		node->count = WIDTH / 2;
		right = new_node(node->is_leaf, node->entries + WIDTH / 2, WIDTH / 2);
		if (index > WIDTH / 2) {
			node = right;
			index -= WIDTH / 2;
		}
	}
	memmove(node->entries + index + 1, node->entries + index,
		(node->count++ - index) * sizeof(entry));
	node->entries[index] = entry;
	return right;
}

/* Puts a range where an unshared node has none. Returns as add_entry() does. */
static struct range_node *insert_below(struct range_node *node, struct range range)
{
	size_t index = index_from(node, range.start);

	if (node->is_leaf)
		return add_entry(node, index, range);
	index -= index == node->count;
	struct range_node *child = unshare(node->entries[index].owner);
	struct range_node *right = insert_below(child, range);

	node->entries[index] = entry_for(child);
	return right ? add_entry(node, index + 1, entry_for(right)) : NULL;
}

static void insert(range_map *map, struct range range)
{
	if (!map->root) {
		map->root = new_node(true, &range, 1);
		return;
	}
	struct range_node *left = unshare(map->root), *right = insert_below(left, range);

	map->root = right ? new_node(false, (struct range[]){entry_for(left), entry_for(right)}, 2)
			  : left;
}

void range_map_set(range_map *map, struct range range)
{
	const struct range *first = range_map_from(map, range.start);

	if (range.start >= range.end)
		return;
	if (first && first->start < range.end) {
		struct range old = *first, whole = entry_for(map->root);

		if (whole.start >= range.start && whole.end <= range.end)
			range_map_free(map);
		else
			map->root = clear(map->root, range.start, range.end);
		if (old.start < range.start && old.end > range.end)
			insert(map, (struct range){range.end, old.end, old.bias, old.owner});
	}
	if (range.owner)
		insert(map, range);
}

range_map range_map_copy(const range_map *map)
{
	if (map->root)
		map->root->users++;
	return *map;
}

void range_map_free(range_map *map)
{
	if (map->root)
		release(map->root);
	map->root = NULL;
}

void range_map_move_owners(range_map *map, void *(*moved)(void *context, void *owner),
			   void *context, struct map *seen)
{
	struct range_node *node = map->root;

	if (!node || (node->users > 1 && map_slot(seen, (uintptr_t)node)->number++))
		return;
	for (struct range *entry = node->entries; entry < node->entries + node->count; entry++) {
		if (node->is_leaf)
			entry->owner = moved(context, entry->owner);
		else
			range_map_move_owners(&(range_map){entry->owner}, moved, context, seen);
	}
}
