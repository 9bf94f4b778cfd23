/*
 * A kernel module's file is not linked yet. This links its .text as if the module started at
 * MODULE_LINK_START; its other code, whose place only the kernel knows, stays far below.
 */
#pragma once

#include "object/elf_file.h"

enum { MODULE_LINK_START = 1 << 30 };

/* The .text section and its link-time address, or NULL if that cannot be known. */
const struct elf_section *module_text(const struct elf_file *module, uint64_t *start);

/* Applies a debug section's relocations to a copy of it. False if one is of an unknown kind. */
bool module_relocate(const struct elf_file *module, const struct elf_section *section,
		     struct buf *contents);
