/* A live profile in which older samples count less and less, until they are forgotten. */
#pragma once

#include "analysis/profile.h"
#include "run/compaction.h"

/* Zero it, then parse and bind the same keys for both. */
struct decay_profile {
	struct profile fresh; /* add samples here */
	struct profile shown; /* its weights are scaled: only their proportions mean anything */
};

/* Fails for a key whose values could not be carried through a compaction. */
bool decay_check_keys(const struct sort_keys *keys, struct error *err);

/* Multiplies what is shown by `keep`, from 0 to 1, and moves the fresh samples there. */
void decay_advance(struct decay_profile *decay, double keep);

/* Call it when there are no fresh samples. */
void decay_carry(struct decay_profile *decay, struct compaction *compaction);

void decay_free(struct decay_profile *decay);
