/* Run times keep names in code points or UTF-16, and recordings in UTF-8. */
#pragma once

#include "base/buf.h"

static inline bool is_high_surrogate(uint32_t unit)
{
	return unit >> 10 == 0xd800 >> 10;
}

static inline bool is_low_surrogate(uint32_t unit)
{
	return unit >> 10 == 0xdc00 >> 10;
}

static inline uint32_t join_surrogates(uint32_t high, uint32_t low)
{
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* A NUL, and what is no character, become U+FFFD. */
static inline void put_character(struct buf *out, uint32_t point)
{
	static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};

	if (!point || point > 0x10ffff || is_high_surrogate(point) || is_low_surrogate(point))
		point = 0xfffd;
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	buf_putc(out, (char)(leads[more] | point >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}
