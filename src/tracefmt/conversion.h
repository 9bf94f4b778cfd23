/* The kernel's printf, one conversion at a time. It differs from the C library's in details. */
#pragma once

#include "tracefmt/evaluate.h"

enum { NOT_GIVEN = -1, MAX_TEXT = 1 << 20 };

struct conversion {
	char letter;
	uint8_t size; /* of an integer */
	bool left, zero, plus, space, alternate;
	bool takes_width, takes_precision; /* from an argument */
	int width, precision;
	char extension[8]; /* what follows %p */
};

/* Appends the text before the next conversion to `literal`. False if no conversion follows. */
bool conversion_next(struct bytes *format, unsigned word_size, struct buf *literal,
		     struct conversion *conversion);

void conversion_set_width(struct conversion *conversion, int32_t width);
void conversion_set_precision(struct conversion *conversion, int32_t precision);

void conversion_print(struct run *run, const struct conversion *conversion, struct value value,
		      struct buf *out);

/* Shows a value that a conversion cannot: "?", "variable+0x10", or an address. Counts it. */
void conversion_print_unknown(struct run *run, struct value value, struct buf *out);

/* Ends a text that has grown far beyond any that the kernel prints, with a "?". */
static inline bool conversion_cut_text(struct run *run, struct buf *out, size_t start)
{
	if (LIKELY(out->size - start <= MAX_TEXT))
		return false;
	conversion_print_unknown(run, value_unknown(), out);
	return true;
}

static inline bool conversion_is_signed(const struct conversion *conversion)
{
	return conversion->letter == 'd' || conversion->letter == 'i';
}
