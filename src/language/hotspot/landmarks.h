/* What lies where in the code that a JVM generates once, as it starts. */
#pragma once

#include "language/hotspot/vm.h"

struct named_stub {
	uint64_t start, end;
	const char *name;
};

/* All zeroes is empty. */
struct landmarks {
	stretch_list stretches; /* by address */
	VEC(struct named_stub) stubs;
	uint64_t newest_stub;
	uint64_t stubs_read_at;
};

void landmarks_free(struct landmarks *landmarks);

/* For an address in the interpreter. NULL where the frame at the frame pointer is its own. */
const struct stretch *landmarks_stretch(struct landmarks *landmarks, struct hotspot_vm *vm,
					uint64_t address);

/* Such as "jbyte_arraycopy". NULL if there is none, as in a JVM that has been stripped. */
const char *landmarks_stub_name(struct landmarks *landmarks, struct hotspot_vm *vm,
				uint64_t address);
