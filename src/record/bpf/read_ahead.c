#include "record/bpf/read_ahead.h"

#include "base/proc.h"

enum { MOST_STACK_WORDS = (256 << 10) / 8 };

static bool is_in_mapping(const struct chunk_request *request, uint64_t address)
{
	return address >= request->start && address < request->end;
}

static void wish_for(struct read_ahead *ahead, struct chunk_request request, uint64_t address)
{
	request.key.place = (address - request.bias) >> CHUNK_BITS << CHUNK_BITS << 2;
	vec_push(&ahead->wishes, request);
}

/* The task has run on, so this is only a hint. */
static bool read_deep_stack(struct read_ahead *ahead, const struct chunk_request *request)
{
	vec_reserve(&ahead->stack, MOST_STACK_WORDS);
	ahead->stack.count = process_memory_read((int32_t)request->tid, request->sp / 8 * 8,
						 ahead->stack.items, 8 * MOST_STACK_WORDS) /
			     8;
	for (size_t i = ahead->copy_bytes / 8; i < ahead->stack.count; i++)
		if (is_in_mapping(request, ahead->stack.items[i]))
			return true;
	return false;
}

void read_ahead_note(struct read_ahead *ahead, const struct chunk_request *request)
{
	SCOPED(map_free) struct map chunks = {0};
	uint64_t segment = request->key.file + request->start - request->bias;

	if (!read_deep_stack(ahead, request))
		return;
	if (map_slot(&ahead->whole_segments, segment)->number++ == 0) {
		wish_for(ahead, *request, request->end - 1);
		for (uint64_t at = request->start; at < request->end; at += 1 << CHUNK_BITS)
			wish_for(ahead, *request, at);
	}
	vec_each(word, &ahead->stack)
		if (is_in_mapping(request, *word) &&
		    map_slot(&chunks, (*word - request->bias) >> CHUNK_BITS)->number++ == 0)
			wish_for(ahead, *request, *word);
}

void read_ahead_free(struct read_ahead *ahead)
{
	vec_free(&ahead->wishes);
	map_free(&ahead->whole_segments);
	vec_free(&ahead->stack);
}
