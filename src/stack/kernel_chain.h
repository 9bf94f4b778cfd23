/* Makes a true chain of the kernel's walk of its own stack, with the help of its symbols. */
#pragma once

#include "arch/arch.h"
#include "machine/machine.h"

/*
 * Drops the frames that are false, and a tracepoint's glue. `arch` may be NULL. False if the walk
 * stopped short of the interrupted code, at the end of an interrupt stack.
 */
bool kernel_chain_repair(struct machine *machine, const struct arch *arch, bool is_tracepoint,
			 chain_frames *frames);
