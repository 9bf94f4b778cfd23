/* The text of source lines, but only from files that can be the ones that were compiled. */
#pragma once

#include "base/intern.h"
#include "base/parse.h"
#include "object/image.h"

struct source_search {
	const char *symfs, *prefix; /* each may be NULL */
	uint64_t prefix_strip;      /* leading folders to leave out below `prefix` */
	bool trusts_newer;          /* show a file that was changed after the build */
};

/* The sources of one image. Zero it, and set the first two. */
struct source_files {
	const struct source_search *search;
	struct image *image;
	struct intern paths;
	VEC(struct source_file) files;
};

/* Call it for every line before the first text is asked for: a file that lacks one is not used. */
void source_files_expect(struct source_files *sources, const char *path, uint32_t line);

/* Empty where the file is not used. It lasts as long as `sources`. */
struct bytes source_files_line(const struct source_files *sources, const char *path, uint32_t line);

/* Appends a sentence for each reason why files are not used. */
void source_files_describe(const struct source_files *sources, string_list *notes);

void source_files_free(struct source_files *sources);
