/* What the file of a JVM, libjvm.so, says of itself. Addresses are link-time addresses. */
#pragma once

#include "base/error.h"
#include "language/hotspot/cpu.h"
#include "object/elf_file.h"

#define HOTSPOT_SYMBOL "gHotSpotVMStructs"

/* One of the tables by which HotSpot describes itself to debuggers. Each item is a variable. */
struct vm_table {
	uint64_t entries, stride;
	uint64_t name_at, value_at;    /* where in an entry */
	uint64_t field_at, address_at; /* 0 in the table of types */
};

struct hotspot_build {
	unsigned release; /* 17, 21 or 25 */
	const struct hotspot_cpu *cpu;
	struct vm_table structs, types;
	uint64_t stub_list; /* StubCodeDesc::_list; 0 in a stripped file */
};

/* False for a JVM that we do not know, which the error names. */
bool hotspot_identify(struct elf_file *file, struct hotspot_build *build, struct error *err);
