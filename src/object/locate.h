/*
 * Finds an image's files. A file is taken only if it is of the recorded build. Each function
 * returns a file for the caller to close, or NULL.
 */
#pragma once

#include "object/elf_file.h"
#include "object/image.h"

/* On failure `*problem` says why, in words that follow the image's path. */
struct elf_file *locate_image(const struct image_search *search, const struct image_key *key,
			      const char **problem);

struct elf_file *locate_debug_file(const struct image_search *search, const struct image_key *key,
				   struct elf_file *program);

/* A file that debug information refers to by `path`, and by `id` unless that is empty. */
struct elf_file *locate_companion(const struct image_search *search, const char *path,
				  const struct build_id *id);

/* The name of a build's copy in sonde's cache, and the path of a `part` in perf's. New memory. */
char *locate_cache_name(const struct build_id *id);
char *locate_in_perf_cache(const struct build_id *id, const char *part);
