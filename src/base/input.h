/* The bytes of a recording: a mapped file, or a stream that is read once. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/paging.h"

/* Like read(2). */
typedef ssize_t input_read_fn(void *context, void *into, size_t size);

/* Hands over a stream that is in memory already, a block at a time. */
struct block_lender {
	/* False after a tenth of a second without one. An empty block is the end. */
	bool (*lend)(void *context, struct buf *block);
	void (*take_back)(void *context, struct buf block); /* any block, not only its own */
	void *context;
};

struct input {
	const char *path;    /* for messages */
	struct bytes whole;  /* a mapped file; empty for a stream */
	struct buf head;     /* a stream's bytes that were peeked at and not yet read */
	input_read_fn *read; /* NULL unless this is a stream */
	void *context;
	void (*close)(void *context);
	struct block_lender lender; /* if set, it has all that follows `head` */
	struct stat file;           /* of what input_open() opened */
	bool is_borrowed;           /* another input unmaps `whole` */
	bool mapped;                /* `whole` is the mapping of a file */
	bool is_too_large;    /* a file that is a stream only because it could not be mapped */
	const char *damage;   /* why an unpacked stream ended early, once it has; or NULL */
	uint64_t packed_size; /* read so far of a file that is compressed as a whole; or 0 */
};

/* "-" is standard input. What is compressed as a whole (gz, xz, zst) is unpacked on the way. */
bool input_open(struct input *input, const char *path, struct error *err);

/* A stream of what the caller puts into `head`, and then of the blocks. */
struct input input_of_blocks(const char *path, struct block_lender lender);

/* The first `size` bytes, or all if there are fewer. They stay unread. */
struct bytes input_peek(struct input *input, size_t size);

/* For streams only. */
ssize_t input_read(struct input *input, void *into, size_t size);

/* Makes `whole` of a stream, for the formats that need to seek. */
bool input_make_whole(struct input *input, struct error *err);

/* Gives back the memory behind a part of `whole`, at once if `later` is NULL. */
void input_release(const struct input *input, size_t offset, size_t size, struct paging *later);

/* The most that `packed` bytes may unpack to: far above any real recording. */
static inline uint64_t input_unpacked_limit(uint64_t packed)
{
	return (64 << 20) + 5000 * packed;
}

void input_close(struct input *input);
