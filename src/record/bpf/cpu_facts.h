/* What the BPF programs must know about this machine's CPU. */
#pragma once

#include "record/bpf/kernel/shared.h"

/* False if they cannot walk its stacks. */
bool cpu_facts_of_host(struct cpu_facts *facts);
