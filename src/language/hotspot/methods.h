/* The names and lines of Java methods, by the address of their Method. */
#pragma once

#include "base/map.h"
#include "language/hotspot/vm.h"

struct java_method {
	struct language_function function;
	uint64_t bytecodes; /* their address */
	uint16_t bytecode_size;
	struct bytes lines; /* the compressed table */
	bool may_call;
	bool is_permanent; /* its class is never unloaded */
	uint64_t fingerprint;
	struct tenure tenure;
};

/* All zeroes is empty. */
struct java_methods {
	struct map by_address;
	struct map classes;           /* by the address of their ConstantPool */
	struct map permanent_loaders; /* by the address of their ClassLoaderData */
	struct arena arena;
};

void java_methods_free(struct java_methods *methods);

/* The one that was there at the sample's time, or NULL. It lasts until they are all freed. */
const struct java_method *java_method_find(struct java_methods *methods, struct hotspot_vm *vm,
					   uint64_t address);

/* `bci` counts bytes of its bytecodes. 0 if it has no lines. */
uint32_t java_method_line(const struct java_method *method, const struct hotspot_vm *vm,
			  uint32_t bci);
