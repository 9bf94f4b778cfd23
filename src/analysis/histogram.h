/*
 * A profile's table: one entry for each combination of key values, with the weight of the samples
 * taken in it (self) and of those with it anywhere on the stack (children; recursion counts once).
 */
#pragma once

#include "analysis/profile.h"

struct histogram_options {
	uint32_t kind;      /* or ALL_KINDS */
	bool children;      /* callers get entries too */
	bool chains;        /* keep what call trees need */
	bool callee_order;  /* for chains: from an entry to its callers, not to its callees */
	uint32_t max_stack; /* locations of a stack to look at; 0 for all */

	/* For a zoom: the rows to take, or NULL for all. Threads call it side by side. The last few
	 * sample keys may be only for that. */
	bool (*takes)(const void *context, struct profile_row row);
	const void *context;
	size_t hidden_keys;
};

static inline bool histogram_takes_row(const struct histogram_options *options,
				       struct profile_row row)
{
	return (options->kind == ALL_KINDS || row.kind == options->kind) &&
	       (!options->takes || options->takes(options->context, row));
}

/* The functions of a stack, inlined ones too, leaf first. A cut stack ends in "[cut]". */
struct path {
	uint32_t *functions;
	uint32_t count;
	struct weight weight;
};

/* A path that counts for an entry, and where in it the entry's call tree starts. */
struct path_use {
	uint32_t path, start;
};

struct histogram_entry {
	const uint64_t *sample_values, *frame_values; /* by each column's slot */
	uint32_t function; /* of its first frame; NO_ID for samples without an address */
	bool is_named;     /* any of its frames */
	struct weight self, children;
	uint32_t depth;     /* the least distance from a root */
	uint32_t order;     /* of first appearance */
	uint32_t last_path; /* that counted for it */
	VEC(struct path_use) uses;
};

struct histogram {
	struct histogram_options options;
	struct profile *profile;
	VEC(struct histogram_entry) entries; /* heaviest first */
	VEC(struct path) paths;
	struct weight total; /* of the entries' self weights */
	struct intern contexts, frame_values, path_keys;
};

/* The profile must outlive it. */
void histogram_build(struct histogram *histogram, struct profile *profile,
		     const struct histogram_options *options);
void histogram_free(struct histogram *histogram);

static inline uint64_t histogram_value(const struct histogram_entry *entry,
				       const struct sort_column *column)
{
	return (column->key->of_frame ? entry->frame_values : entry->sample_values)[column->slot];
}
