/*
 * Works out a frame's layout from machine code, for functions that have no CFI. It runs the code
 * on symbols in place of values: from the function's start to an address, or from there to a
 * return.
 */
#pragma once

#include "unwind/cfi.h"

/* One executable segment. */
struct machine_code {
	const struct arch *arch;
	bool big_endian;
	struct bytes bytes;
	uint64_t address;
};

/* From `address` to the end; empty if it is outside. */
static inline struct bytes code_from(const struct machine_code *code, uint64_t address)
{
	uint64_t offset = address - code->address;

	if (offset >= code->bytes.size)
		return bytes_of("", 0);
	return bytes_of(code->bytes.data + offset, code->bytes.size - offset);
}

static inline bool code_decode(const struct machine_code *code, uint64_t address, struct insn *insn)
{
	return code->arch->decode &&
	       code->arch->decode(code_from(code, address), code->big_endian, insn);
}

/* Goes from `at` past instructions that are no call and no jump out of the function, or stays. */
static inline uint64_t code_skip(const struct machine_code *code, uint64_t start, uint64_t end,
				 uint64_t at)
{
	struct bytes function = code_from(code, start);

	function.size = MIN(function.size, end - start);
	return code->arch->skip ? start + code->arch->skip(function, at - start) : at;
}

/* Whether a call ends at `address`, from where its target then counts. */
static inline bool code_call_before(const struct machine_code *code, uint64_t address,
				    struct insn *call)
{
	uint64_t offset = address - code->address;

	return offset <= code->bytes.size &&
	       code->arch->ends_in_call(bytes_of(code->bytes.data, offset), code->big_endian, call);
}

/* In all of these, `frame` holds a link-time address. */

bool prologue_from_start(const struct machine_code *code, uint64_t start, uint64_t end,
			 struct chain_frame frame, struct cfi_row *row);
bool prologue_from_return(const struct machine_code *code, struct chain_frame frame,
			  struct cfi_row *row);

/* For a function that never returns and whose start no symbol gives. */
bool prologue_by_search(const struct machine_code *code, struct chain_frame frame,
			struct cfi_row *row);

/* Whether the stack pointer is as it was at the function's start. Only then is `row` replaced. */
bool prologue_is_frameless(const struct machine_code *code, uint64_t start, uint64_t end,
			   uint64_t address, struct cfi_row *row);

/* Whether the frame is gone and a return is at hand. Some compilers' CFI leaves epilogues out. */
bool prologue_is_undone(const struct machine_code *code, uint64_t address, struct cfi_row *row);

/* Whether the frame pointer is still the caller's, and about to be set. */
bool prologue_links_later(const struct machine_code *code, uint64_t address);

/*
 * The few instructions of 32-bit arm that tell the state of a frame. A sample does not say whether
 * its code is arm or Thumb, so both are tried.
 */
bool arm_follows_system_call(const struct machine_code *code, uint64_t address);

/*
 * Whether the function is about to build its frame, to pop the last of it, or to leave. `row`, its
 * whole frame, then becomes what there is of it.
 */
bool arm_is_at_frame_edge(const struct machine_code *code, uint64_t address, struct cfi_row *row);
