/* What this user can record on this machine, found by trying it, and how to get the rest. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct finding {
	const char *topic;
	const char *answer;
	const char *remedy; /* NULL if nothing is amiss, or nothing helps */
};

/* Owns its strings. All zeroes is empty. */
struct diagnosis {
	VEC(struct finding) findings;
	struct arena arena;
};

/* Records nothing and changes nothing. */
void doctor_examine(struct diagnosis *diagnosis);

void diagnosis_free(struct diagnosis *diagnosis);
