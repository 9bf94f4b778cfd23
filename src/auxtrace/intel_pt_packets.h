/* Intel PT's packets by themselves, without the code that they tell of. Needs libipt. */
#pragma once

#include "auxtrace/decoder.h"

struct pt_config;

/* Shows every byte of the input to its listener. */
void intel_pt_dump(const struct pt_config *config, const struct decoder_input *input);

/* Adds a loss for each overflow from the packet at `*at` up to `end`, after the first `known`. */
void intel_pt_find_overflows(const struct pt_config *config, struct decoder *decoder, uint64_t *at,
			     uint64_t end, size_t known);
