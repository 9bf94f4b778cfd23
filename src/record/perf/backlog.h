/* The bytes that one thread has drained from the rings and another has yet to read. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/buf.h"

struct backlog {
	pthread_mutex_t lock; /* the reader holds it only to swap the buffers */
	pthread_cond_t changed;
	struct buf filling, reading;
	size_t read_position;
	bool ended;
};

void backlog_free(struct backlog *backlog);

/* The writer appends whole records to the buffer that it gets, and then gives it back. */
struct buf *backlog_lock(struct backlog *backlog);
void backlog_unlock(struct backlog *backlog, bool wake_reader);

void backlog_end(struct backlog *backlog);

/* An input_read_fn. */
ssize_t backlog_read(void *context, void *into, size_t size);
