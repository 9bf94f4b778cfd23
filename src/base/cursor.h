/*
 * The only way a parser touches input: bytes, their order, and a sticky failure. A read past the
 * end gives zero or nothing and sets `failed`, so a parser checks once, after a group of reads.
 */
#pragma once

#include <endian.h>

#include "base/common.h"

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool big_endian;
	bool failed;
};

static inline bool host_is_big_endian(void)
{
	return htobe16(1) == 1;
}

/* The load functions are for memory whose bounds are already checked. */
static inline uint16_t load_u16(const void *at, bool big_endian)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be16toh(value) : le16toh(value);
}

static inline uint32_t load_u32(const void *at, bool big_endian)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be32toh(value) : le32toh(value);
}

static inline uint64_t load_u64(const void *at, bool big_endian)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian ? be64toh(value) : le64toh(value);
}

/* `size` is 1, 2, 4 or 8. */
static inline uint64_t load_uint(const void *at, size_t size, bool big_endian)
{
	switch (size) {
	case 8:
		return load_u64(at, big_endian);
	case 4:
		return load_u32(at, big_endian);
	case 2:
		return load_u16(at, big_endian);
	default:
		return *(const uint8_t *)at;
	}
}

/* `bits` is 1 to 64. */
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline struct cursor cursor_over(struct bytes bytes, bool big_endian)
{
	const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";

	return (struct cursor){.at = start, .end = start + bytes.size, .big_endian = big_endian};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

static inline struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (UNLIKELY(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return bytes_of(cursor->at, 0);
	}
	cursor->at += size;
	return bytes_of(cursor->at - size, (size_t)size);
}

static inline struct bytes cursor_rest(struct cursor *cursor)
{
	return cursor_bytes(cursor, cursor_left(cursor));
}

static inline struct bytes cursor_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	uint64_t size;

	return cursor_bytes(cursor,
			    __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
	cursor_bytes(cursor, size);
}

/* A cursor over the next `size` bytes, which this one passes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = cursor_over(cursor_bytes(cursor, size), cursor->big_endian);

	part.failed = cursor->failed;
	return part;
}

/* A cursor over `whole` from `offset` on; failed if that is beyond its end. */
static inline struct cursor cursor_from(struct bytes whole, uint64_t offset, bool big_endian)
{
	struct cursor cursor = cursor_over(whole, big_endian);

	cursor_skip(&cursor, offset);
	return cursor;
}

/* A cursor over `size` bytes at `offset` of `whole`; failed if they are not all there. */
static inline struct cursor cursor_within(struct bytes whole, uint64_t offset, uint64_t size,
					  bool big_endian)
{
	struct cursor cursor = cursor_from(whole, offset, big_endian);

	return cursor_take(&cursor, size);
}

/* `size` is 1, 2, 4 or 8. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	struct bytes bytes = cursor_bytes(cursor, size);

	return LIKELY(bytes.size) ? load_uint(bytes.data, size, cursor->big_endian) : 0;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

uint64_t cursor_leb128(struct cursor *cursor, bool is_signed);

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_left(cursor) && *cursor->at < 0x80 ? *cursor->at++
							 : cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A string that ends in NUL, in place; "" and failure when no NUL comes. */
const char *cursor_string(struct cursor *cursor);

/* A field of `size` bytes, up to its first NUL if it has one. */
struct bytes cursor_padded_string(struct cursor *cursor, uint64_t size);

/* The next line, without its "\n" or "\r\n". False at the end. */
bool cursor_line(struct cursor *cursor, struct bytes *line);
