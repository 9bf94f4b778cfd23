/* What the programs may take for granted about the code that a running process generates. */
#pragma once

#include "record/bpf/kernel/shared.h"

enum frame_keeping runtime_frame_keeping(uint32_t tid);
