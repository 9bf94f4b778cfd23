/* Finds what the current task has mapped at an address, as it is at this moment. */
#pragma once

#include "record/bpf/kernel/types.h"

enum { MAPPINGS_KEPT = 8 };

/* The executable mappings that were found lately in one state of an address space. */
struct space {
	uint64_t stamp;
	uint64_t next; /* the one to replace */
	struct mapping mappings[MAPPINGS_KEPT];
};

static inline uint64_t mix(uint64_t digest, uint64_t value)
{
	digest = (digest ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return digest ^ digest >> 29;
}

/* Empties `space` unless it tells of the current task's mappings as they are now. */
int space_enter(struct space *space);

/* Whether there is executable memory at `address`. It is then `search->found`. */
int space_find(struct space *space, struct mapping_search *search, uint64_t address);
