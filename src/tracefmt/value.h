/* The result of an expression: a number, a pointer to bytes that we have, or an unknown. */
#pragma once

#include "base/common.h"

enum value_kind {
	VALUE_NUMBER, /* extended to 64 bits as its type says; also an address in the kernel */
	VALUE_UNKNOWN,
	VALUE_RELATIVE, /* an unknown variable plus `bits` */
	VALUE_PAGE, /* an unknown variable plus `bits` times the unknown size of a page's struct */
	VALUE_IN_RECORD,
	VALUE_IN_LITERALS,
	VALUE_IN_SCRATCH, /* text that helpers made for this record */
};

struct value {
	uint64_t bits; /* of a pointer to our bytes, the offset */
	enum value_kind kind;
	union {
		uint32_t end;  /* the offset where the object ends, or OPEN_END */
		uint32_t name; /* of the variable, in the kernel's `names` */
	};
};

#define OPEN_END UINT32_MAX

static inline struct value value_number(uint64_t bits)
{
	return (struct value){.kind = VALUE_NUMBER, .bits = bits};
}

static inline struct value value_unknown(void)
{
	return (struct value){.kind = VALUE_UNKNOWN};
}

static inline struct value value_object(enum value_kind space, uint64_t start, uint64_t end)
{
	return (struct value){.kind = space, .bits = start, .end = (uint32_t)MIN(end, OPEN_END)};
}

static inline bool value_is_object(struct value value)
{
	return value.kind >= VALUE_IN_RECORD;
}

/* The low `width` bits, 1 to 64, extended again. */
static inline uint64_t wrap_bits(uint64_t bits, unsigned width, bool is_signed)
{
	bits <<= 64 - width;
	return is_signed ? (uint64_t)((int64_t)bits >> (64 - width)) : bits >> (64 - width);
}
