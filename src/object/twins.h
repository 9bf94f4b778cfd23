/* Twins are different programs with one build id, such as all Go programs that Bazel builds. */
#pragma once

#include "object/elf_file.h"
#include "object/symbol_table.h"

/* All but `whole` and `status`. `debug_file` may be NULL. It reads a bounded part of the files. */
struct fingerprint twins_fingerprint(struct elf_file *file, struct elf_file *debug_file);

uint64_t twins_layout(const struct elf_file *file);

/* Whether a program or a debug file is not of the program that has this fingerprint. */
bool twins_differ(const struct fingerprint *known, struct elf_file *file);

/* Whether the symbols of `file` give the lie to `names`, which are by offset in `program`. */
bool twins_differ_in_names(const struct symbol_table *names, const struct elf_file *file,
			   const struct elf_file *program);

/* Whether the file itself shows that its build id is everyone's. */
bool twins_are_certain(struct elf_file *file);
