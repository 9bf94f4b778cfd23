/* What a thread had to do with CPython's global interpreter lock. The BPF programs include this. */
#pragma once

#include <stdint.h>

/* Recordings hold these numbers. */
enum gil_role {
	GIL_NONE,
	GIL_HELD,
	GIL_AWAITED,      /* it falls asleep for the GIL, which another thread holds */
	GIL_AWAITED_FREE, /* or which none does, as it is changing hands */
};

/* A mark is a role, and above that a number that tells the GILs of one process apart. */
enum { GIL_ROLE_BITS = 2, GIL_NUMBER_BITS = 10 };

static inline uint16_t gil_mark(enum gil_role role, uint32_t number)
{
	return (uint16_t)(number << GIL_ROLE_BITS | role);
}

static inline enum gil_role gil_role_of(uint16_t mark)
{
	return mark & ((1 << GIL_ROLE_BITS) - 1);
}

static inline uint32_t gil_number_of(uint16_t mark)
{
	return mark >> GIL_ROLE_BITS;
}
