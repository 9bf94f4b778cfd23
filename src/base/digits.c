/* Eight digits are made at a time in one register, the first in its low byte, and stored whole. */
#include "base/digits.h"

#include <endian.h>

#define EIGHT_DIGITS 100000000
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline uint64_t decimal_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

static inline uint64_t hex_digits(uint32_t value)
{
	uint64_t spread = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;

	spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
	return __builtin_bswap64((spread | spread << 4) & EACH_BYTE(0x0f));
}

static inline void store_text(char *at, uint64_t text)
{
	text = htole64(text);
	memcpy(at, &text, sizeof(text));
}

static inline uint64_t hex_text(uint64_t digits)
{
	uint64_t letters = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);

	return digits + EACH_BYTE('0') + letters * ('a' - '9' - 1);
}

static inline size_t significant_digits(uint64_t digits)
{
	return 8 - (size_t)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
}

/* Returns where `count` digits go. */
static inline char *pad(char *at, size_t count, size_t width, char fill)
{
	if (width <= count)
		return at;
	char *start = at + width - count;

	for (; at < start; at += 8)
		store_text(at, EACH_BYTE((uint8_t)fill));
	return start;
}

/* The first group of digits has no leading zeroes, and `full` groups of eight will follow it. */
static inline char *first_group(char *at, uint64_t value, size_t full, size_t width, char fill)
{
	uint64_t digits = decimal_digits((uint32_t)value);
	size_t count = significant_digits(digits);

	at = pad(at, count + 8 * full, width, fill);
	store_text(at, (digits + EACH_BYTE('0')) >> 8 * (8 - count));
	return at + count;
}

static inline char *full_group(char *at, uint64_t value)
{
	store_text(at, decimal_digits((uint32_t)(value % EIGHT_DIGITS)) + EACH_BYTE('0'));
	return at + 8;
}

char *digits_dec_padded(char *at, uint64_t value, size_t width, char fill)
{
	uint64_t high = value / EIGHT_DIGITS;

	if (!high)
		return first_group(at, value, 0, width, fill);
	if (high < EIGHT_DIGITS)
		return full_group(first_group(at, high, 1, width, fill), value);
	return full_group(full_group(first_group(at, high / EIGHT_DIGITS, 2, width, fill), high),
			  value);
}

char *digits_dec(char *at, uint64_t value)
{
	*at = (char)('0' + value);
	if (value < 10)
		return at + 1;
	return value < EIGHT_DIGITS ? first_group(at, value, 0, 0, 0)
				    : digits_dec_padded(at, value, 0, 0);
}

char *digits_fraction(char *at, uint32_t value, size_t count)
{
	*at++ = '.';
	store_text(at, (decimal_digits(value) + EACH_BYTE('0')) >> 8 * (8 - count));
	return at + count;
}

char *digits_hex_padded(char *at, uint64_t value, size_t width, char fill)
{
	uint32_t high = (uint32_t)(value >> 32);
	uint64_t digits = hex_digits(high ? high : (uint32_t)value);
	size_t count = significant_digits(digits);

	at = pad(at, high ? count + 8 : count, width, fill);
	store_text(at, hex_text(digits) >> 8 * (8 - count));
	if (!high)
		return at + count;
	store_text(at + count, hex_text(hex_digits((uint32_t)value)));
	return at + count + 8;
}

char *digits_hex(char *at, uint64_t value)
{
	*at = (char)('0' + value);
	return value < 10 ? at + 1 : digits_hex_padded(at, value, 0, 0);
}
