/* What tells apart the programs that have one build id. Each part is 0 when unknown. */
#pragma once

#include "base/common.h"

struct fingerprint {
	/* These outlast stripping, and the compression of debug sections. */
	uint64_t layout; /* of its sections in memory, which its debug file has too */
	uint64_t code;
	uint64_t debug; /* of its DWARF, wherever that is */

	uint64_t names;  /* of its tables of names */
	uint64_t whole;  /* of every byte, if it was copied to the cache */
	uint64_t status; /* of its inode, size and times: with those, a file needs no reading */
};

/* As `code`: the file at the path changed before the recorder had read it. */
enum { FINGERPRINT_MISSED = 1 };
