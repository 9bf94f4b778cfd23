#include "jit/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"

/* Start times and file times are both rounded down to a tick. */
#define TICKS_NS (20 * NS_PER_MS)

bool process_facts_read(int32_t pid, struct process_facts *facts)
{
	SCOPED_BUF text = {0};
	const char *status = proc_read((uint32_t)pid, "status", &text);
	/* The last ones are the file-system ids, and the innermost pid. */
	int64_t uid = proc_status_number(status, "Uid"), gid = proc_status_number(status, "Gid");
	int64_t own_pid = proc_status_number(status, "NSpid");
	struct proc_stat stat;

	if (uid < 0 || gid < 0 || !thread_stat((uint32_t)pid, &stat))
		return false;
	*facts = (struct process_facts){.uid = (uint32_t)uid,
					.gid = (uint32_t)gid,
					.own_pid = (uint32_t)(own_pid < 0 ? pid : own_pid),
					.started = stat.started,
					.is_known = true};
	return true;
}

int jit_open_tmp(int32_t pid)
{
	SCOPED_FREE char *path = xasprintf("/proc/%d/root/tmp", pid);
	int tmp = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return tmp >= 0 ? tmp : open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static uint64_t written_at(const struct stat *status)
{
	return clock_convert(timespec_ns(status->st_mtim), CLOCK_REALTIME, CLOCK_BOOTTIME);
}

/* A process may have written its map before it gave up being root. */
static bool may_be_its_map(const struct stat *status, const struct process_facts *facts,
			   uint64_t ended)
{
	bool is_owners = facts->is_known ? status->st_uid == facts->uid || status->st_uid == 0
					 : status->st_nlink == 1;

	return is_owners && written_at(status) + TICKS_NS >= facts->started &&
	       written_at(status) < ended;
}

int jit_open_perf_map(int tmp, const struct process_facts *facts, uint64_t ended,
		      const user_list *others)
{
	SCOPED_FREE char *name = xasprintf("perf-%" PRIu32 ".map", facts->own_pid);
	user_list users = {0};
	struct stat status;

	/* Most processes have none, which is quicker to see as ourselves. */
	if (faccessat(tmp, name, F_OK, 0) != 0)
		return -1;
	user_list_add_all(&users, others);
	if (facts->is_known)
		user_list_add(&users, (struct user){facts->uid, facts->gid});
	int fd = rights_open(&users, tmp, name, O_NOFOLLOW);

	vec_free(&users);
	if (fd >= 0 && (fstat(fd, &status) != 0 || !may_be_its_map(&status, facts, ended)))
		close_fd(&fd);
	return fd;
}

/* The kernel gives a mapping's path without links, and what a process has mapped it can read. */
int jit_open_dump(int root, const char *path, uint64_t inode, const user_list *others)
{
	int fd = others->count ? rights_open(others, root, path + strspn(path, "/"), O_NOFOLLOW)
			       : rights_open_below(root, path);
	struct stat status;

	if (fd >= 0 && inode && (fstat(fd, &status) != 0 || status.st_ino != inode))
		close_fd(&fd);
	return fd;
}
