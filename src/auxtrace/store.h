/* Finds the bytes of a fragment among the AUXTRACE records that the file holds. */
#pragma once

#include "auxtrace/stats.h"

/* All zeroes but `recording`, whose buffers may grow in number between calls. */
struct trace_store {
	const struct recording *recording;
	struct map streams;
	VEC(bool) is_claimed; /* by index in recording.aux_buffers, as far as they are indexed */
	uint64_t allowance;   /* how many more bytes may be claimed */
};

/* A stretch of a fragment without a hole. */
struct held_trace {
	uint64_t offset;
	struct bytes bytes;
	uint64_t reference; /* the hardware's clock when it was read */
	struct buf joined;  /* owns the bytes if they come from several records */
};

/* Equal for the fragments that went through one ring. */
uint64_t store_stream_key(struct trace_store *store, const struct fragment *fragment);

/* Whether the file, as far as it has been read, reaches the fragment's end. */
bool store_reaches(struct trace_store *store, const struct fragment *fragment);

/*
 * The first stretch of the fragment's stream from `offset` up to `end`; it has no bytes if there is
 * none. False if far more has been claimed than the file holds.
 */
bool store_claim(struct trace_store *store, const struct fragment *fragment, uint64_t offset,
		 uint64_t end, struct held_trace *trace);

/* Counts the fragment's bytes as announced, so that they are never listed as unannounced. */
void store_announce(struct trace_store *store, const struct fragment *fragment);

/* Calls `visit` for each buffer that was never announced, less what repeats the one before. */
void store_each_unannounced(struct trace_store *store,
			    void (*visit)(void *context, const struct aux_buffer *buffer),
			    void *context);

void store_free(struct trace_store *store);
