#include "base/digest.h"

#include <endian.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/paging.h"

enum { PIECE = 1 << 20 };

uint64_t digest_add(uint64_t digest, struct bytes bytes)
{
	return XXH3_64bits_withSeed(bytes.size ? bytes.data : (const uint8_t *)"", bytes.size,
				    digest);
}

uint64_t digest_add_number(uint64_t digest, uint64_t number)
{
	number = htole64(number);
	return digest_add(digest, bytes_of(&number, sizeof(number)));
}

static struct bytes piece_at(struct bytes whole, size_t offset)
{
	return bytes_of(whole.data + offset, MIN(whole.size - offset, PIECE));
}

static uint64_t digest_pieces(struct bytes whole, bool releases)
{
	uint64_t digest = 0;

	for (size_t at = 0; at < whole.size; at += PIECE) {
		digest = digest_add(digest, piece_at(whole, at));
		if (releases)
			pages_release(piece_at(whole, at));
	}
	return digest;
}

uint64_t digest_of_mapping(struct bytes mapping)
{
	return digest_pieces(mapping, true);
}

uint64_t digest_of_memory(struct bytes bytes)
{
	return digest_pieces(bytes, false);
}

bool mappings_are_equal(struct bytes a, struct bytes b)
{
	bool is_equal = a.size == b.size;

	for (size_t at = 0; is_equal && at < a.size; at += PIECE) {
		is_equal = bytes_equal(piece_at(a, at), piece_at(b, at));
		pages_release(piece_at(a, at));
		pages_release(piece_at(b, at));
	}
	return is_equal;
}
