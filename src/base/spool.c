#include "base/spool.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/file.h"

/* Each item follows its padded size, and so does each batch of them in the file. */
enum { BATCH_BYTES = 1 << 20 };

static void write_tail(struct spool *spool)
{
	uint64_t size = spool->tail.size;

	if (spool->state == SPOOL_NO_FILE) {
		spool->fd = file_open_scratch();
		spool->state = SPOOL_FILE_OPEN;
	}
	if (!file_write_all(spool->fd, &size, sizeof(size)) ||
	    !file_write_all(spool->fd, spool->tail.data, size)) {
		spool->state = SPOOL_FILE_FULL;
		return;
	}
	spool->write_at += sizeof(size) + size;
	spool->tail.size = 0;
}

void *spool_push(struct spool *spool, size_t size)
{
	uint64_t padded = ALIGN_UP(size, sizeof(uint64_t));

	if (spool->tail.size >= BATCH_BYTES && spool->state != SPOOL_FILE_FULL)
		write_tail(spool);
	buf_put(&spool->tail, &padded, sizeof(padded));
	buf_fill(&spool->tail, '\0', padded);
	spool->count++;
	return spool->tail.data + spool->tail.size - padded;
}

/* The file stands in for memory, whose failure is fatal too. */
static void read_back(struct spool *spool, void *data, size_t size)
{
	if (pread(spool->fd, data, size, (off_t)spool->read_at) != (ssize_t)size)
		fatal("a scratch file", "cannot be read back; name another folder in TMPDIR");
	spool->read_at += size;
}

static void forget_file(struct spool *spool)
{
	if (spool->state != SPOOL_NO_FILE)
		close_fd(&spool->fd);
	spool->state = SPOOL_NO_FILE;
	spool->read_at = spool->write_at = 0;
}

static void refill_head(struct spool *spool)
{
	struct buf empty = {spool->head.data, 0, spool->head.capacity};
	uint64_t size;

	spool->taken = 0;
	if (spool->read_at == spool->write_at) {
		forget_file(spool);
		spool->head = spool->tail;
		spool->tail = empty;
		return;
	}
	spool->head = empty;
	read_back(spool, &size, sizeof(size));
	read_back(spool, buf_reserve(&spool->head, size), size);
	spool->head.size = size;
}

void *spool_peek(struct spool *spool)
{
	if (spool->taken == spool->head.size)
		refill_head(spool);
	return spool->head.data + spool->taken + sizeof(uint64_t);
}

void spool_pop(struct spool *spool)
{
	uint64_t size;

	memcpy(&size, spool->head.data + spool->taken, sizeof(size));
	spool->taken += sizeof(size) + size;
	spool->count--;
}

void spool_free(struct spool *spool)
{
	forget_file(spool);
	buf_free(&spool->head);
	buf_free(&spool->tail);
}
