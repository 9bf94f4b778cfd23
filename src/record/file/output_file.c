#include "record/file/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "record/host/host.h"

static bool names_a_descriptor(const char *path)
{
	return streq(path, "/dev/stdout") || starts_with(path, "/dev/fd/") ||
	       starts_with(path, "/proc/self/fd/");
}

bool output_file_open(struct output_file *file, const char *path, struct error *err)
{
	struct stat status;

	*file = (struct output_file){.fd = -1, .is_stream = true};
	if (streq(path, "-")) {
		if (isatty(STDOUT_FILENO))
			return error_usage(err,
					   "-o - writes binary data; send it to a pipe or a file");
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (names_a_descriptor(path) ||
		   (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		file->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		file->is_stream = false;
		file->path = xstrdup(path);
		file->temporary_path = xasprintf("%s.XXXXXX", path);
		file->fd = mkostemp(file->temporary_path, O_CLOEXEC);
	}
	return file->fd >= 0 || error_set(err, "cannot write %s: %s; choose another place with -o",
					  path, strerror(errno));
}

bool output_file_publish(struct output_file *file, struct error *err)
{
	SCOPED_FREE char *old = NULL;
	struct stat status;

	if (!file->temporary_path)
		return true;
	old = xasprintf("%s.old", file->path);
	if (stat(file->path, &status) == 0 && status.st_size && rename(file->path, old) != 0)
		return error_errno(err, "cannot keep %s as %s", file->path, old);
	if (rename(file->temporary_path, file->path) != 0)
		return error_errno(err, "cannot write %s", file->path);
	free(file->temporary_path);
	file->temporary_path = NULL;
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
	uint64_t hundredths = host_clock_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);
	SCOPED_FREE char *path = dated_path(file->path, hundredths);

	while (access(path, F_OK) == 0) {
		free(path);
		path = dated_path(file->path, ++hundredths);
	}
	if (rename(file->temporary_path ? file->temporary_path : file->path, path) != 0)
		return error_errno(err, "cannot write %s", path);
	free(file->temporary_path);
	free(file->path);
	file->temporary_path = NULL;
	file->path = xstrdup(path);
	return true;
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
