/*
 * A queue of byte strings in bounded memory: what does not fit waits in a temporary file, or in
 * memory after all if that cannot be written. All zeroes is empty.
 */
#pragma once

#include "base/buf.h"

struct spool {
	struct buf head, tail; /* the oldest items and the newest; those between are in the file */
	size_t taken;          /* of `head` */
	size_t count;
	enum { SPOOL_NO_FILE, SPOOL_FILE_OPEN, SPOOL_FILE_FULL } state;
	int fd;
	uint64_t read_at, write_at;
};

/* Room for a new item, aligned to eight bytes. It lasts until the next call. */
void *spool_push(struct spool *spool, size_t size);

/* The oldest item, which lasts until the next look. There must be one. */
void *spool_peek(struct spool *spool);

/* Drops the item that was just looked at. */
void spool_pop(struct spool *spool);

void spool_free(struct spool *spool);
