/*
 * The exception tables of 32-bit arm, .ARM.exidx and .ARM.extab, which are all that most of its
 * libraries have. They describe a function's finished frame, not its prologue or epilogue.
 */
#pragma once

#include "object/elf_file.h"
#include "unwind/cfi.h"

/* False if the file has no such tables, or they do not tell how to leave this address. */
bool exidx_row_at(const struct elf_file *file, uint64_t address, struct cfi_row *row);
