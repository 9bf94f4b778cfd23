/* Tells apart, in as few words as it takes, the functions and files of a language that share a
 * name. */
#pragma once

#include "stack/locations.h"

/* The last `count` components of a path, or all of it. */
const char *path_tail(const char *path, size_t count);

struct tailed_path {
	const char *path;
	const char **tail; /* gets the fewest components that no other path ends in */
};

/* It reorders them. Equal paths are one. */
void paths_find_tails(struct tailed_path *paths, size_t count);

/* Such as "<module>", "f.<locals>.<lambda>" and "(anonymous)": only a place says which is meant. */
bool name_is_placeholder(const char *name);

/* Sets `path`, `short_file` and `label` of functions of languages. New labels are made in the
 * arena. */
void namesakes_label(struct function *const *functions, size_t count, struct arena *arena);

/* The length of " (FILE)" or " (FILE:LINE)" if `text` starts with one that fits, or else 0. */
size_t namesake_match_place(const struct function *function, const char *text);
