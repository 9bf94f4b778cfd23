/* Turns a plan of spans into the rules of kernel/spans.bpf.c. */
#pragma once

#include "record/bpf/kernel/span_table.h"
#include "record/events/sampling.h"

/* Each event's rule has its index. The error says why these events are not for the kernel to pair.
 */
bool span_rules_compile(struct span_settings *settings, const struct event_list *events,
			const struct sampling_options *options, const struct target *target,
			struct error *err);
