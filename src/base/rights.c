#include "base/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

/* The calling thread's own. The C library's wrappers would change those of every thread. */
struct credentials {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
};

void user_list_add(user_list *users, struct user user)
{
	vec_each(known, users)
		if (known->uid == user.uid)
			return;
	if (user.uid && user.uid != geteuid())
		vec_push(users, user);
}

void user_list_add_all(user_list *users, const user_list *more)
{
	vec_each(user, more)
		user_list_add(users, *user);
}

/* NULL if the user has none. In new memory. */
static char *find_name(uid_t uid, gid_t *gid)
{
	struct passwd entry, *found = NULL;
	char text[4096];

	if (getpwuid_r(uid, &entry, text, sizeof(text), &found) != 0 || !found)
		return NULL;
	*gid = entry.pw_gid;
	return xstrdup(entry.pw_name);
}

static long change_capabilities(long call, struct __user_cap_data_struct *data)
{
	return syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
		       data);
}

static struct credentials own_credentials(void)
{
	struct credentials own = {geteuid(), getegid(), .group_count = MAX(getgroups(0, NULL), 0)};

	own.groups = xcalloc((size_t)own.group_count + 1, sizeof(gid_t));
	own.group_count = getgroups(own.group_count, own.groups);
	change_capabilities(SYS_capget, own.capabilities);
	return own;
}

/* Without capabilities, since CAP_SYS_PTRACE alone would open other processes' folders in /proc. */
static struct credentials credentials_of(struct user user, const struct credentials *own)
{
	struct credentials other = {user.uid, user.gid,
				    .groups = xcalloc(NGROUPS_MAX, sizeof(gid_t))};
	gid_t first_group;
	SCOPED_FREE char *name = find_name(user.uid, &first_group);

	other.group_count = NGROUPS_MAX;
	if (!name || getgrouplist(name, first_group, other.groups, &other.group_count) < 0)
		other.group_count = 0;
	for (size_t i = 0; i < COUNT_OF(other.capabilities); i++) {
		other.capabilities[i] = own->capabilities[i];
		other.capabilities[i].effective = 0;
	}
	return other;
}

/* False if the kernel refused. */
static bool set_ids(const struct credentials *to)
{
	bool has_groups = syscall(SYS_setgroups, to->group_count, to->groups) == 0;

	setfsgid(to->gid);
	setfsuid(to->uid);
	return has_groups && (uid_t)setfsuid((uid_t)-1) == to->uid;
}

static int open_as(struct user user, int folder, const char *path, int flags)
{
	struct credentials own = own_credentials(), other = credentials_of(user, &own);
	/* A user with capabilities who cannot become another at least does without them. */
	bool is_limited = set_ids(&other) || own.uid != 0;
	int fd = -1, reason = EACCES;

	if (is_limited && change_capabilities(SYS_capset, other.capabilities) == 0) {
		fd = file_open_regular_at(folder, path, flags);
		reason = errno;
	}
	change_capabilities(SYS_capset, own.capabilities);
	set_ids(&own);
	change_capabilities(SYS_capset, own.capabilities); /* becoming root again adds some */
	free(own.groups);
	free(other.groups);
	errno = reason;
	return fd;
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/*
 * Links such as /proc/self/cwd lead past the folders that would stop the user, so the file must
 * also open by its plain path. Without /proc there are no such links.
 */
static bool is_in_reach(struct user user, int folder, int fd)
{
	SCOPED_FREE char *top = file_path_of(folder);
	SCOPED_FREE char *path = file_path_of(fd);
	size_t top_size = streq(top, "/") ? 0 : strlen(top);
	bool is_below = *top && starts_with(path, top) && path[top_size] == '/';
	SCOPED_FD again = open_as(user, folder, is_below ? path + top_size + 1 : path, 0);

	return !*path || is_same_file(fd, again);
}

int rights_open(const user_list *users, int folder, const char *path, int flags)
{
	int fd = -1;

	vec_each(user, users) {
		SCOPED_FD previous = fd;

		fd = open_as(*user, folder, path, flags);
		if (fd >= 0 && (!is_in_reach(*user, folder, fd) ||
				(previous >= 0 && !is_same_file(fd, previous)))) {
			close_fd(&fd);
			errno = EACCES;
		}
		if (fd < 0)
			return -1;
	}
	return fd >= 0 ? fd : file_open_regular_at(folder, path, flags);
}

int rights_open_below(int folder, const char *path)
{
	SCOPED_FREE char *copy = xstrdup(path);
	SCOPED_FD below = -1;
	char *rest = copy, *name;

	for (name = strsep(&rest, "/"); rest; name = strsep(&rest, "/")) {
		if (!*name)
			continue;
		errno = EXDEV;
		if (streq(name, ".."))
			return -1;
		SCOPED_FD above = below;

		folder = below =
			openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (below < 0)
			return -1;
	}
	return file_open_regular_at(folder, name, O_NOFOLLOW);
}
