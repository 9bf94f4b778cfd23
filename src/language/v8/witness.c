#include "language/v8/witness.h"

enum { MOST_AT_ONCE = 64, MOST_BYTES = V8_HEAD_BYTES + sizeof(v8_tagged) };

static struct iovec range_at(uint64_t address, size_t size)
{
	return (struct iovec){(void *)(uintptr_t)address, size};
}

struct v8_witness v8_witness_of(uint64_t address, struct bytes bytes,
				const struct v8_script *script, uint64_t now)
{
	struct v8_witness witness = {
		{range_at(address, bytes.size)}, .seen_at = now, .asked_at = now};
	uint8_t all[MOST_BYTES];

	assert(bytes.size <= V8_HEAD_BYTES);
	memcpy(all, bytes.data, bytes.size);
	if (script) {
		witness.ranges[1] = range_at(script->self - 1 + V8_SCRIPT_ID, sizeof(script->id));
		memcpy(all + bytes.size, &script->id, sizeof(script->id));
	}
	witness.digest = hash_bytes(all, bytes.size + witness.ranges[1].iov_len);
	return witness;
}

void v8_witness_summon(struct v8_witness *witness, uint64_t time, uint64_t now,
		       v8_witness_list *list)
{
	if (witness->asked_at >= time || witness->testimony == V8_CHANGED)
		return;
	witness->asked_at = now;
	vec_push(list, witness);
}

/* Returns how many have answered: reading stops at the first that cannot. */
static size_t ask_some(struct target_memory *memory, struct v8_witness *const *witnesses,
		       size_t count)
{
	struct iovec ranges[MOST_AT_ONCE][2];
	uint8_t bytes[MOST_AT_ONCE * MOST_BYTES];

	for (size_t i = 0; i < count; i++)
		memcpy(ranges[i], witnesses[i]->ranges, sizeof(ranges[i]));
	size_t size =
		target_gather(memory, ranges[0], 2 * count, (struct iovec){bytes, sizeof(bytes)});
	struct cursor in = cursor_over(bytes_of(bytes, size), false);

	for (size_t i = 0; i < count; i++) {
		struct v8_witness *witness = witnesses[i];
		struct bytes now = cursor_bytes(&in, ranges[i][0].iov_len + ranges[i][1].iov_len);

		if (in.failed) {
			witness->testimony = V8_UNREADABLE;
			return i + 1;
		}
		if (hash_bytes(now.data, now.size) != witness->digest) {
			witness->testimony = V8_CHANGED;
			continue;
		}
		witness->testimony = V8_UNCHANGED;
		witness->seen_at = witness->asked_at;
	}
	return count;
}

void v8_witnesses_ask(struct target_memory *memory, v8_witness_list *list)
{
	for (size_t done = 0; done < list->count;)
		done += ask_some(memory, list->items + done, MIN(list->count - done, MOST_AT_ONCE));
	list->count = 0;
}
