#include "record/perf/backlog.h"

#include <errno.h>

#include "record/host/thread.h"

void backlog_free(struct backlog *backlog)
{
	buf_free(&backlog->filling);
	buf_free(&backlog->reading);
}

struct buf *backlog_lock(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	return &backlog->filling;
}

void backlog_unlock(struct backlog *backlog, bool wake_reader)
{
	pthread_mutex_unlock(&backlog->lock);
	if (wake_reader)
		pthread_cond_signal(&backlog->changed);
}

void backlog_end(struct backlog *backlog)
{
	backlog_lock(backlog);
	backlog->ended = true;
	backlog_unlock(backlog, true);
}

/* Returns whether the writer had ended. */
static bool swap_buffers(struct backlog *backlog)
{
	struct buf emptied = backlog->reading;

	emptied.size = backlog->read_position = 0;
	HOLD(&backlog->lock);
	if (!backlog->filling.size && !backlog->ended)
		condition_wait_ns(&backlog->changed, &backlog->lock, 100 * NS_PER_MS);
	backlog->reading = backlog->filling;
	backlog->filling = emptied;
	return backlog->ended;
}

ssize_t backlog_read(void *context, void *into, size_t size)
{
	struct backlog *backlog = context;

	if (backlog->read_position == backlog->reading.size) {
		bool ended = swap_buffers(backlog);

		if (!backlog->reading.size) {
			errno = EAGAIN;
			return ended ? 0 : -1;
		}
	}
	size = MIN(size, backlog->reading.size - backlog->read_position);
	memcpy(into, backlog->reading.data + backlog->read_position, size);
	backlog->read_position += size;
	return (ssize_t)size;
}
