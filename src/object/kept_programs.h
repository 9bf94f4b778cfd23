/*
 * The copies of programs in the user's cache. Each is named after its build id and a digest of all
 * its bytes, so neither damage nor a twin can pass for it. ID.elf is a link for the recordings that
 * know no digest.
 */
#pragma once

#include "base/lock.h"
#include "object/elf_file.h"

struct program_to_keep {
	struct elf_file *file;
	uint64_t digest;
	bool is_trusted;
};

/*
 * Copies on a thread of its own: a large program can take a second, and a recorder that waited
 * would miss what only the running process can tell. All zeroes is an idle one.
 */
struct program_keeper {
	pthread_mutex_t lock;
	VEC(struct program_to_keep) waiting;
	bool is_working;

	pthread_t thread;
	bool has_thread;
};

/*
 * Sees to it that the cache gets a whole copy of a mapped file, which from then on reads the copy.
 * Returns its digest, or 0. Only a file that `is_trusted` is found by its build id alone.
 */
uint64_t program_keeper_add(struct program_keeper *keeper, struct elf_file *file, bool is_trusted);

/* Waits for the copies, which leaves it idle. The files must stay open until then. */
void program_keeper_finish(struct program_keeper *keeper);

/* These return NULL, with errno set, unless there is such a copy, whole and large enough. */
struct elf_file *kept_program_open(const struct build_id *id, uint64_t digest, size_t least_size);

/* Older releases kept programs without a digest; `unchecked_too` takes those. */
struct elf_file *kept_program_open_any(const struct build_id *id, bool unchecked_too,
				       size_t least_size);
