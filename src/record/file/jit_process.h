/* Reads what one running process has added to its perf map and its jitdump, and dates it. */
#pragma once

#include <time.h>

#include "event/event.h"
#include "event/jit_function.h"

/* The events' clock, and one moment on it and on the CPU's time-stamp counter. */
struct jit_clock {
	clockid_t id;
	uint64_t ns, cycles;
};

struct jit_clock jit_clock_start(clockid_t id);

struct jit_request {
	uint32_t pid;
	uint64_t from;          /* a later time than before says that it runs a new program */
	char *dump_path;        /* NULL unless it has mapped a jitdump since the previous look */
	struct mmap_event dump; /* without its path */
};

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
