#include "record/bpf/kernel/span_slots.h"

__noinline int span_consider(struct search *search, uint32_t slot, uint64_t word)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!search || !span || span->owner != search->owner ||
	    (word & SLOT_STATE_MASK) == SLOT_ORPHAN)
		return 0;
	if (span->tag == search->tag) {
		search->same = slot;
		search->same_word = word;
	} else if (span->level >= search->inner_level) {
		search->inner = slot;
		search->inner_level = span->level + 1;
	}
	return 0;
}

/* An owner is a hash, and all its spans are in one bucket. */
__noinline int span_search(struct search *search)
{
	if (!search)
		return 0;
	uint32_t index = (uint32_t)search->owner % span_settings.bucket_count;
	const volatile struct span_bucket *bucket = ITEM(span_buckets, index);
	uint64_t hash = search->owner >> 32;

	search->same = search->inner = search->vacant = NO_SLOT;
	search->inner_level = 0;
	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		uint64_t word = bucket->words[i];

		if (word >> 32 == hash)
			span_consider(search, index * SLOTS_IN_BUCKET + i, word);
	}
	return 0;
}

static __always_inline uint64_t *word_of(uint32_t slot)
{
	struct span_bucket *bucket = ITEM(span_buckets, slot / SLOTS_IN_BUCKET);

	return bucket ? &bucket->words[slot % SLOTS_IN_BUCKET] : NULL;
}

__noinline int slot_take(uint32_t slot, uint64_t expected)
{
	uint64_t *word = word_of(slot), told = (expected & ~(uint64_t)SLOT_STATE_MASK) | SLOT_TOLD;

	if (!word)
		return 0;
	if (__sync_val_compare_and_swap(word, expected, SLOT_BUSY) == expected)
		return (int)(expected & SLOT_STATE_MASK);
	return __sync_val_compare_and_swap(word, told, SLOT_BUSY) == told ? SLOT_TOLD : 0;
}

__noinline int slot_release(uint32_t slot, uint64_t value)
{
	uint64_t *word = word_of(slot);

	return word && __sync_val_compare_and_swap(word, SLOT_BUSY, value) == SLOT_BUSY;
}

__noinline int slot_take_vacant(struct search *search)
{
	if (!search)
		return false;
	uint32_t index = (uint32_t)search->owner % span_settings.bucket_count;
	struct span_bucket *bucket = ITEM(span_buckets, index);

	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		if (!bucket->words[i] &&
		    !__sync_val_compare_and_swap(&bucket->words[i], 0, SLOT_BUSY)) {
			search->vacant = index * SLOTS_IN_BUCKET + i;
			return true;
		}
	}
	return false;
}

__noinline int span_orphan(uint32_t slot, uint64_t word, uint64_t owner)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!span || span->owner != owner || (word & SLOT_STATE_MASK) == SLOT_ORPHAN)
		return 0;
	int state = slot_take(slot, word);

	return state && slot_release(slot, state == SLOT_HELD ? word - SLOT_HELD + SLOT_ORPHAN : 0);
}

/* The next task at this address must not find these spans. */
SEC("raw_tp/sched_process_free")
int forget_thread(struct bpf_raw_tracepoint_args *context)
{
	uint64_t owner = as_owner(context->args[0]);
	uint32_t index = (uint32_t)owner % span_settings.bucket_count;
	const volatile struct span_bucket *bucket = ITEM(span_buckets, index);

	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		uint64_t word = bucket->words[i];

		if (word >> 32 == owner >> 32)
			span_orphan(index * SLOTS_IN_BUCKET + i, word, owner);
	}
	return 0;
}
