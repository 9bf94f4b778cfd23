/* The layout of a frame in generated code, from that code as a running process holds it. */
#pragma once

#include "unwind/rule.h"

struct live_rule {
	uint64_t ip;
	uint8_t code[32]; /* at `ip`, which shows whether it has been replaced */
	uint32_t frame_flags;
	struct rule rule;
};

/* All zeroes is empty. */
struct live_code {
	struct live_rule recent[1 << 11];
};

/* A RULE_SIMPLE for the stack pointer, frame pointer and return address alone, or RULE_NO_INFO. */
struct rule live_code_rule(struct live_code *cache, const struct code_space *space,
			   const struct arch *arch, bool big_endian, struct chain_frame frame);
