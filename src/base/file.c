#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/ending.h"
#include "base/mapping_guard.h"

void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int file_open_regular_at(int folder, const char *path, int flags)
{
	struct stat status;

	if (fstatat(folder, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) != 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
		return -1;
	}
	return openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
}

int file_open_regular(const char *path)
{
	return file_open_regular_at(AT_FDCWD, path, 0);
}

int file_open_scratch(void)
{
	const char *folder = getenv("TMPDIR");
	int fd = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("sonde", MFD_CLOEXEC);
}

bool file_read_all(int fd, struct buf *out)
{
	enum { STEP = 1 << 16 };
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, STEP), STEP))) > 0)
		out->size += (size_t)got;
	return got == 0;
}

bool file_read(const char *path, struct buf *out, struct error *err)
{
	SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	return file_read_all(fd, out) || error_errno(err, "cannot read %s", path);
}

char *file_read_line(const char *path)
{
	SCOPED_BUF text = {0};
	struct error ignored;

	if (!file_read(path, &text, &ignored))
		return NULL;
	const char *string = buf_string(&text);

	return xstrndup(string, strcspn(string, "\n"));
}

bool file_map(int fd, struct bytes *mapping)
{
	struct stat status;

	*mapping = (struct bytes){0};
	if (fstat(fd, &status) != 0)
		return false;
	if (status.st_size == 0)
		return true;
	void *data = mapping_guard_map(fd, (size_t)status.st_size, NULL);

	if (!data)
		return false;
	*mapping = bytes_of(data, (size_t)status.st_size);
	return true;
}

void file_unmap(struct bytes *mapping)
{
	if (mapping->size)
		mapping_guard_unmap(mapping->data);
	*mapping = (struct bytes){0};
}

bool file_write_all(int fd, const void *data, size_t size)
{
	SCOPED_PATIENCE patience;

	patience_begin(&patience, fd);
	for (const char *at = data; size;) {
		ssize_t written = write(fd, at, size);

		if (written > 0) {
			at += written;
			size -= (size_t)written;
			patience_renew(&patience);
		} else if (written < 0 && errno == EAGAIN) {
			/* Whoever shares the descriptor can make it non-blocking. */
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		} else if (written < 0 && errno != EINTR) {
			return false;
		}
	}
	return true;
}

/* A byte that no file reaches, so that the locks of other programs mean nothing here. */
static struct flock busy_mark(void)
{
	return (struct flock){.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};
}

void file_mark_busy(int fd)
{
	struct flock mark = busy_mark();

	fcntl(fd, F_OFD_SETLK, &mark);
}

bool file_is_marked_busy(int fd)
{
	struct flock mark = busy_mark();

	return fcntl(fd, F_OFD_GETLK, &mark) == 0 && mark.l_type != F_UNLCK &&
	       mark.l_start == busy_mark().l_start;
}

char *file_path_of(int fd)
{
	SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t size = readlink(link, path, sizeof(path));

	return xstrndup(path, (size_t)MAX(size, 0));
}

const char *path_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
