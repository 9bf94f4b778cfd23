/*
 * Go's runtime.moduledata, which says where a program's function table and its code are. Stripping
 * leaves it, but no symbol or section leads there.
 */
#pragma once

#include "base/map.h"
#include "object/elf_file.h"

/* A Go program's data as the loader would leave it. Zero all but `file`. */
struct go_memory {
	const struct elf_file *file;
	bool has_relocations;
	struct map relocations; /* from an address to the pointer that is put there */
};

void go_memory_free(struct go_memory *memory);

/* The pointer at a link-time address; 0 if there is none. */
uint64_t go_pointer_at(struct go_memory *memory, uint64_t address);

/* The address of data whose first word is `first` and whose word `index` is `other`; or 0. */
uint64_t go_find_module(struct go_memory *memory, uint64_t first, size_t index, uint64_t other);

/* Since Go 1.18 a function's address is an offset in the text, which may be in several pieces. */
struct go_text {
	uint64_t start;
	VEC(struct go_text_piece) pieces; /* none if it is whole */
};

/* `size` is the offset of the last function's end. False if the module disagrees. */
bool go_text_read(struct go_text *text, struct go_memory *memory, uint64_t module, uint64_t size);
uint64_t go_text_address(const struct go_text *text, uint64_t offset);
void go_text_free(struct go_text *text);
