#include "record/host/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/host/host.h"

#define USUAL_PLACE "/sys/kernel/tracing"

/* Sets `*denied` if this user may not read the events there. */
static int open_mount(const char *path, bool *denied)
{
	int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (root >= 0 && fstatfs(root, &filesystem) == 0 && filesystem.f_type == TRACEFS_MAGIC) {
		if (faccessat(root, "events/header_page", R_OK, AT_EACCESS) == 0)
			return root;
		*denied = true;
	}
	close_fd(&root);
	return -1;
}

static int open_any_mount(bool *denied)
{
	int root = open_mount(USUAL_PLACE, denied);
	FILE *mounts = root < 0 ? setmntent("/proc/self/mounts", "re") : NULL;
	struct mntent mount;
	char strings[4096];

	if (!mounts)
		return root;
	while (root < 0 && getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		if (streq(mount.mnt_type, "tracefs")) {
			root = open_mount(mount.mnt_dir, denied);
		} else if (streq(mount.mnt_type, "debugfs")) {
			SCOPED_FREE char *path = xasprintf("%s/tracing/.", mount.mnt_dir);

			root = open_mount(path, denied);
		}
	}
	endmntent(mounts);
	return root;
}

static int mount_detached(void)
{
	SCOPED_FD context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_open(struct error *err)
{
	bool denied = false;
	int root = open_any_mount(&denied);

	if (root < 0)
		root = mount_detached();
	if (root >= 0)
		return root;
	if (errno == ENODEV)
		error_set(err, "this kernel has no tracepoints: it lacks CONFIG_EVENT_TRACING");
	else if (denied)
		error_set(err, "tracepoints need tracefs, which this user may not read; run as "
			       "root, or have root open it to your group: "
			       "mount -o remount,mode=750,gid=GROUP " USUAL_PLACE);
	else
		error_set(err,
			  "tracepoints need tracefs, which is not mounted; run as root (in a "
			  "container, with CAP_SYS_ADMIN), or have root mount it for your group: "
			  "mount -t tracefs -o mode=750,gid=GROUP tracefs " USUAL_PLACE);
	return -1;
}

bool tracefs_read(int root, const char *path, struct buf *out)
{
	SCOPED_FD fd = openat(root, path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && file_read_all(fd, out);
}

bool tracefs_append(int root, const char *path, const char *text)
{
	SCOPED_FD fd = openat(root, path, O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd >= 0 && file_write_all(fd, text, strlen(text));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

bool tracefs_folders(int root, const char *path, const char *glob, string_list *names)
{
	int fd = openat(root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		close_fd(&fd);
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
		    fnmatch(glob, entry->d_name, 0) == 0)
			vec_push(names, xstrdup(entry->d_name));
	closedir(folder);
	vec_sort(names, compare_names);
	return true;
}

/* Process ids repeat across containers, which share one tracefs. */
char *tracefs_unique_name(const char *prefix)
{
	return xasprintf("%ssonde_%d_%" PRIx64, prefix, getpid(), clock_now_ns());
}

__attribute__((noreturn)) static void
janitor_run(int leash, int root, bool (*undo)(int root, const char *what), const char *what)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	/* Holding the recorder's pipes or perf events would keep them from ending. */
	close_all_but(0, (const uint32_t[]){MIN(leash, root), MAX(leash, root)}, 2);
	while (read(leash, &byte, 1) > 0)
		continue;
	/* The kernel takes a while to release the events of a recorder that was killed. */
	for (int tries = 200; tries && !undo(root, what); tries--)
		usleep(50000);
	_exit(0);
}

bool tracefs_janitor_start(struct tracefs_janitor *janitor, int root,
			   bool (*undo)(int root, const char *what), const char *what)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	*janitor = (struct tracefs_janitor){.pid = fork(), .leash = ends[1]};
	if (janitor->pid == 0)
		janitor_run(ends[0], root, undo, what);
	close(ends[0]);
	if (janitor->pid < 0)
		close(ends[1]);
	return janitor->pid > 0;
}

void tracefs_janitor_dismiss(struct tracefs_janitor *janitor)
{
	close_fd(&janitor->leash);
	while (waitpid(janitor->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
}
