/*
 * Numbers as text, for loops that make room once. Each returns the end of the number, and may write
 * up to `width` + DIGITS_ROOM bytes: what is beyond the number is for what comes next to overwrite.
 */
#pragma once

#include "base/common.h"

enum { DIGITS_ROOM = 40 };

char *digits_dec(char *at, uint64_t value);
char *digits_hex(char *at, uint64_t value);

/* Filled on the left to at least `width` columns. */
char *digits_dec_padded(char *at, uint64_t value, size_t width, char fill);
char *digits_hex_padded(char *at, uint64_t value, size_t width, char fill);

/* A point and `count` digits, at most eight. */
char *digits_fraction(char *at, uint32_t value, size_t count);

static inline char *digits_signed(char *at, int64_t value)
{
	*at = '-';
	return digits_dec(at + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}
