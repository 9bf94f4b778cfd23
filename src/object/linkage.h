/* How a file's calls by name are bound: its GOT slots, and the functions that it defines. */
#pragma once

#include "base/map.h"
#include "object/elf_symbols.h"
#include "object/image.h"

struct name_index {
	struct once built;
	struct elf_symtab symtab;
	struct name_slot *slots; /* a hash table, twice as long as the symbol table */
};

/* Any thread may ask. Addresses are link-time addresses. */
struct linkage {
	struct image *image;
	const struct elf_file *file;
	const struct elf_section *got, *plt_got;

	struct name_index dynamic, all;
	struct once indexed_slots;
	struct map slots; /* to their relocations */
};

struct linkage linkage_of(struct image *image); /* it must have its file */

enum binding {
	BINDING_ABSENT,
	BINDING_IMPORTED,
	BINDING_DEFINED,
	BINDING_CHOSEN_LATER, /* an ifunc, or one of several versions */
};

/*
 * In the dynamic symbol table, or in the whole one, which may be the debug file's. `*address` is
 * set for BINDING_DEFINED.
 */
enum binding linkage_find_dynamic(struct linkage *linkage, const char *name, uint64_t *address);
enum binding linkage_find_own(struct linkage *linkage, const char *name, uint64_t *address);

/*
 * What an x86_64 GOT slot holds: the function `*name`, or if that is NULL the one at `*address`.
 * False for any other pointer, which the program may change.
 */
bool linkage_read_slot(struct linkage *linkage, uint64_t slot, const char **name,
		       uint64_t *address);

void linkage_free(struct linkage *linkage);
