/* What the programs may take for granted about a run time and the code that it generates. */
#pragma once

#include "record/bpf/kernel/shared.h"
#include "unwind/flat.h"

/* Of a running task's process; see FACTS_KEEPING. */
uint32_t runtime_facts(uint32_t tid);

/* Sets FLAT_FOREIGN in the rule of one address. */
void runtime_mark_rule(const struct binary *binary, struct flat_rule *rule);
