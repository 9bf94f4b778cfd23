#include "record/file/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/ending.h"
#include "base/file.h"
#include "base/hash.h"
#include "record/host/host.h"

bool output_is_stream(const char *path)
{
	struct stat status;

	return MATCHES_ANY(streq, path, "-", "/dev/stdout") ||
	       MATCHES_ANY(starts_with, path, "/dev/fd/", "/proc/self/fd/") ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

enum { TRIES = 8, LONGEST_PAUSE_US = 10000 };

/* Each name has one byte of the folder. A folder takes only shared locks, so: lock, then look. */
static bool is_ours_alone(int folder, const char *name)
{
	struct flock lock = {.l_type = F_RDLCK,
			     .l_start = (off_t)(hash_bytes(name, strlen(name)) >> 2),
			     .l_len = 1};

	fcntl(folder, F_OFD_SETLK, &lock);
	lock.l_type = F_WRLCK;
	return fcntl(folder, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK;
}

bool output_claim_name(const char *path, int *fd, struct error *err)
{
	const char *name = path_basename(path);
	SCOPED_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
	SCOPED_FREE char *old = xasprintf("%s.old", name);
	bool has_name = false;

	/* Two that come in the same instant both step back, each for a time of its own. */
	for (uint32_t try = 0; try < TRIES; try++) {
		*fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		has_name = is_ours_alone(*fd, name);
		if (has_name && is_ours_alone(*fd, old))
			return true;
		close_fd(fd);
		usleep((unsigned)hash_u64(clock_now_ns()) % LONGEST_PAUSE_US);
	}
	return error_set(err, "another recorder is using %s%s; choose another file with -o", path,
			 has_name ? ".old" : "");
}

/* A FIFO opens only when it has a reader. */
static bool open_stream(struct output_file *file, const char *path, struct error *err)
{
	SCOPED_PATIENCE patience;
	struct stat status;

	patience_begin(&patience, -1);
	while ((file->fd = open(path, O_WRONLY | O_CLOEXEC)) < 0 && errno == EINTR)
		if (ending_is_asked())
			return error_set(err, "nothing was recorded: no reader has opened %s",
					 path);
	if (file_is_marked_busy(file->fd))
		return error_set(err, "another recorder is using %s; choose another file with -o",
				 path);
	/* Any number may write to /dev/null. */
	if (file->fd >= 0 && fstat(file->fd, &status) == 0 && !S_ISCHR(status.st_mode))
		file_mark_busy(file->fd);
	return true;
}

static void open_temporary(struct output_file *file)
{
	file->temporary_path = xasprintf("%s.XXXXXX", file->path);
	file->fd = mkostemp(file->temporary_path, O_CLOEXEC);
	if (file->fd >= 0)
		file_mark_busy(file->fd);
}

bool output_file_open(struct output_file *file, const char *path, struct error *err)
{
	*file = (struct output_file){.fd = -1, .is_stream = output_is_stream(path)};
	if (streq(path, "-")) {
		if (isatty(STDOUT_FILENO))
			return error_usage(err,
					   "-o - writes binary data; send it to a pipe or a file");
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (!file->is_stream) {
		file->path = xstrdup(path);
		open_temporary(file);
	} else if (!open_stream(file, path, err)) {
		return false;
	}
	return file->fd >= 0 || error_set(err, "cannot write %s: %s; choose another place with -o",
					  path, strerror(errno));
}

/* Returns 0, or -1 with errno set. */
static int rename_if_free(const char *from, const char *to)
{
	struct stat status;
	int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);

	if (result == 0 || errno != EINVAL)
		return result;
	/* NFS does not know the flag. */
	errno = EEXIST;
	return lstat(to, &status) == 0 ? -1 : rename(from, to);
}

static void forget_temporary_path(struct output_file *file)
{
	free(file->temporary_path);
	file->temporary_path = NULL;
}

bool output_file_publish(struct output_file *file, struct error *err)
{
	struct stat status;

	if (!file->temporary_path)
		return true;
	SCOPED_FREE char *old = xasprintf("%s.old", file->path);
	if (stat(file->path, &status) == 0 && status.st_size && rename(file->path, old) != 0)
		return error_errno(err, "cannot keep %s as %s", file->path, old);
	if (rename(file->temporary_path, file->path) != 0)
		return error_errno(err, "cannot write %s", file->path);
	forget_temporary_path(file);
	return true;
}

void output_file_publish_if_free(struct output_file *file)
{
	if (rename_if_free(file->temporary_path, file->path) == 0)
		forget_temporary_path(file);
}

static bool is_at(const struct output_file *file, const char *path)
{
	struct stat ours, named;

	return fstat(file->fd, &ours) == 0 && lstat(path, &named) == 0 &&
	       ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

bool output_file_is_displaced(const struct output_file *file)
{
	return !file->is_stream && !file->temporary_path && !is_at(file, file->path);
}

/* What was removed can still be read through its descriptor. */
static bool copy_to_temporary(struct output_file *file, struct error *err)
{
	SCOPED_FD removed = file->fd;
	off_t offset = 0;
	ssize_t copied = -1;

	forget_temporary_path(file);
	open_temporary(file);
	while (file->fd >= 0 && (copied = sendfile(file->fd, removed, &offset, 1 << 30)) > 0)
		continue;
	return copied == 0 ||
	       error_errno(err, "%s was removed while it was recorded, and cannot be made again",
			   file->path);
}

/* In new memory. NULL if it has no name any more. */
static char *present_path(const struct output_file *file)
{
	const char *given = file->temporary_path ? file->temporary_path : file->path;
	SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);
	char path[PATH_MAX] = "";

	if (is_at(file, given))
		return xstrdup(given);
	return readlink(link, path, sizeof(path) - 1) > 0 && is_at(file, path) ? xstrdup(path)
									       : NULL;
}

bool output_file_follow(struct output_file *file)
{
	SCOPED_FREE char *old = xasprintf("%s.old", file->path);
	char *path = is_at(file, old) ? NULL : present_path(file);

	if (!path)
		return false;
	free(file->path);
	file->path = path;
	return true;
}

static char *dated_path(const char *path, uint64_t hundredths)
{
	time_t seconds = (time_t)(hundredths / 100);
	char date[32] = "";
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%Y%m%d%H%M%S", &parts);
	return xasprintf("%s.%s%02u", path, date, (unsigned)(hundredths % 100));
}

bool output_file_publish_dated(struct output_file *file, struct error *err)
{
	uint64_t hundredths = clock_read_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);
	SCOPED_FREE char *from = present_path(file);

	if (!from && !copy_to_temporary(file, err))
		return false;
	for (;; hundredths++) {
		SCOPED_FREE char *path = dated_path(file->path, hundredths);

		if (rename_if_free(from ? from : file->temporary_path, path) == 0) {
			forget_temporary_path(file);
			free(file->path);
			file->path = xstrdup(path);
			return true;
		}
		if (errno != EEXIST)
			return error_errno(err, "cannot write %s", path);
	}
}

void output_file_close(struct output_file *file)
{
	if (file->fd >= 0 && file->temporary_path)
		unlink(file->temporary_path);
	close_fd(&file->fd);
	free(file->path);
	free(file->temporary_path);
	file->path = file->temporary_path = NULL;
}
