/* Chooses what BPF does for a list of events, and changes the list to suit. */
#pragma once

#include "record/bpf/programs.h"
#include "record/events/sampling.h"

/*
 * For events that are configured and not yet open. `command` is the target, or else 0. NULL if they
 * do without BPF, and `events->without_bpf` then says why.
 */
struct programs *bpf_mode_choose(struct event_list *events, const struct sampling_options *options,
				 const struct target *target, pid_t command);
