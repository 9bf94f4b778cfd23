/*
 * The frames of Java in HotSpot. They lie on the thread's own stack, and are found in two passes:
 * step.h goes from each frame of generated code to its caller, and provider.c then names the chain.
 */
#pragma once

#include "language/hotspot/code_cache.h"
#include "language/hotspot/landmarks.h"

enum finding_kind {
	FOUND_INTERPRETED, /* a method, and where in its bytecodes */
	FOUND_EDGE,        /* code that runs between two methods */
	FOUND_UNFILLED,    /* a frame that deoptimization is still making */
	FOUND_DEOPTIMIZED, /* the address that a compiled frame had before */
	FOUND_FROZEN,      /* a virtual thread's older frames are in the heap */
	FOUND_ANCESTOR,    /* an interpreted method further out, for want of the caller */
};

/* What the stack said of a frame, beyond its address. */
struct finding {
	size_t index; /* in the chain */
	uint64_t ip;
	enum finding_kind kind;
	uint64_t method;
	uint64_t live_bcp, saved_bcp; /* in the register and in the frame; 0 if there is none */
	uint64_t original_ip;
};

struct jvm {
	struct language_process *process;
	struct hotspot_vm vm;
	bool has_layout, has_started;
	struct code_cache code;
	struct java_methods methods;
	struct landmarks landmarks;

	/* The sample in hand. */
	bool has_sample;
	bool is_unpacking; /* its last frames were of deoptimization */
	VEC(struct finding) findings;
};

enum foreign_step jvm_step(struct jvm *jvm, struct foreign_frame *frame);
