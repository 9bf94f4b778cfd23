/*
 * Without -XX:+DebugNonSafepoints an nmethod has scopes only where it may stop: at calls, polls and
 * traps. A sample between two of them is known only to lie on the way from one to the other.
 */
#pragma once

#include "language/hotspot/code_cache.h"

struct neighbours {
	/* Scopes. 0 stands for the nmethod's own start or end. */
	uint32_t before, after;
};

/* The scopes that control passes last before an address, and first after it. */
struct neighbours waypoints_around(struct code_blob *blob, uint64_t address);
