/* The kernel's extensions of %p. */
#pragma once

#include "tracefmt/conversion.h"

/* Whether the conversion prints this pointer as its address. */
bool pointer_is_plain(const struct conversion *conversion, struct value pointer);

/* Whether the width counts the bytes or bits to print, and so pads nothing. */
bool pointer_width_is_a_count(const struct conversion *conversion);

/* False if it needs memory that the record does not hold. */
bool pointer_print(struct run *run, const struct conversion *conversion, struct value pointer,
		   struct buf *out);

/* Two hexadecimal digits a byte, with `separator` between unless it is NUL. */
void put_hex_bytes(struct buf *out, struct bytes bytes, char separator);

/* As "%*pb": words of the recorded machine, in groups of 32 bits from the highest. */
bool put_bitmap(const struct kernel *kernel, struct bytes words, size_t bits, struct buf *out);
