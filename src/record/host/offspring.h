/* The processes that a command has started, as far as Ctrl-C would reach them. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct descendant {
	pid_t pid, parent;
	uint64_t start_time; /* tells it from a later process with the same pid */
};

typedef VEC(struct descendant) descendant_list;

/* Those below `ancestor` that are in our process group, which a daemon is not. */
void offspring_find(pid_t ancestor, descendant_list *found);

/* Drops those that have ended. Returns whether any is left. */
bool offspring_remains(descendant_list *offspring);
