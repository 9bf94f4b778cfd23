/*
 * A rule for an unwinder that follows only the stack pointer, the frame pointer and the return
 * address, and can run no expression. The BPF programs include this file too.
 */
#pragma once

#include <stdint.h>

enum flat_kind {
	FLAT_BY_ADDRESS, /* in a range: each address here has a rule of its own */
	FLAT_NONE,       /* it takes the full unwinder */
	FLAT_STEP,
	FLAT_RECORD, /* no rule, but the frame pointer may be the function's own */
	FLAT_SIGNAL, /* a trampoline; the interrupted registers are at sp + cfa_offset */
	FLAT_ROOT,
	FLAT_MADE_UP, /* a root too: no return address, but the start of a coroutine's first caller
		       */
};

enum flat_flag {
	FLAT_FROM_FP = 1 << 0,    /* the CFA counts from the frame pointer, not the stack pointer */
	FLAT_INDIRECT = 1 << 1,   /* it is the word there, plus cfa_addend */
	FLAT_RA_SAVED = 1 << 2,   /* at cfa + ra_offset; or else it is in the link register */
	FLAT_FP_SAVED = 1 << 3,   /* at cfa + fp_offset */
	FLAT_FP_AT_FP = 1 << 4,   /* or rather at fp + fp_offset */
	FLAT_HAS_RECORD = 1 << 5, /* the frame pointer points at this function's record */
	FLAT_ANALYSED = 1 << 6,   /* it comes from the code, so what it yields must be checked */
	FLAT_NO_CALL = 1 << 7,    /* no call ends here. Only the rule of one address can tell */
	FLAT_LEAF_ONLY = 1 << 8,  /* in a range: for a return address it is FLAT_BY_ADDRESS */
	FLAT_AT_STARTUP = 1 << 9, /* only the start of a process or thread can be above */
	FLAT_GENERATED = 1 << 10, /* the code is in no file */
	FLAT_FOREIGN = 1 << 11,   /* its file is a run time, and this may be a language's frame */
	FLAT_IN_CPYTHON = 1 << 12, /* the programs look for Python frames */
};

/* It has no padding, so that it can be interned. */
struct flat_rule {
	int32_t cfa_offset, cfa_addend;
	int16_t ra_offset, fp_offset;
	uint16_t kind, flags;
};
