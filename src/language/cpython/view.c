#include "language/cpython/view.h"

enum {
	BLOCK_BYTES = 1024,
	MOST_BLOCKS = 1024, /* IOV_MAX */
	OLDEST = 6,         /* about as many blocks in a call cost what a further call does */
};

static int by_address(const void *left, const void *right)
{
	const struct view_block *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static void drop_old_blocks(view_blocks *blocks)
{
	size_t kept = 0;

	vec_each(block, blocks)
		if (block->age++ < OLDEST)
			blocks->items[kept++] = *block;
	blocks->count = kept;
}

static void add_range(struct view *view, uint64_t address)
{
	struct iovec *last = view->ranges.count ? vec_last(&view->ranges) : NULL;

	if (last && (uintptr_t)last->iov_base + last->iov_len == address)
		last->iov_len += BLOCK_BYTES;
	else
		vec_push(&view->ranges, (struct iovec){(void *)(uintptr_t)address, BLOCK_BYTES});
}

void view_open(struct view *view, view_blocks *blocks)
{
	drop_old_blocks(blocks);
	vec_sort(blocks, by_address);
	view->blocks = blocks;
	view->sorted_count = blocks->count;
	view->contents.size = view->ranges.count = 0;
	vec_each(block, blocks)
		add_range(view, block->address);
	size_t size = blocks->count * BLOCK_BYTES;
	struct iovec to = {buf_extend(&view->contents, size), size};
	size_t done =
		size ? target_gather(view->memory, view->ranges.items, view->ranges.count, to) : 0;

	for (size_t i = 0; i < blocks->count; i++)
		blocks->items[i].is_read = i < done / BLOCK_BYTES;
	/* This one has been unmapped, and would end the next call too. */
	if (done < size)
		blocks->items[done / BLOCK_BYTES].age = OLDEST;
}

void view_free(struct view *view)
{
	buf_free(&view->contents);
	vec_free(&view->ranges);
}

/* The count of blocks if it is not among them. */
static size_t find_block(const struct view *view, uint64_t address)
{
	const view_blocks *blocks = view->blocks;
	size_t at = COUNT_LEADING(i, view->sorted_count, blocks->items[i].address < address);

	if (at < view->sorted_count && blocks->items[at].address == address)
		return at;
	for (at = blocks->count; at > view->sorted_count; at--)
		if (blocks->items[at - 1].address == address)
			return at - 1;
	return blocks->count;
}

static bool read_in_block(struct view *view, uint64_t address, void *to, size_t size)
{
	uint64_t start = address - address % BLOCK_BYTES;
	size_t index = find_block(view, start);

	if (index == MOST_BLOCKS)
		return target_read(view->memory, address, to, size);
	if (index == view->blocks->count) {
		vec_push(view->blocks, (struct view_block){start, .age = OLDEST});
		buf_extend(&view->contents, BLOCK_BYTES);
	}
	struct view_block *block = &view->blocks->items[index];
	char *contents = view->contents.data + index * BLOCK_BYTES;

	if (!block->is_read && !target_read(view->memory, start, contents, BLOCK_BYTES))
		return false;
	*block = (struct view_block){start, .is_read = true};
	memcpy(to, contents + (address - start), size);
	return true;
}

bool view_read(struct view *view, uint64_t address, void *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, BLOCK_BYTES - (address + done) % BLOCK_BYTES);
		if (!read_in_block(view, address + done, (char *)to + done, part))
			return false;
	}
	return true;
}
