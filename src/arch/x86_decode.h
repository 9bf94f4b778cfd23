/* The length of any x86_64 instruction, and the meaning of those that build and leave frames. */
#pragma once

#include "arch/insn.h"

bool x86_decode_64(struct bytes code, bool big_endian, struct insn *insn);
size_t x86_skip_64(struct bytes function, size_t at);
