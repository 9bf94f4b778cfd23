/*
 * What a profile can be split by. A key gives a number, for a sample or for a frame of its stack,
 * and turns that number into text when a row is shown.
 */
#pragma once

#include "analysis/caller.h"
#include "run/session.h"

/* The value of a key that a sample does not have. */
#define SORT_UNKNOWN UINT64_MAX

enum { MOST_SORT_KEYS = 16 };

/* A sample, or with `branch` one of its branches. */
struct sort_subject {
	const struct resolved_event *resolved;
	const struct branch *branch;
};

struct sort_keys;
struct sort_column;

struct sort_key {
	const char *name, *alias, *heading;
	void (*put)(const struct sort_keys *keys, uint64_t value, struct buf *out);

	/* One of these two. */
	uint64_t (*of_sample)(struct sort_keys *keys, struct sort_column *column,
			      struct sort_subject subject);
	uint64_t (*of_frame)(struct sort_keys *keys, struct frame frame); /* its file is short */

	bool needs_lines, needs_branches;
};

struct sort_column {
	const struct sort_key *key;
	const char *heading;
	const char *field, *event; /* for a tracepoint's field; `event` may be NULL */
	size_t slot;               /* among the sample's values, or the frame's */

	/* The field in the format that was seen last. */
	const struct trace_format *format;
	const struct trace_field *bound;
};

struct sort_keys {
	struct sort_column items[MOST_SORT_KEYS];
	size_t count, sample_count, frame_count;
	bool needs_lines, needs_branches;

	struct session *session;
	struct callers callers;
	struct intern texts;
	struct buf scratch;
	struct arena arena;
};

/* From names separated by commas. A name that is no key is taken for [EVENT.]FIELD. */
bool sort_keys_parse(struct sort_keys *keys, const char *names, struct error *err);

/* Adds one key, unless it is there already, and gives its index in `items`. */
bool sort_keys_add(struct sort_keys *keys, const char *name, size_t *index, struct error *err);

/* Call before the first sample. Fails if no recorded tracepoint has a field that was named. */
bool sort_keys_bind(struct sort_keys *keys, struct session *session,
		    const string_list *skipped_callers, struct error *err);

/* `name` is a key's own, not its alias. */
bool sort_keys_has(const struct sort_keys *keys, const char *name);

/* Appends a value as text, not escaped. */
void sort_keys_put(const struct sort_keys *keys, const struct sort_column *column, uint64_t value,
		   struct buf *out);

void sort_keys_free(struct sort_keys *keys);
