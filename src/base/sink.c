#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"

struct sink_parts {
	struct sink *whole;
	void (*put)(void *context, size_t part, struct sink *sink);
	void *context;
	pthread_mutex_t lock;
	pthread_cond_t moved;
	size_t turn; /* the part whose thread owns `whole` */
};

int sink_create_file(const char *path, int flags, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (flags & ~O_TRUNC), 0666);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		error_errno(err, "cannot create %s", path);
	} else if (file_is_marked_busy(fd)) {
		error_set(err, "%s is being recorded; write to another file", path);
	} else if (flags & O_TRUNC && S_ISREG(status.st_mode) && ftruncate(fd, 0) != 0) {
		error_errno(err, "cannot empty %s", path);
	} else {
		return fd;
	}
	close_fd(&fd);
	return -1;
}

bool sink_open(struct sink *sink, const char *path, struct error *err)
{
	*sink = sink_for_fd(STDOUT_FILENO);
	if (!path || streq(path, "-"))
		return true;
	sink->path = path;
	sink->fd = sink_create_file(path, O_TRUNC, err);
	return sink->fd >= 0;
}

static void pass_on(struct sink_parts *parts, size_t part, struct bytes bytes)
{
	pthread_mutex_lock(&parts->lock);
	while (parts->turn != part)
		pthread_cond_wait(&parts->moved, &parts->lock);
	pthread_mutex_unlock(&parts->lock);
	buf_put_bytes(&parts->whole->buf, bytes);
	sink_commit(parts->whole);
}

void sink_write(struct sink *sink, struct bytes bytes)
{
	if (sink->parts) {
		pass_on(sink->parts, sink->part, bytes);
		return;
	}
	if (sink->before_first_write && !sink->written && bytes.size)
		sink->before_first_write(sink);
	if (!sink->write_error && !file_write_all(sink->fd, bytes.data, bytes.size))
		sink->write_error = errno;
	sink->written += bytes.size;
}

void sink_flush(struct sink *sink)
{
	sink_write(sink, buf_bytes(&sink->buf));
	sink->buf.size = 0;
}

/* Parts are taken in order, so the one whose turn it is always has a thread. */
static void put_part(void *context, size_t part)
{
	struct sink_parts *parts = context;
	struct sink sink = {.has_colour = parts->whole->has_colour, .parts = parts, .part = part};

	parts->put(parts->context, part, &sink);
	sink_flush(&sink);
	buf_free(&sink.buf);
	pthread_mutex_lock(&parts->lock);
	parts->turn++;
	pthread_cond_broadcast(&parts->moved);
	pthread_mutex_unlock(&parts->lock);
}

void sink_put_parts(struct sink *sink, unsigned jobs, size_t count,
		    void (*put)(void *context, size_t part, struct sink *sink), void *context)
{
	struct sink_parts parts = {
		sink, put, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

	parallel_for(jobs, count, put_part, &parts);
}

bool sink_close(struct sink *sink, struct error *err)
{
	sink_flush(sink);
	buf_free(&sink->buf);
	if (sink->path && close(sink->fd) != 0 && !sink->write_error)
		sink->write_error = errno;
	errno = sink->write_error;
	return !errno ||
	       error_errno(err, "cannot write %s", sink->path ? sink->path : "the output");
}
