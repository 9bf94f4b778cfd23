/*
 * Makes the best true user call chain from whatever a sample has: registers and a stack copy, the
 * chain that the kernel walked, or both. An unwinder is a small cache, for one thread.
 */
#pragma once

#include "object/image.h"
#include "unwind/foreign.h"

/* An executable mapping. */
struct code_region {
	uint64_t start, end;
	uint64_t bias; /* address - bias = offset in the image */
	struct image *image;
};

/* What a JIT told about unwinding one of its functions. It may be empty. */
struct generated_cfi {
	struct bytes eh_frame;
	uint64_t address;
};

struct code_space {
	uint64_t id; /* never 0; the same id always means the same mappings */
	bool (*find)(const void *context, uint64_t address, struct code_region *region);
	const void *context;

	/* For code without a file, by the names at hand. `start` is an offset in the image. */
	bool (*find_function)(const void *context, uint64_t address, uint64_t *start);

	/* For code without a file: whether it is generated, rather than of a missing file. */
	bool (*find_generated)(const void *context, uint64_t address, struct generated_cfi *cfi);

	/* Copies the process's memory as it is now, and returns how much. NULL for a recording. */
	size_t (*read)(const void *context, uint64_t address, void *to, size_t size);

	enum runtime runtime;
	bool keeps_frames; /* its runtime's code is known to link a frame record before any call */
};

struct unwind_input {
	struct code_space space;
	struct foreign_stepper foreign; /* is asked first, at each frame in the copy */

	uint64_t regs_mask;  /* perf's register numbers; 0 without registers */
	const uint8_t *regs; /* 64 bits for each bit of the mask, in the recording's byte order */
	bool is_32_bit_task;

	struct bytes stack; /* from the stack pointer up; without data if none was asked for */
	bool stack_filled;  /* the copy was full, so the stack may go on */

	const uint64_t *kernel_walk; /* the user part of the kernel's chain, leaf first */
	size_t kernel_walk_count;
	bool kernel_walk_limited; /* it stopped at the kernel's limit on frames */
};

struct unwinder *unwinder_new(const struct arch *arch, bool big_endian);
void unwinder_free(struct unwinder *unwinder);

/* Appends the frames, leaf first. Without a stack copy the result depends on the input alone. */
enum stack_end unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
			    chain_frames *frames);
