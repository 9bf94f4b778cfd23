/* Counts, shares and times, as every output words them. */
#pragma once

#include "base/buf.h"

/* The ending of a regular noun that follows `count`. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* 0 when `whole` is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* What printf makes of "%*.2f%%", which is left to settle the roundings that are close. */
static inline void format_percent(struct buf *out, double percent, size_t width)
{
	double scaled = percent >= 0 && percent < 1e6 ? percent * 100 + 0.5 : 0;
	uint32_t hundredths = (uint32_t)scaled;

	if (scaled - hundredths < 0.001 || scaled - hundredths > 0.999) {
		buf_printf(out, "%*.2f%%", (int)width, percent);
		return;
	}
	buf_put_dec_padded(out, hundredths / 100, MAX(width, 3) - 3, ' ');
	buf_putc(out, '.');
	buf_put_dec_padded(out, hundredths % 100, 2, '0');
	buf_putc(out, '%');
}

enum time_precision {
	TO_MICROSECONDS, /* cut, not rounded */
	TO_NANOSECONDS,
};

/* The whole seconds take at least `width` columns. In integers, as a double loses nanoseconds. */
static inline void format_seconds(struct buf *out, uint64_t ns, size_t width,
				  enum time_precision precision)
{
	char *at = digits_dec_padded(buf_reserve(out, width + DIGITS_ROOM), ns / NS_PER_SEC, width,
				     ' ');

	buf_end_at(out, digits_fraction(at, (uint32_t)(ns % NS_PER_SEC / NS_PER_US), 6));
	if (precision == TO_NANOSECONDS)
		buf_put_dec_padded(out, ns % NS_PER_US, 3, '0');
}

/* To the nanosecond. */
static inline void format_milliseconds(struct buf *out, uint64_t ns)
{
	buf_put_dec(out, ns / NS_PER_MS);
	buf_putc(out, '.');
	buf_put_dec_padded(out, ns % NS_PER_MS, 6, '0');
}
