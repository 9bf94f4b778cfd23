/*
 * Finds an image's files. A file is taken only if it is of the recorded build. Each function
 * returns a file for the caller to close, or NULL.
 */
#pragma once

#include "object/elf_file.h"
#include "object/image.h"
#include "object/symbol_table.h"

#define MAY_BE_MISSING ", so names, lines or frames may be missing"

/* What a search goes by, beside the image's key. */
struct clues {
	const struct image_search *search;
	struct fingerprint fingerprint;
	bool was_missed;                  /* see FINGERPRINT_MISSED */
	const struct symbol_table *names; /* the recorder's, where it left no fingerprint */

	string_list troubles; /* a sentence for each failure that may have cost a file */
};

/* On failure `*problem` says why, in words that follow the image's path. */
struct elf_file *locate_image(struct clues *clues, const struct image_key *key,
			      const char **problem);

/* The paths that the program's `authors` chose are opened with their rights. */
struct elf_file *locate_debug_file(struct clues *clues, const user_list *authors,
				   const struct image_key *key, struct elf_file *program);

/* A file that the `authors`' debug information names by `path`, and by `id` unless it is empty. */
struct elf_file *locate_companion(struct clues *clues, const user_list *authors, const char *path,
				  const struct build_id *id);

/* A `part` of a build in perf's cache, or of the program that was at `path`. New memory or NULL. */
char *locate_in_perf_cache(const struct build_id *id, const char *path, const char *part);
