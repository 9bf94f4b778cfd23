/* The identity of one build of an ELF file. */
#pragma once

#include "base/buf.h"

/* perf.data has room for twenty bytes; longer ids are cut to that. */
enum { BUILD_ID_MAX = 20, BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1 };

struct build_id {
	uint8_t size;                /* 0 when unknown */
	uint8_t bytes[BUILD_ID_MAX]; /* zero beyond `size` */
};

struct build_id build_id_from(struct bytes bytes);

/* Old files pad short ids with zeroes and give no size, so the sizes are not compared. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

const char *build_id_text(const struct build_id *id, char text[static BUILD_ID_TEXT_SIZE]);

/* What tells apart the programs that have one build id. Each part is 0 when unknown. */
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
