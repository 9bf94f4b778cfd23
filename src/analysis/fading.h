/* A live profile in which older samples count less and less, until they are forgotten. */
#pragma once

#include "analysis/profile.h"
#include "pipeline/renewal.h"

/* Zero it, then parse and bind the same keys for both. */
struct fading_profile {
	struct profile fresh; /* add samples here */
	struct profile shown; /* its weights are scaled: only their proportions mean anything */
};

/* Fails for a key whose values could not be carried through a renewal. */
bool fading_check_keys(const struct sort_keys *keys, struct error *err);

/* Multiplies what is shown by `keep`, from 0 to 1, and moves the fresh samples there. */
void fading_advance(struct fading_profile *fading, double keep);

/* Call it when there are no fresh samples. */
void fading_carry(struct fading_profile *fading, struct renewal *renewal);

void fading_free(struct fading_profile *fading);
