/* One function's instructions and source lines, each with the samples that fell on it. */
#pragma once

#include "analysis/annotate_sites.h"
#include "symbol/disassemble.h"

struct source_search {
	const char *symfs, *prefix; /* each may be NULL */
	uint64_t prefix_strip;      /* leading folders to leave out below `prefix` */
	bool trusts_newer;          /* show a file that was changed after the build or recording */
};

struct annotate_options {
	struct disassembler disassembler;
	struct source_search sources;
};

struct annotated_line {
	const char *file;
	uint32_t number;
	const char *inlined; /* the function that it is a line of, if that was inlined; or NULL */
	const char *text;    /* NULL if the source is not at hand */
	struct weight self, calls;
};

struct annotated_instruction {
	uint64_t address; /* at link time, or without a file the offset */
	const char *text; /* NULL when unknown */
	uint32_t line;    /* an index in `lines`, or NO_ID */
	struct weight self, calls;

	bool has_target, is_target;
	uint64_t target;
	uint32_t target_index;   /* NO_ID unless the target is in this function */
	const char *target_name; /* if it is in another, and that is known */
};

/* It owns all its text. */
struct annotation {
	const char *name, *dso_path;
	struct weight self, calls;
	bool has_code;  /* otherwise the instructions are only the sampled addresses */
	bool is_source; /* of a language: each instruction is a line, and its address the number */
	VEC(struct annotated_instruction) instructions;
	VEC(struct annotated_line) lines; /* in order of first appearance */
	string_list notes;                /* what is missing, and why */
	struct arena arena;
};

/* A symbolizer with the detail that annotation_build() needs. */
struct symbolizer *annotation_symbolizer(const struct session *session);

void annotation_build(struct annotation *annotation, const struct sampled_function *sampled,
		      struct symbolizer *symbolizer, const struct annotate_options *options);
void annotation_free(struct annotation *annotation);

/* The build for a function of a language. */
void annotation_list_source(struct annotation *annotation, const struct sampled_function *sampled,
			    const struct source_search *search);

/* A step of the build: gives the lines their text, and notes why some have none. */
void annotation_read_sources(struct annotation *annotation, const struct sampled_function *sampled,
			     const struct source_search *search);
