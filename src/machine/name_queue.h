/* Names of generated code that wait for their time. All zeroes is empty. */
#pragma once

#include "machine/space.h"

struct due_name {
	uint64_t time;
	uint64_t order; /* among those of one time */
	int32_t pid;
	struct code_name *name;
};

struct name_queue {
	VEC(struct due_name) heap;
	uint64_t added;
};

void name_queue_add(struct name_queue *queue, uint64_t time, int32_t pid, struct code_name *name);

/* Takes the earliest name, if it is due by `now`. */
bool name_queue_take(struct name_queue *queue, uint64_t now, struct due_name *due);
