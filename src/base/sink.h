/* Buffered output to a file or standard output. Write into `buf`; a write error is sticky. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct sink {
	struct buf buf;
	int fd;
	const char *path; /* NULL for a descriptor that the sink does not own */
	int write_error;  /* errno */
	uint64_t written;
	bool has_colour;
	bool holds_all; /* nothing is written; the owner takes `buf` */
	void (*before_first_write)(struct sink *sink); /* may change `fd`; or NULL */
	struct sink_parts *parts;                      /* for sink_put_parts() */
	size_t part;
};

static inline struct sink sink_for_fd(int fd)
{
	return (struct sink){.fd = fd};
}

/* With O_TRUNC or O_APPEND, but never a file that a recorder is writing. Returns -1 if it fails. */
int sink_create_file(const char *path, int flags, struct error *err);

/* NULL and "-" are standard output. */
bool sink_open(struct sink *sink, const char *path, struct error *err);

void sink_flush(struct sink *sink);

/* Writes past the buffer, which must be empty. */
void sink_write(struct sink *sink, struct bytes bytes);

/* Call between rows: writes the buffer once it is worth a system call. */
static inline void sink_commit(struct sink *sink)
{
	/* Small enough to stay in the CPU's cache. */
	if (sink->buf.size >= 128 << 10 && !sink->holds_all)
		sink_flush(sink);
}

/*
 * Calls put() for each part below `count` on up to `jobs` threads, each with a sink of its own. The
 * parts reach `sink` in order: a thread whose buffer is full waits for its turn.
 */
void sink_put_parts(struct sink *sink, unsigned jobs, size_t count,
		    void (*put)(void *context, size_t part, struct sink *sink), void *context);

/* Flushes and frees, and reports the first write that failed. */
bool sink_close(struct sink *sink, struct error *err);
