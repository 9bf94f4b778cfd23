/* Looks up the rule of a frame in the tables, and asks the recorder for a table that is missing. */
#pragma once

#include "record/bpf/kernel/mappings.h"

enum { RECENT_RULE_BITS = 10, RECENT_REQUESTS = 64 };

struct recent_rule {
	uint64_t key;
	struct flat_rule rule;
};

struct recent_request {
	uint32_t digest, count;
};

struct rule_cache {
	struct flat_rule found;
	uint64_t sp; /* of the walk's first frame */
	struct recent_request requests[RECENT_REQUESTS];
	struct recent_rule recent[1 << RECENT_RULE_BITS];
};

static inline uint64_t recent_index(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_RULE_BITS);
}

enum rule_wish {
	WISH_RETURN = 1 << 0,     /* the frame is a return address, and `pc` that less one */
	WISH_BY_ADDRESS = 1 << 1, /* so that it has FLAT_NO_CALL where that is so */
};

/* Sets `cache->found`, or returns false: the table is not there yet. */
int rule_find_slowly(struct rule_cache *cache, struct mapping *mapping, uint64_t pc,
		     uint32_t wishes);

/* Of the current task's process. There are none until the recorder has answered. */
int rule_runtime_facts(struct rule_cache *cache);

static inline bool rule_find(struct rule_cache *cache, struct mapping *mapping, uint64_t pc,
			     uint32_t wishes)
{
	uint64_t key = mapping->file + ((pc - mapping->bias) << 2 | wishes);
	struct recent_rule *recent = &cache->recent[recent_index(key)];

	if (recent->key == key) {
		cache->found = recent->rule;
		return true;
	}
	if (!rule_find_slowly(cache, mapping, pc, wishes))
		return false;
	*recent = (struct recent_rule){key, cache->found};
	return true;
}
