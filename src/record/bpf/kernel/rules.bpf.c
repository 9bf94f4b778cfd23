#include "record/bpf/kernel/rules.h"

#include "record/bpf/kernel/tasks.h"

enum { EAGER_REQUESTS = 8, PATIENCE = 32 };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MOST_CHUNKS);
	__type(key, struct chunk_key);
	__type(value, struct chunk);
} chunks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MOST_ROWS / ROWS_IN_BLOCK);
	__type(key, uint32_t);
	__type(value, struct row_block);
} rows SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MOST_RULES);
	__type(key, uint32_t);
	__type(value, struct flat_rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, uint64_t);
	__type(value, uint32_t);
} runtimes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} requests SEC(".maps");

static __always_inline uint32_t row_at(uint32_t index)
{
	struct row_block *block = bpf_map_lookup_elem(&rows, &(uint32_t){index / ROWS_IN_BLOCK});

	return block ? block->rows[index % ROWS_IN_BLOCK] : 0;
}

/* The last row that starts at or before `offset`. Without branches, the verifier has one path. */
__noinline uint32_t row_search(uint32_t first, uint32_t count, uint32_t offset)
{
	if (count > 1) {
		uint32_t part = first - INDEX_WORDS + (offset >> PART_BITS);

		first = row_at(part);
		count = row_at(part + 1) + 1 - first;
	}
	for (int i = 0; i <= PART_BITS && count > 1; i++) {
		uint32_t half = count / 2;
		uint64_t beyond = (uint64_t)offset - (row_at(first + half) >> RULE_BITS);

		barrier_var(beyond);
		uint32_t is_before = (uint32_t)(beyond >> 63) ^ 1;

		barrier_var(is_before);
		first += half * is_before;
		count -= half;
	}
	return row_at(first);
}

/*
 * Some requests cannot be met. Waking the recorder at each sample would also end the task's turn
 * just after it, on a crowded CPU, and so give the task more samples than its share.
 */
static __always_inline void ask_for(struct rule_cache *cache, struct chunk_request *request)
{
	uint32_t digest = (uint32_t)mix(request->key.file, request->key.place);
	struct recent_request *recent = &cache->requests[digest % RECENT_REQUESTS];

	if (recent->digest != digest)
		*recent = (struct recent_request){digest};
	if (++recent->count > EAGER_REQUESTS && recent->count % PATIENCE)
		return;
	request->tid = task_tid(bpf_get_current_task_btf());
	bpf_ringbuf_output(&requests, request, sizeof(*request), 0);
}

__noinline int rule_runtime_facts(struct rule_cache *cache)
{
	uint64_t process = process_digest(bpf_get_current_task_btf());
	uint32_t *facts = bpf_map_lookup_elem(&runtimes, &process);

	if (!facts && cache)
		ask_for(cache, &(struct chunk_request){{process, CHUNK_OF_PROCESS}});
	return facts ? (int)*facts : 0;
}

static __always_inline bool search_chunk(struct rule_cache *cache, const struct mapping *mapping,
					 uint64_t offset, enum chunk_kind kind)
{
	uint32_t within = kind == CHUNK_OF_RANGES ? offset & ((1 << CHUNK_BITS) - 1) : 0;
	struct chunk_request request = {{mapping->file, (offset - within) << 2 | kind},
					mapping->start,
					mapping->end,
					mapping->bias,
					cache->sp};
	struct chunk *chunk = bpf_map_lookup_elem(&chunks, &request.key);

	if (!chunk) {
		ask_for(cache, &request);
		return false;
	}
	uint32_t index = row_search(chunk->first_row, chunk->row_count, within) % MOST_RULES;
	struct flat_rule *rule = bpf_map_lookup_elem(&rules, &index);

	if (rule)
		cache->found = *rule;
	return rule;
}

__noinline int rule_find_slowly(struct rule_cache *cache, struct mapping *mapping, uint64_t pc,
				uint32_t wishes)
{
	if (!cache || !mapping)
		return false;
	uint64_t offset = pc - mapping->bias;

	if (!(wishes & WISH_BY_ADDRESS)) {
		if (!search_chunk(cache, mapping, offset, CHUNK_OF_RANGES))
			return false;
		if (cache->found.kind != FLAT_BY_ADDRESS &&
		    !(wishes & WISH_RETURN && cache->found.flags & FLAT_LEAF_ONLY))
			return true;
	}
	return search_chunk(cache, mapping, offset,
			    wishes & WISH_RETURN ? CHUNK_OF_RETURN : CHUNK_OF_LEAF);
}
