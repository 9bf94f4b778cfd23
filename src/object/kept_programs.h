/*
 * The copies of programs in the user's cache. Each is named after its build id and a digest of all
 * its bytes, so neither damage nor a twin can pass for it. ID.elf is a link for the recordings that
 * know no digest.
 */
#pragma once

#include "object/elf_file.h"

/*
 * Makes sure that the cache has a whole copy of a mapped file, which from then on reads the copy.
 * Returns its digest, or 0. Only a file that `is_trusted` is found by its build id alone.
 */
uint64_t kept_program_put(struct elf_file *file, bool is_trusted);

/* These return NULL, with errno set, unless there is such a copy, whole and large enough. */
struct elf_file *kept_program_open(const struct build_id *id, uint64_t digest, size_t least_size);

/* Older releases kept programs without a digest; `unchecked_too` takes those. */
struct elf_file *kept_program_open_any(const struct build_id *id, bool unchecked_too,
				       size_t least_size);
