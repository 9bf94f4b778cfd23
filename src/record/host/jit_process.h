/* Reads what one running process has added to its perf map and its jitdumps, and dates it. */
#pragma once

#include <time.h>

#include "base/vec.h"
#include "event/jit_function.h"

/* The events' clock, and one moment on it and on the CPU's time-stamp counter. */
struct jit_clock {
	clockid_t id;
	uint64_t ns, cycles;
};

struct jit_clock jit_clock_start(clockid_t id);

struct mapped_dump {
	char *path;
	uint64_t start, size, inode;
};

struct jit_request {
	uint32_t pid;
	uint64_t from; /* a later time than before says that it runs a new program */
	VEC(struct mapped_dump) dumps; /* that it has mapped since the previous look */
};

void jit_request_free(struct jit_request *request);

enum jit_look {
	JIT_LOOK_QUICK,    /* only at the files that are open */
	JIT_LOOK_THOROUGH, /* also for new ones, and whether it has ended */
	JIT_LOOK_LAST,
};

typedef void jit_finding_fn(void *context, int32_t pid, const struct jit_function *function);

struct jit_process *jit_process_new(const struct jit_clock *clock, jit_finding_fn *report,
				    void *context);
void jit_process_free(struct jit_process *process);

/* False if it has ended, and its files are read to their ends. */
bool jit_process_look(struct jit_process *process, const struct jit_request *request,
		      enum jit_look look);
