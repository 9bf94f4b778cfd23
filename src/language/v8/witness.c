#include "language/v8/witness.h"

enum { MOST_AT_ONCE = 96 };

static uint64_t add_to_digest(uint64_t digest, struct bytes bytes)
{
	return hash_pair(digest, hash_bytes(bytes.data, bytes.size));
}

void v8_witness_add(struct v8_witness *witness, v8_tagged object, size_t offset, struct bytes bytes)
{
	assert(witness->range_count < V8_WITNESS_RANGES && bytes.size <= V8_HEAD_BYTES);
	witness->ranges[witness->range_count++] =
		(struct iovec){(void *)(uintptr_t)(object - 1 + offset), bytes.size};
	witness->digest = add_to_digest(witness->digest, bytes);
}

void v8_witness_summon(struct v8_witness *witness, uint64_t time, uint64_t now,
		       v8_witness_list *list)
{
	if (witness->asked_at >= time || witness->testimony == V8_CHANGED)
		return;
	witness->asked_at = now;
	vec_push(list, witness);
}

static void hear(struct v8_witness *witness, struct cursor *in)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < witness->range_count; i++)
		digest = add_to_digest(digest, cursor_bytes(in, witness->ranges[i].iov_len));
	witness->testimony = in->failed                  ? V8_UNREADABLE
			     : digest == witness->digest ? V8_UNCHANGED
							 : V8_CHANGED;
	if (witness->testimony == V8_UNCHANGED)
		witness->seen_at = witness->asked_at;
}

/* Returns how many have answered: reading stops at the first that cannot. */
static size_t ask_some(struct target_memory *memory, struct v8_witness *const *witnesses,
		       size_t count)
{
	struct iovec ranges[MOST_AT_ONCE * V8_WITNESS_RANGES] = {0};
	uint8_t bytes[COUNT_OF(ranges) * V8_HEAD_BYTES];
	size_t range_count = 0, heard = 0;

	for (size_t i = 0; i < count; i++)
		for (size_t k = 0; k < witnesses[i]->range_count; k++)
			ranges[range_count++] = witnesses[i]->ranges[k];
	size_t size =
		target_gather(memory, ranges, range_count, (struct iovec){bytes, sizeof(bytes)});

	for (struct cursor in = cursor_over(bytes_of(bytes, size), false);
	     heard < count && !in.failed;)
		hear(witnesses[heard++], &in);
	return heard;
}

void v8_witnesses_ask(struct target_memory *memory, v8_witness_list *list)
{
	for (size_t done = 0; done < list->count;)
		done += ask_some(memory, list->items + done, MIN(list->count - done, MOST_AT_ONCE));
	list->count = 0;
}
