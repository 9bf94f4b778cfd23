/* The table of open spans. Programs on all CPUs and the recorder use it at once, without a lock. */
#pragma once

#include "record/bpf/kernel/span_table.h"
#include "record/bpf/kernel/types.h"

#define NO_SLOT UINT32_MAX

extern const volatile struct span_settings span_settings;

/* The recorder gives each its size. */
#define SPAN_ARRAY(name, value_type, flags)       \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__uint(max_entries, 1);           \
		__type(key, uint32_t);            \
		__type(value, value_type);        \
	} name SEC(".maps") __weak

SPAN_ARRAY(span_buckets, struct span_bucket, BPF_F_MMAPABLE);
SPAN_ARRAY(open_spans, struct open_span, BPF_F_MMAPABLE);
SPAN_ARRAY(held_chains, struct held_chain, BPF_F_MMAPABLE);

#define ITEM(array, index) bpf_map_lookup_elem(&(array), &(uint32_t){(index)})

/* What a search found among the slots of one owner. */
struct search {
	uint64_t owner, tag;
	uint64_t same_word;
	uint32_t same;        /* the slot with that tag */
	uint32_t inner;       /* the innermost of the others */
	uint32_t inner_level; /* plus one */
	uint32_t vacant;
};

static __always_inline uint64_t stir(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* A task's address tells the idle ones apart too. Its hash is never that of a free slot. */
static __always_inline uint64_t as_owner(uint64_t key)
{
	return stir(stir(0, key), 0) | UINT64_C(1) << 63;
}

/* Looks for the spans of `search->owner`. */
int span_search(struct search *search);

/* Makes the slot busy. Returns the state that it had, or 0 if another CPU came first. */
int slot_take(uint32_t slot, uint64_t expected);

/* Sets `search->vacant`, and makes that slot busy. False if the owner's bucket is full. */
int slot_take_vacant(struct search *search);

/* Gives a busy slot its next word. */
int slot_release(uint32_t slot, uint64_t value);
