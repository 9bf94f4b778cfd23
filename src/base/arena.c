#include "base/arena.h"

#include "base/alloc.h"
#include "base/buf.h"

enum { FIRST_BLOCK_SIZE = 1 << 10, LARGEST_BLOCK_SIZE = (2 << 20) - sizeof(void *) };

struct arena_block {
	struct arena_block *next;
	uint64_t data[];
};

static void *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block =
		(size == LARGEST_BLOCK_SIZE ? xcalloc_table : xcalloc)(1, sizeof(*block) + size);

	block->next = arena->blocks;
	arena->blocks = block;
	return block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = ALIGN_UP(MAX(size, 1), 8);
	if (UNLIKELY(size > arena->left)) {
		size_t doubled = MAX(arena->block_size * 2, FIRST_BLOCK_SIZE);

		arena->block_size = MIN(doubled, LARGEST_BLOCK_SIZE);
		if (size > arena->block_size / 2)
			return add_block(arena, size);
		arena->next = add_block(arena, arena->block_size);
		arena->current = arena->blocks;
		arena->left = arena->block_size;
	}
	void *result = arena->next;

	arena->next += size;
	arena->left -= size;
	return result;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
	return arena_copy(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	SCOPED_BUF text = {0};
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return arena_copy(arena, text.data, text.size);
}

void arena_clear(struct arena *arena)
{
	struct arena_block *current = arena->current;

	for (struct arena_block *block = arena->blocks, *next; block; block = next) {
		next = block->next;
		if (block != current)
			free(block);
	}
	if ((arena->blocks = current)) {
		size_t used = (size_t)(arena->next - (uint8_t *)current->data);

		current->next = NULL;
		arena->next = memset(current->data, 0, used);
		arena->left += used;
	}
}

void arena_free(struct arena *arena)
{
	arena->current = NULL;
	arena_clear(arena);
	*arena = (struct arena){0};
}
